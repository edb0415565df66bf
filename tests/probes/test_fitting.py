import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import haversine_distances

from landwater.probes import scores
from landwater.probes.fitting import best_layer, fit_probes
from landwater.probes.ridge import STRENGTHS, fit_ridge
from landwater.probes.scores import unit_vectors
from landwater.store.activations import Activations


@pytest.mark.parametrize("width", [8, 60])
def test_ridge_equals_refitting_without_each_name(width):
    random = np.random.default_rng(0)
    same = random.integers(30, size=50)
    x = (random.normal(5, 1, (30, width)) * [1000, *[1] * (width - 1)]).astype(np.float32)[same]
    y = x[:, 1:3] + random.normal(size=(50, 2))
    parts = np.array_split(np.arange(50), 3)
    found = fit_ridge(lambda: [(at, x[at]) for at in parts], y[:, None], same)
    x = x.astype(float)

    def error(alpha):
        fits = {n: Ridge(alpha).fit(x[same != n], y[same != n]) for n in set(same)}
        left_out = [
            row @ fits[n].coef_.T + fits[n].intercept_ for row, n in zip(x, same, strict=True)
        ]
        return np.mean((left_out - y) ** 2)

    [alpha], step = found.alpha, STRENGTHS[1] / STRENGTHS[0]
    assert found.error[0] == pytest.approx(error(alpha), rel=1e-3)
    assert error(alpha) < min(error(alpha * step), error(alpha / step))
    expected = Ridge(alpha).fit(x, y).predict(x)
    assert found.predict([(np.arange(50), x)], 50)[:, 0] == pytest.approx(expected, abs=1e-3)


def fitted(tmp_path, positions, signal, names=None, **options):
    """Three layers of noise, with `signal` added to the second. The last 150 places are tested."""
    random = np.random.default_rng(1)
    names = names or ["".join(random.choice(list("abcdefgh"), 9)) for _ in positions]
    values = random.normal(0, 0.05, (3, len(names), 12)).astype(np.float32)
    values[1, :, : signal.shape[1]] += signal
    stored = Activations(tmp_path, names, layers=3, width=12)
    for block in stored.missing():
        stored.write(block, values[:, stored.rows(stored.texts_of(block))])
    train = pd.DataFrame({"name": names, "lat": positions[:, 0], "lon": positions[:, 1]})[:-150]
    options = {"target": "degrees", "mlp": False, "seed": 0} | options
    return fit_probes(stored, train, names[-150:], **options), positions[-150:]


POSITIONS = np.random.default_rng(0).uniform([-60, -180], [60, 180], (700, 2))


def test_a_planted_map_is_found_and_the_controls_find_nothing(tmp_path):
    fit, true = fitted(tmp_path, POSITIONS, POSITIONS / [60, 180])
    assert best_layer(fit.r2_train) == 2
    assert scores.r2(true, fit.layers[1]) > 0.98
    for nothing in (fit.layers[0], fit.layers[2], *fit.comparisons.values()):
        assert abs(scores.r2(true, nothing)) < 0.1


def test_spelling_finds_what_the_names_give_away(tmp_path):
    names = [f"{i} {'ns'[int(y < 0)]}{'ew'[int(x < 0)]}" for i, (y, x) in enumerate(POSITIONS)]
    fit, true = fitted(tmp_path, POSITIONS, POSITIONS * 0, names)
    assert scores.r2(true, fit.comparisons["spelling"]) == pytest.approx(0.75, abs=0.06)


def test_a_sphere_has_no_break_at_180_and_an_mlp_can_bend(tmp_path):
    sphere, true = fitted(tmp_path, POSITIONS, unit_vectors(POSITIONS), target="sphere")
    degrees, _ = fitted(tmp_path, POSITIONS, unit_vectors(POSITIONS), mlp=True)
    by_sphere, by_mlp, by_degrees = (
        np.median(scores.errors_km(true, predicted))
        for predicted in (sphere.layers[1], degrees.comparisons["mlp"], degrees.layers[1])
    )
    assert by_sphere < 500 and by_sphere < by_mlp < by_degrees


def test_scores_equal_the_libraries():
    predicted = POSITIONS * 0.7 + np.random.default_rng(2).uniform(-40, 40, POSITIONS.shape)
    distances = haversine_distances(np.radians(POSITIONS), np.radians(predicted)).diagonal()
    assert scores.metrics(POSITIONS, predicted) == pytest.approx(
        {
            "r2": r2_score(POSITIONS, predicted),
            "spearman": np.mean([spearmanr(POSITIONS[:, i], predicted[:, i])[0] for i in (0, 1)]),
            "median_km": np.median(distances) * 6371.0088,
        }
    )
    across = scores.errors_km(np.array([[0, 179.5], [90, 0]]), np.array([[0, -179.5], [99, 7]]))
    assert across == pytest.approx([111.195, 0], abs=0.01)
    assert scores.metrics(POSITIONS, POSITIONS * 0)["spearman"] is None


def test_intervals_cover_the_truth_when_places_come_in_groups(monkeypatch):
    monkeypatch.setattr(scores, "RESAMPLES", 100)
    random, groups, covered = np.random.default_rng(0), np.arange(400) // 8, 0
    for _ in range(30):
        true, noise = random.normal(0, 10, (2, 50, 2))[:, groups]
        low, high = scores.intervals(true, true + noise / 2, true + noise, groups)["r2"]
        covered += low < 0.75 < high
    assert covered >= 25
    assert scores.intervals(true, true + noise, true, groups % 4)["r2"] is None
