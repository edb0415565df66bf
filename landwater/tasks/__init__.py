"""The tasks, by the name that `--task` and a stored question give them."""

from landwater.questions.elevation import UNKNOWN_BODY
from landwater.questions.places import CONTINENTS, COUNTRIES
from landwater.scoring.task import Task
from landwater.tasks.classes.task import Classes, Places
from landwater.tasks.classes.truth import TruthSettings
from landwater.tasks.land_water.task import LandWater
from landwater.tasks.numbers.elevation import Elevation
from landwater.tasks.numbers.task import Numbers

TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        LandWater(),
        Places(
            "continents", "Continents", names=CONTINENTS, settings=TruthSettings(water=("Ocean",))
        ),
        Places("countries", "Countries", names=COUNTRIES),
        Classes("classes", "Classes"),
        Numbers("number", "Number"),
        Elevation("earth", "Elevation of the Earth"),
        Elevation("moon", "Elevation of the Moon", "moon"),
        Elevation("mars", "Elevation of Mars", "mars"),
        Elevation("mercury", "Elevation of Mercury", "mercury", range=(-4000, 4000)),
        Elevation(UNKNOWN_BODY, "Elevation", None),
    )
}
