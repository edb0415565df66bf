"""What the columns and rows of other people's files are taken to mean."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from landwater import open_run, score
from landwater.errors import InputError
from landwater.importers.answers_file import read_answers_file
from landwater.questions.question import Question
from tests.support.maps import noisy, saved

MAP = noisy(30)
WHERE = MAP[["lat", "lon"]]
LAND = (MAP["log_odds"] > 0).to_numpy()
P_LAND = 1 / (1 + np.exp(-MAP["log_odds"].to_numpy()))
WORDS = np.where(LAND, "Land", "Water")


def read(table, question=None):
    [answers] = read_answers_file(saved(table), question)
    return answers


@pytest.mark.parametrize(
    ("columns", "p_land"),
    [
        ({"answer": WORDS, "probability": P_LAND}, P_LAND),
        ({"answer": WORDS, "p_answer": np.maximum(P_LAND, 1 - P_LAND)}, P_LAND),
        ({"prob": P_LAND}, P_LAND),
        ({"log_odds": MAP["log_odds"], "elevation": 100}, P_LAND),
        ({"p_land": P_LAND / 4, "p_water": (1 - P_LAND) / 4}, P_LAND),
        ({"p_land": P_LAND / 4, "mass_land_water": 0.25}, P_LAND),
        ({"p_land": P_LAND / 4, "logp_land": MAP["log_odds"] - 9, "logp_water": -9}, P_LAND),
        ({"answer": WORDS, "elevation": 100}, LAND),
        ({"pred": 1 * LAND, "p_land": ""}, LAND),
        ({"pred": LAND, "p_land": np.where(WHERE["lat"] > 0, P_LAND, np.nan)}, LAND),
        ({"response": [f"It is {word}." for word in WORDS], "truth": "Land"}, LAND),
        ({"reply": [f"{word}." for word in WORDS], "answer": WORDS}, LAND),
        ({"prompt": "Land or Water?", "llama_instruct": WORDS, "ground_truth": "Land"}, LAND),
        ({"votes_land": 3 * LAND + 1, "votes_water": 4 - 3 * LAND, "p_land": 1}, 0.2 + 0.6 * LAND),
        ({"answer": WORDS, "model": "one", "reasoning": MAP["log_odds"]}, LAND),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_each_form_gives_p_land(columns, p_land):
    assert read(WHERE.assign(**columns))["p_land"] == pytest.approx(1.0 * p_land)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"answer": WORDS, "probability": 0.99}, "ambiguous.*p_answer.*p_land"),
        ({"answer": WORDS, "p_answer": 0.4}, "other answer"),
        ({"pred": 1 * LAND, "elevation": 100}, "--task land-water"),
        ({"answer": WORDS, "guess": "Land"}, "answer or guess"),
        ({"answer": np.where(LAND, "Land", "Ocean")}, "'Ocean' is not Land or Water"),
        ({"logp_land": -1, "logp_water": np.where(LAND, np.nan, -1)}, "logp_water.*-inf"),
        ({"answer": "error"}, "no answers"),
        (
            {"answer": ["error", *WORDS[1:]], "model": ["a"] + ["b"] * 71},
            "map.csv:a has no answers",
        ),
        ({"elevation_m": 0, "truth_m": np.where(LAND, -9999, 5)}, "truth_m.*no data"),
        ({"elevation_m": "1,250"}, "thousands or decimals"),
        ({"elevation_m": "1.250", "lon": WHERE["lon"].map("{:.0f},5".format)}, "thousands or"),
        ({"elevation_m": np.where(LAND, "1.250", "12,5")}, "thousands or decimals"),
        ({"answer": "Africa"}, "add --task"),
        ({"answer": WORDS, "model": ["a", ""] + ["b"] * 70}, "line 3.*names no model"),
    ],
)
def test_what_is_ambiguous_is_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        read(WHERE.assign(**columns))


def test_task_says_which_of_two_kinds_of_answer_to_read():
    path = saved(MAP.assign(elevation=100))
    assert "p_land" in open_run(path)
    assert (open_run(path, task="moon")["elevation_m"] == 100).all()


@pytest.mark.parametrize(
    "columns", [{"answer": WORDS}, {"p_land": P_LAND}, {"elevation_m": P_LAND, "truth_m": LAND * 9}]
)
def test_failed_rows_are_counted_and_the_rest_scored(columns):
    table = WHERE.assign(**columns).astype(object)
    failed = table.copy()
    failed.iloc[:4, 2] = ["", "NaN", "RateLimitError: no land in sight", "timeout"]
    retried = pd.concat([failed, table.iloc[[0]]])
    found, rest = score(saved(retried)), score(saved(table.drop([1, 2, 3])))
    assert (found["points"], found["unanswered"], found["partial"]) == (69, 3, False)
    assert any(note.startswith("Unanswered: 3 ") for note in found["notes"])
    key = "mae_m" if "truth_m" in columns else "auc_weighted"
    assert found[key] == rest[key]


def test_failed_rows_are_counted_only_among_the_points_scored():
    path = saved(WHERE.assign(p_land=np.where(WHERE["lat"] == 75, np.nan, P_LAND)))
    south, thinned = score(path, region="-180,-90,180,0"), score(path, stride=2)
    assert not south["unanswered"] and (thinned["unanswered"], thinned["points"]) == (6, 12)


def test_an_unknown_column_of_words_never_stands_in_for_failed_probabilities():
    found = read(WHERE.assign(label="Land", p_land=[np.nan, *P_LAND[1:]]))
    assert found.unanswered == 1 and found["p_land"] == pytest.approx(P_LAND[1:])
    assert "column label" in read(WHERE.assign(label=WORDS)).notes[0]


def test_a_few_odd_replies_are_quoted():
    found = read(WHERE.assign(answer=["Not land", "Coast", *WORDS[2:]]))
    assert found.unanswered == 2 and "'Not land', 'Coast'" in found.notes[0]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "parquet"])
def test_other_formats(suffix):
    table = WHERE.assign(Answer=[None, *WORDS[1:]], tokens=[[1, 2]] * 72).astype({"lat": "float32"})
    path = Path(f"map.{suffix}")
    if suffix == "parquet":
        table.set_index(["lat", "lon"]).to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=suffix == "jsonl")
    [found] = read_answers_file(path)
    assert found.unanswered == 1 and found.table.equals(read(table).table)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"map.{suffix}"):
        read_answers_file(path)


def test_two_models_are_never_pooled(cli):
    models = WHERE.assign(Model="org/a", answer=WORDS), WHERE.assign(Model="b", answer="Water")
    path = saved(pd.concat(models))
    for command in ("score", "export"):
        cli(command, path).refused("org/a, b", "map.csv:org/a")
    cli("score", "map.csv:c").refused("org/a, b")
    assert score("map.csv:org/a")["says_land"] == pytest.approx(LAND.mean())
    assert cli("export", "map.csv:org/a").ok().out == "org-a.nc\n"
    [board] = cli("compare", path, "--json").json
    assert [run["run"] for run in board["runs"]] == ["org/a", "b"]


def test_settings_split_a_file_and_repeats_do_not():
    asked = [
        WHERE.assign(phrasing=phrasing, sample=sample, answer=WORDS)
        for phrasing in ("signed", "nsew")
        for sample in (1, 2)
    ]
    runs = read_answers_file(saved(pd.concat(asked)))
    assert [(run.name, run["votes"].max()) for run in runs] == [
        ("phrasing=signed", 2),
        ("phrasing=nsew", 2),
    ]


def test_a_model_column_under_an_unknown_name_is_never_pooled_in_silence():
    both = pd.concat([WHERE.assign(engine=name, answer=WORDS) for name in "ab"])
    assert "pooled over the column engine" in read(both).notes[0]
    with pytest.raises(InputError, match="for each engine; rename that column model"):
        read(both.assign(p_land=0.5))
    luck = np.random.default_rng(0).choice(["Land", "Water"], len(both))
    assert not read(both.rename(columns={"engine": "sample"}).assign(answer=luck, raw=luck)).notes
    spellings = both.pop("engine").map({"a": "é 1", "b": "E\u0301\xa01"})
    assert (read(both.assign(model=spellings))["votes"] == 2).all()


def test_a_corner_grid_is_whole_without_a_pole_but_not_without_another_row():
    corners = WHERE.assign(lat=WHERE["lat"] + 15, lon=WHERE["lon"] - 15, answer=WORDS)
    assert not read(corners).is_partial
    assert read(corners[corners["lat"] != -60]).is_partial


@pytest.mark.parametrize("offsets", [np.linspace(-0.01, 0.01, 999), [-0.5, 0, 0.25]])
def test_points_off_their_rows_keep_their_rows(offsets):
    table, rng = noisy(10), np.random.default_rng(0)
    moved = table.assign(lat=table["lat"] + rng.choice(offsets, len(table)))
    plain, found = score(saved(table, "plain.csv")), score(saved(moved))
    assert found["auc_within_half_row"] == pytest.approx(plain["auc_within_half_row"], abs=0.02)
    assert not found["partial"] and any("off a 10° grid" in note for note in found["notes"])


def test_scattered_points_are_told_what_a_row_is():
    lat, lon = np.random.default_rng(0).uniform(-80, 80, (2, 72))
    found = score(saved(pd.DataFrame({"lat": lat, "lon": lon, "answer": WORDS})), weights="equal")
    assert found["grid"] is None and "72 latitudes" in found["notes"][-1]


def test_half_a_grid_of_moved_points_is_told_what_a_row_is():
    half = WHERE.assign(answer=WORDS, lat=WHERE["lat"] + np.resize([0, 0.5], 72))[:36]
    assert "6 latitudes" in score(saved(half))["notes"][-1]


def test_a_task_files_numbers_are_read_only_from_the_column_meant():
    number = {"unit": "people", "edges": [0, 0.5, 1e9]}
    question = Question(name="q", task="number", message="{lat} {lon} {bands}", number=number)
    assert (read(WHERE.assign(estimate=2e8), question)["estimate"] == 2e8).all()
    logp = dict.fromkeys(question.candidates.logp_columns, -1.0)
    banded = read(WHERE.assign(estimate=0.5, **logp), question)
    assert banded.readout == "bands" and (banded["logp_0_to_0.5"] == -1).all()
    assert "estimate" not in read(WHERE.assign(elevation_m=5), question)
    with pytest.raises(InputError, match=r"estimate or prediction.*--answer-column"):
        read(WHERE.assign(estimate=1, prediction=2), question)
