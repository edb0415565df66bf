"""Questions and points as the command line names them."""

import numpy as np

from landwater.geo.grid import Grid
from landwater.geo.points import Points
from landwater.tasks.choose import choose_task


def load_question(task, phrasing=None, readout=None):
    return choose_task(str(task), phrasing, readout).question


def grid_points(**grid):
    points = Points.of_grid(Grid(**grid))
    return points.at(np.arange(len(points)))
