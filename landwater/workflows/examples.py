"""Draw few-shot examples from the truth. Asking sees only the examples, as part of the question."""

import numpy as np
import pandas as pd

from landwater.base.options import RunOptions
from landwater.errors import InputError
from landwater.geo.grid import Grid
from landwater.geo.points import Points
from landwater.questions.candidates import Bands, Rating
from landwater.questions.examples import Example, name_class, say
from landwater.questions.question import Question
from landwater.scoring.task import Task
from landwater.truth.choose import Truth
from landwater.truth.regions import inside
from landwater.workflows.points import choose_points

_FEWEST_CHOICES = 100


def draw_examples(
    options: RunOptions, task: Task, question: Question, truth: Truth, grid: Grid
) -> list[tuple[Example, ...]]:
    """Draw `options.examples` places by the grid's seed, and answer them in each wording's words.

    Places are drawn by area, and the classes or bands take turns, so that none is favoured.
    """
    if any(each.examples for each in question.each_wording):
        raise InputError(f"{options.task} lists its own examples; drop --examples")
    if isinstance(candidates := question.candidates, Rating):
        raise InputError("the truth holds no ratings; drop --examples, and list them in the file")
    places, count = _places(options, task, truth, grid), options.examples or 0
    if count > len(places):
        raise InputError(f"there are {len(places):,} places to draw from; use fewer --examples")
    random = np.random.RandomState(grid.seed)  # Its stream is the same under every NumPy.
    area = np.cos(np.radians(places.lat)).round(6).clip(min=1e-6)
    places = places.keeping(np.argsort(random.standard_exponential(len(places)) / area))
    true, names = task.true_answers(truth, **places.where)
    if isinstance(candidates, Bands):
        kinds = candidates.band_of(true)
    else:
        kinds = true if candidates else np.zeros(len(true))
    turn = pd.Series(kinds).groupby(kinds).cumcount().to_numpy()
    chosen = random.permutation(np.argsort(turn, kind="stable")[:count])

    def example(i: int, wording: Question) -> Example:
        if (words := wording.candidates) is None or isinstance(words, Bands):
            answer = say(float(true[i] if words else f"{true[i]:.4g}"), words)
        else:
            answer = name_class(words, int(true[i]), names[i])
        return Example(lat=places.lat[i], lon=places.lon[i], answer=answer)

    try:
        return [tuple(example(i, each) for i in chosen) for each in question.each_wording]
    except ValueError as error:
        raise InputError(str(error)) from error


def _places(options: RunOptions, task: Task, truth: Truth, grid: Grid) -> Points:
    """The default grid within the region and the truth, so that every --step has the same examples.

    Where that has too few points, they are those of the run's own grid.
    """
    places = Points.of(**Grid().where)
    places = places.keeping(inside(grid.region, **places.where))
    if len(places) and not truth.points:
        places = places.keeping(task.covers(truth, **places.where))
        if len(places) >= _FEWEST_CHOICES:
            return places
    return choose_points(grid.model_copy(update={"points": None}), task, truth, options.at)
