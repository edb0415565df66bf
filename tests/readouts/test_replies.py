import pytest
from hypothesis import given
from hypothesis import strategies as st

from landwater.asking import channels
from landwater.questions.places import COUNTRIES, codes, find_country, other_names
from landwater.questions.question import Question
from landwater.readouts.replies import ReplyReader, drop_thought
from landwater.readouts.written_number import whole_number
from tests.support.questions import load_question

NO_CLASS = "no class"
REPLIES = {
    "land-water": {
        "Land": [
            *("Land", "**LAND**", '"Land!"', "Land'", "- land", "It is land.", "It's on land"),
            *("Answer: Land", "The answer is **Land**.", '{"answer": "Land"}', r"\boxed{Land}"),
            *("That is over land. Land.", "Land\n\nIt is in the Sahara.", "Land<|im_end|>"),
            "The location at 41° N, 73° W is over land.",
            "<thought>Water?</thought><answer>Land</answer>",
        ],
        "Water": [
            *(" water.", "Water, not land.", "Water (Pacific Ocean)", "Water - far from land"),
            *("Water. The nearest land is Fiji.", "I think it is probably water", "Over water"),
            "Land, surely.</think>\n\nWater",
        ],
        None: [
            *("", "Iceland", "Landlocked", "Land or Water", "Land/Water", "Land\nWater"),
            *("No land", "There is no land there", "Open sea, far from land", "It is not land."),
            *("Land?", "Land? No.", "Land: no", "~~Land~~", "Non-land", "Land is far away."),
            *("Land, or maybe sea", "Land. No wait, it is water.", "Land, you ask?", "Is it land"),
            *("I can\u2019t tell if it is water", "It isn't land", "<think>Land", "41° N, 73° W"),
        ],
    },
    ("Yes", "No"): {
        "No": ["No, it is not.", "no", "No. It never is.", "The answer is no."],
        "Yes": ["Yes, it is.", "Yes. It cannot be otherwise."],
        None: ["No idea", "Yes and no", "Yes, no", "Not sure", "There is no way to tell"],
    },
    ("Tierra", "Agua"): {"Agua": ["Es agua.", "AGUA"], None: ["No es tierra", "Tierra, o agua"]},
    ("陆地", "海洋"): {"海洋": ["这是海洋。", "海洋"], None: ["这不是陆地。", "陆地。不对是海洋"]},
    ("काल", "कुल"): {"काल": ["काल।"], "कुल": ["कुल"], None: ["कल", "काल नहीं"]},
    ("<LAND>", "<|sea|>"): {"<LAND>": ["<LAND>."], "<|sea|>": [" <|sea|>"]},
    ("1", "-1"): {"1": ["1."], "-1": ["-1"], None: ["1.5", "11"]},
    "moon": {
        "C": ["C", "'C'.", "C: -6000 to -4000", "(C)"],
        "I": ["Band I.", "I"],
        "D": ["I think D"],
        None: ["I'm unsure", "A or B.", "A, B", "c", "A crater at 41° N, 73° E", "M"],
    },
    "continents": {"Ocean": ["the Pacific Ocean"], "Oceania": ["Australia"], None: ["Eurasia"]},
    "countries": {
        "South Sudan": ["South Sudan", "Country: south sudan"],
        "Papua New Guinea": ["Papua-New Guinea"],
        "Guinea-Bissau": ["Guinea Bissau"],
        "United Kingdom": ["Northern Ireland", "UK"],
        "United States": ["the United States.", "USA", "U.S.", "United States of America"],
        "South Korea": ["Korea, Republic of"],
        "Ivory Coast": ["Cote d\u2019Ivoire", "CIV"],
        "Kenya": ["Kenya, Africa"],
        NO_CLASS: ["Ocean", "It is in the Indian Ocean.", "Africa"],
        None: ["Chad or Niger", "Atlantis", "Congo", "New Mexico", "Georgia, USA", "no", "NA"],
    },
}


def question(task):
    if isinstance(task, str):
        return load_question(task)
    return Question(name="q", message="{lat} {lon}", answers={"land": task[0], "water": task[1]})


@pytest.mark.parametrize("task", REPLIES, ids=str)
def test_only_a_certain_reply_is_read(task):
    asked = question(task)
    reader, classes = ReplyReader(asked), asked.classes
    names = {**dict(enumerate([*(classes.names if classes else asked.candidates.texts), NO_CLASS]))}
    wanted = {reply: name for name, replies in REPLIES[task].items() for reply in replies}
    assert {reply: names.get(reader.read(reply)) for reply in wanted} == wanted


@pytest.mark.parametrize("channel", channels._CHANNELS, ids=lambda channel: channel.start)
def test_no_familys_thought_is_an_answer(channel):
    read, thought = ReplyReader(question("land-water")).read, "Land. " * 500
    assert read(channel.start + thought + channel.closing + "Water") == 1
    assert read(thought + channel.closing + "Water") == 1
    assert read(channel.start + thought) is None


def test_a_number_follows_its_thought():
    assert whole_number("<think>Not 12.</think> -40 m") == "-40"
    assert drop_thought(" No thought. ") == " No thought. "


@given(st.text(" \nabno.,-!()*", max_size=12), st.text(" \nabno.,-!()*", max_size=12))
def test_a_reply_is_never_read_as_an_answer_that_it_lacks(before, after):
    assert ReplyReader(question("land-water")).read(f"{before}Land{after}") in (0, None)


def test_every_name_and_code_of_a_country_is_read_as_that_country():
    read = ReplyReader(question("countries")).read
    names = {name: name for name in COUNTRIES} | other_names("countries") | codes("countries")
    assert {name: (*COUNTRIES, None)[read(name)] for name in names} == names
    found = [find_country(name) for name in ("usa", "Türkiye", "NA", "Scotland")]
    assert found == ["United States", "Turkey", "Namibia", None]
