"""Made-up activations, whose content is known."""

import tracemalloc
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from landwater.base.options import ScoreOptions
from landwater.geo.grid import Grid
from landwater.geo.points import Points
from landwater.probes.coordinates import kernel_features
from landwater.probes.folds import FOLDS, Folds
from landwater.probes.ridge import solve
from landwater.probes.scores import unit_vectors
from landwater.probes.task_probe import TaskProbe, _answering, fit_task, folds_of
from landwater.scoring.bootstrap import tile_of
from landwater.store.activations import BLOCK, Activations
from landwater.store.read import unread_answers
from landwater.tasks import TASKS
from landwater.workflows.score import Scorer


@cache
def truth_of(task, step=18):
    grid = Grid(step_deg=step)
    blank = unread_answers(grid, Points.of_grid(grid))
    return Scorer().score(TASKS[task], blank, ScoreOptions(truth="builtin"))


def stored(folder, layers):
    values = np.array(layers, np.float32)
    activations = Activations(folder, range(values.shape[1]), len(values), values.shape[2])
    for block in activations.blocks:
        activations.write(block, values[:, block * BLOCK :][:, :BLOCK])
    return activations


def probed(folder, truth, layers):
    table, fitting = fit_task(stored(folder, layers), truth, 0)
    spoken = _answering(truth, np.zeros_like(folds_of(truth, 0).targets))
    return TaskProbe(Path(), fitting, table, spoken, truth).scores


def of_coordinates(truth, random, width=128):
    """Smooth waves at three scales, a network's hidden layer, and one feature for each number."""
    lat, lon = truth.answers.where.values()
    at = np.stack([lat, lon], axis=1)
    waves = [
        np.cos(unit_vectors(at) @ random.normal(0, k, (3, width)) + random.uniform(0, 7, width))
        for k in (2, 4, 8)
    ]
    hidden = np.maximum(0, at / 30 @ random.normal(size=(2, width)) + random.normal(0, 3, width))
    numbers = np.column_stack([each[:, None] == np.unique(each) for each in (lat, lon)])
    return [*waves, hidden, numbers @ random.normal(size=(numbers.shape[1], width))]


@pytest.mark.parametrize("task", ["land-water", "continents", "earth"])
def test_only_activations_that_hold_the_truth_are_credited(tmp_path, task):
    truth, random = truth_of(task), np.random.default_rng(0)
    layers, targets = of_coordinates(truth, random), folds_of(truth, 0).targets
    scores = probed(tmp_path, truth, layers)
    key = scores["metric"]
    assert scores["adds_to_coordinates"] is False
    assert scores["intervals"][f"{key}_over_coordinates"][0] < 0 < scores[f"{key}_over_spoken"]

    layers[1] += targets / targets.std() @ random.normal(size=(targets.shape[1], 128))
    scores = probed(tmp_path, truth, layers)
    assert scores["adds_to_coordinates"] is True and scores["chosen_layers"] == [2] * FOLDS
    assert scores[key] > 0.9 and scores["intervals"][f"{key}_over_coordinates"][0] > 0


def test_knowledge_that_is_weaker_than_the_control_is_credited(tmp_path):
    truth = truth_of("land-water", 12)
    noise = np.random.default_rng(0).normal(0, 0.75, len(truth))
    scores = probed(tmp_path, truth, [(truth["land"] + noise)[:, None]])
    assert scores["auc_weighted"] < scores["auc_weighted_coordinates"]
    assert scores["adds_to_coordinates"] is True


def test_a_folds_truth_decides_nothing_about_its_predictions(tmp_path):
    truth, random = truth_of("land-water"), np.random.default_rng(0)
    folds, layers = folds_of(truth, 0), random.normal(size=(3, len(truth), 8))
    test = folds.fold == 0
    tiles = tile_of(**truth.answers.where, size_deg=30)
    assert not set(tiles[test]) & set(tiles[~test])
    lie = np.where(test[:, None], 50 * layers[2, :, :1], folds.targets)
    layers[0, :, :1] += folds.targets
    readers = [partial(stored(tmp_path, layers).read, layer) for layer in (1, 2, 3)]

    def fit(folds):
        probe, chosen = folds.choose_layer(readers)
        blended, _ = folds.blend(folds.choose_layer(readers[1:])[0], probe)
        return folds.held_out(blended), chosen

    (honest, chosen), (misled, other) = fit(folds), fit(replace(folds, targets=lie))
    assert chosen[0] == other[0] and chosen != other
    assert np.array_equal(honest[test], misled[test])


@pytest.mark.parametrize("count", [12, 60])
def test_the_ridge_is_scikit_learns_with_few_rows_or_many(count):
    random = np.random.default_rng(0)
    x, y = random.normal(3, 1, (count, 20)), random.normal(size=(count, 2))
    fit = solve(lambda: [(np.arange(count), x)], y - y.mean(axis=0), np.array([0.1]))
    assert np.allclose(fit.vectors @ fit.weights[:, 0], Ridge(fit.alphas[0]).fit(x, y).coef_.T)


def test_memory_does_not_grow_with_the_points(tmp_path, monkeypatch):
    """Each further point costs its few predictions, and none of its features."""
    monkeypatch.setattr("landwater.probes.coordinates.FEWEST_LANDMARKS", 1)
    monkeypatch.setattr("landwater.probes.coordinates.KERNELS", [(1, 1)])
    random, width, peaks = np.random.default_rng(0), 160, []
    for count in (5 * BLOCK, 10 * BLOCK):
        lat, lon, y = random.uniform(-90, 90, (3, count))
        folds = Folds(np.arange(count) // BLOCK % FOLDS, y[:, None], np.ones(count))
        activations = stored(tmp_path, random.normal(size=(1, count, width)))
        tracemalloc.start()
        folds.choose_layer([partial(activations.read, 1)])
        folds.choose_layer(kernel_features(lat=lat, lon=lon, tile_deg=30, width=width))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / (5 * BLOCK) < 4 * width / 2
