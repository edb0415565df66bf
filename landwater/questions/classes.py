"""The questions about continents and countries.

"Which continent or ocean is the location at … in?" is from move38studios/decision-map-bench (MIT).
docs/classes.md says how the rest was chosen.
"""

from landwater.errors import require_choice
from landwater.questions.places import CONTINENTS, COUNTRIES
from landwater.questions.question import ALL, Question

_PLACE = {"hemisphere": "{lat}, {lon}", "signed": "latitude {lat}, longitude {lon}"}
# The start of the message, the start of the reply, and the classes.
_TASKS = {
    "continents": (
        "For a place at sea, answer Ocean. Which continent or ocean",
        "Continent:",
        CONTINENTS,
    ),
    "countries": ("Which country", "Country:", COUNTRIES),
}
_SAID = {"Oceania": "Australia"}

PHRASINGS = tuple(_PLACE)  # Their messages list no answers, so there is no order to reverse.


def places_question(task: str, phrasing: str = "hemisphere") -> Question:
    require_choice("phrasing", phrasing, [*PHRASINGS, ALL])
    start, prefill, names = _TASKS[task]
    return Question.of(
        {
            "name": phrasing,
            "task": task,
            "message": f"{start} is the location at {_PLACE[phrasing]} in?",
            "coordinates": phrasing,
            "prefill": prefill,
            "classes": {"answers": {name: _SAID.get(name, name) for name in names}},
        }
    )
