"""The score card of a land and water map."""

from typing import Any

import numpy as np

from landwater.geo.grid import quadrant_of
from landwater.scoring.bootstrap import number, ratio, summarise, values
from landwater.scoring.case import Case

Statistics = dict[str, np.ndarray]


def fit_baselines(
    key_land: np.ndarray,
    key_where: dict[str, np.ndarray],
    *,
    lat: np.ndarray,
    lon: np.ndarray,
) -> dict[str, np.ndarray]:
    """Land shares by quadrant and by row of a whole key, looked up at the given points."""
    quadrant = quadrant_of(**key_where)
    shares = [*(key_land[quadrant == i].mean() for i in range(4)), key_land.mean()]
    rows = key_land.reshape(len(np.unique(key_where["lat"])), -1).mean(axis=1)
    return {
        "by_quadrant": np.array(shares)[quadrant_of(lat=lat, lon=lon)],
        "by_latitude": by_row(rows, lat),
    }


def by_row(rows: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """The value of the band of latitude that holds each point; `rows` run north to south."""
    return rows[((90 - lat) * len(rows) / 180).astype(int).clip(max=len(rows) - 1)]


def half_rows(case: Case) -> np.ndarray:
    """A label for each latitude and side of Greenwich. Points on 0° or 180° are each alone."""
    lat, lon = case["lat"], case["lon"]
    return np.where(lon % 180 == 0, 1000 + np.arange(len(lon)), lat + 200 * (lon > 0))


def right(says_land: np.ndarray, land: np.ndarray) -> np.ndarray:
    return np.where(land, says_land, 1 - says_land)


def _main_statistics(case: Case, score: np.ndarray, says: np.ndarray, p: np.ndarray) -> Statistics:
    tiles, land, weights = case.tiles, case["land"], case.weights
    return {
        "accuracy_weighted": tiles.mean(right(says, land), weights),
        "accuracy": tiles.mean(right(says, land)),
        "auc_weighted": tiles.auc(score, land, weights),
        "auc": tiles.auc(score, land),
        "auc_within_latitude": tiles.auc(score, land, groups=case["lat"]),
        "auc_within_half_row": tiles.auc(score, land, groups=half_rows(case)),
        "brier_weighted": tiles.mean((p - land) ** 2, weights),
        "brier": tiles.mean((p - land) ** 2),
    }


def statistics(case: Case) -> Statistics:
    tiles, land, says = case.tiles, case["land"], case.says_land
    found = _main_statistics(case, case["log_odds"], says, case["p_land"])
    floor_weighted = tiles.mean(~land, case.weights)
    return found | {
        "floor_weighted": floor_weighted,
        "floor": tiles.mean(~land),
        "accuracy_over_floor_weighted": found["accuracy_weighted"] - floor_weighted,
        "says_land": tiles.mean(says),
        "recall_land": tiles.mean(says, land),
        "recall_water": tiles.mean(1 - says, ~land),
    }


def baselines(case: Case) -> dict[str, dict[str, Any]]:
    """Each baseline says Land above one half, whatever threshold the model is given."""
    tables = {
        "always_water": np.zeros(len(case.answers)),
        "quadrant_only": case["by_quadrant"],
        "latitude_only": case["by_latitude"],
    }
    return {
        name: values(_main_statistics(case, p, 1.0 * (p > 0.5), p)) for name, p in tables.items()
    }


def accuracy_at_true_share(score: np.ndarray, land: np.ndarray, weights: np.ndarray) -> float:
    """Call Land the likeliest points, up to the true share. Tied points are called in part."""
    level = np.unique(-score, return_inverse=True)[1]
    weight = np.bincount(level, weights)
    called = np.nan_to_num(ratio(weights @ land - (weight.cumsum() - weight), weight)).clip(0, 1)
    return float(ratio(weights @ right(called[level], land), weights.sum()))


def _errors(case: Case) -> dict[str, Any] | None:
    if "coast" not in case.answers:
        return None
    wrong = 1 - right(case.says_land, case["land"])
    return {
        name: {
            "points": int(part.sum()),
            "errors": number(wrong[part].sum()),
            "rate": number(ratio(wrong[part].sum(), part.sum()).item()),
            "share": number(ratio(wrong[part].sum(), wrong.sum()).item()),
        }
        for name, part in (("coast", case["coast"]), ("interior", ~case["coast"]))
    }


def score(case: Case) -> dict[str, Any]:
    land, lake, log_odds = case["land"], case["lake"], case["log_odds"]
    found = summarise(statistics(case))
    notes = case.notes()
    if land.all() or not land.any():
        notes.append(f"AUC is undefined: every point is {'land' if land.all() else 'water'}.")
    elif found["auc_within_half_row"] is None:
        which = "latitude" if found["auc_within_latitude"] is None else "half-rows"
        notes.append(f"AUC within {which} is undefined: none holds both land and water.")
    if case.answers.readout == "votes":
        notes.append(
            f"These are votes ({case['votes'].mean():.3g} per point). Votes tie, which lowers AUC."
        )
    if case.answers.lattice is None:
        notes.append("Errors are not split by coast: points on no grid have no neighbours.")
    plain = np.ones(len(land))
    return {
        **case.heading(),
        "threshold": case.rules.threshold,
        "true_land_points": int(land.sum()),
        "accuracy_at_true_share_weighted": number(
            accuracy_at_true_share(log_odds, land, case.weights)
        ),
        "accuracy_at_true_share": number(accuracy_at_true_share(log_odds, land, plain)),
        **found,
        "baselines": baselines(case),
        "errors": _errors(case),
        "lakes": {
            "counted_as": case.rules.lakes,
            "points": int(lake.sum()),
            "says_land": number(case.tiles.mean(case.says_land, lake)[0]),
        },
        "notes": notes,
    }
