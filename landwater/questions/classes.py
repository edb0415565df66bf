"""The questions about continents and countries.

Their first sentence is that of move38studios/decision-map-bench (MIT), or follows it.
"""

from landwater.errors import require_choice
from landwater.questions.places import CONTINENTS, COUNTRIES
from landwater.questions.question import Question

_PLACE = {"hemisphere": "{lat}, {lon}", "signed": "latitude {lat}, longitude {lon}"}
_ASKS = {"continents": "Which continent or ocean", "countries": "Which country"}
_CLASSES = {"continents": CONTINENTS, "countries": COUNTRIES}
# Countries whose names take an article after "It is in".
_WITH_THE = ("United ", "Republic", "Islands", "Territory", "Lands", "Netherlands", "Philippines")
_SAID = {
    "Ocean": "the ocean",
    "Oceania": "Australia",
    "Bahamas": "the Bahamas",
    "Maldives": "the Maldives",
}


def _said(name: str) -> str:
    return _SAID.get(name, f"the {name}" if any(word in name for word in _WITH_THE) else name)


def places_question(task: str, phrasing: str = "hemisphere") -> Question:
    require_choice("phrasing", phrasing, _PLACE)
    return Question.of(
        {
            "name": phrasing,
            "task": task,
            "message": f"{_ASKS[task]} is the location at {_PLACE[phrasing]} in?",
            "coordinates": phrasing,
            "prefill": "It is in",
            "classes": {"answers": {name: _said(name) for name in _CLASSES[task]}},
        }
    )
