"""The colours of many classes, which map.png and the page share."""

import numpy as np
from matplotlib.colors import to_rgba_array
from scipy.spatial.distance import pdist

from landwater.questions.places import COUNTRIES
from landwater.tasks.classes.maps import class_scale
from landwater.truth.places import builtin_classes


def channels(names):
    return 255 * to_rgba_array(class_scale(names, np.ones(len(names), bool)).colours)[:, :3]


def test_neighbouring_and_large_countries_get_colours_that_differ():
    rgb, lat, lon = channels(COUNTRIES), np.arange(89.75, -90, -0.5), np.arange(-179.75, 180, 0.5)
    image = builtin_classes("countries").classes(lat=lat[:, None], lon=lon)
    for one, other in (image[1:], image[:-1]), (image[:, 1:], image[:, :-1]):
        border = (one != other) & (one >= 0) & (other >= 0)
        assert np.linalg.norm(rgb[one[border]] - rgb[other[border]], axis=1).min() > 60
    largest = np.argsort(-np.bincount(image[image >= 0]))[:10]
    assert len(np.unique(rgb, axis=0)) == len(COUNTRIES) and pdist(rgb[largest]).min() > 60


def test_classes_that_are_no_countries_differ_too():
    assert pdist(channels([f"Biome {i}" for i in range(14)])).min() > 60
