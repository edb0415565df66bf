"""The score card of a land and water map."""

import numpy as np

from landwater.errors import Caveat
from landwater.scoring.bootstrap import number, ratio
from landwater.scoring.joined import JoinedRun
from landwater.scoring.metrics import Scores, percent, show, weighting
from landwater.scoring.task import Statistics

_TIED = 1e-12  # In log-odds.


def says_land(run: JoinedRun) -> np.ndarray:
    """1 above the threshold and otherwise 0, but a half for tied votes."""
    threshold = run.options.threshold
    margin = run["log_odds"] - (np.log(threshold) - np.log(1 - threshold))
    tied = (np.abs(margin) < _TIED) & ("votes" in run.answers)
    return np.where(tied, 0.5, margin > 0)


def half_rows(run: JoinedRun) -> np.ndarray:
    """A label for each latitude and side of Greenwich. Points on 0° or 180° are each alone."""
    lat, lon = run.answers.centres.values()
    return np.where(lon % 180 == 0, 1000 + np.arange(len(lon)), lat + 200 * (lon > 0))


def right(says: np.ndarray, land: np.ndarray) -> np.ndarray:
    return np.where(land, says, 1 - says)


def _main_statistics(
    run: JoinedRun, score: np.ndarray, says: np.ndarray, p: np.ndarray
) -> Statistics:
    tiles, land, weights = run.tiles, run["land"], run.weights
    return {
        "accuracy_weighted": tiles.mean(right(says, land), weights),
        "accuracy": tiles.mean(right(says, land)),
        "auc_weighted": tiles.auc(score, land, weights),
        "auc": tiles.auc(score, land),
        "auc_within_latitude": tiles.auc(score, land, groups=run.answers.centres["lat"]),
        "auc_within_half_row": tiles.auc(score, land, groups=half_rows(run)),
        "brier_weighted": tiles.mean((p - land) ** 2, weights),
        "brier": tiles.mean((p - land) ** 2),
    }


def statistics(run: JoinedRun) -> Statistics:
    tiles, land, says = run.tiles, run["land"], says_land(run)
    main = _main_statistics(run, run["log_odds"], says, run["p_land"])
    floor_weighted = tiles.mean(~land, run.weights)
    return main | {
        "floor_weighted": floor_weighted,
        "floor": tiles.mean(~land),
        "accuracy_over_floor_weighted": main["accuracy_weighted"] - floor_weighted,
        "says_land": tiles.mean(says),
        "recall_land": tiles.mean(says, land),
        "recall_water": tiles.mean(1 - says, ~land),
    }


def baselines(run: JoinedRun) -> dict[str, Statistics | None]:
    """Each baseline says Land above one half, whatever threshold the model is given."""
    tables = {
        "always_water": np.zeros(len(run)),
        "quadrant_only": run["by_quadrant"],
        "latitude_only": run["by_latitude"],
    }
    return {name: _main_statistics(run, p, 1.0 * (p > 0.5), p) for name, p in tables.items()}


def accuracy_at_true_share(score: np.ndarray, land: np.ndarray, weights: np.ndarray) -> float:
    """Call Land the likeliest points, up to the true share. Tied points are called in part."""
    level = np.unique(-score, return_inverse=True)[1]
    weight = np.bincount(level, weights)
    called = np.nan_to_num(ratio(weights @ land - (weight.cumsum() - weight), weight)).clip(0, 1)
    return float(ratio(weights @ right(called[level], land), weights.sum()))


def _errors(run: JoinedRun) -> Scores | None:
    if "coast" not in run.answers:
        return None
    wrong = 1 - right(says_land(run), run["land"])
    return {
        name: {
            "points": int(part.sum()),
            "errors": number(wrong[part].sum()),
            "rate": number(ratio(wrong[part].sum(), part.sum()).item()),
            "share": number(ratio(wrong[part].sum(), wrong.sum()).item()),
        }
        for name, part in (("coast", run["coast"]), ("interior", ~run["coast"]))
    }


def _stray_rows(run: JoinedRun) -> int:
    """Count the latitudes that the points lie on, or give 0 if they are a grid's rows."""
    answers = run.answers
    rows = np.unique(answers.centres["lat"])
    sparse = not answers.record and 2 * len(answers) < (answers.grid_points or 0)
    return len(rows) if not answers.lattice or (sparse and (np.diff(rows) < 1).any()) else 0


def details(run: JoinedRun, scores: Scores) -> Scores:
    land, lake, log_odds = run["land"], run["lake"], run["log_odds"]
    notes = []
    if land.all() or not land.any():
        notes.append(f"AUC is undefined: every point is {'land' if land.all() else 'water'}.")
        if (region := run.answers.region) and region.name:
            notes.append(f"To take in the sea around {region.name}, use --region={region.box}.")
    elif scores["auc_within_half_row"] is None:
        which = "latitude" if scores["auc_within_latitude"] is None else "half-rows"
        notes.append(f"AUC within {which} is undefined: none holds both land and water.")
    if "votes" in run.answers:
        notes.append(
            f"These are votes ({run['votes'].mean():.3g} per point). Votes tie, which lowers AUC."
        )
    if run.answers.lattice is None:
        notes.append("Errors are not split by coast: points on no grid have no neighbours.")
    if rows := _stray_rows(run):
        paired = f"The points lie on {rows:,} latitudes. AUC within rows pairs only points of "
        notes.append(Caveat(paired + "exactly one latitude, so it does not compare with a grid's."))
    equal = np.ones(len(land))
    return {
        "threshold": run.options.threshold,
        "true_land_points": int(land.sum()),
        "accuracy_at_true_share_weighted": number(
            accuracy_at_true_share(log_odds, land, run.weights)
        ),
        "accuracy_at_true_share": number(accuracy_at_true_share(log_odds, land, equal)),
        "errors": _errors(run),
        "lakes": {
            "counted_as": run.options.lakes,
            "points": int(lake.sum()),
            "says_land": number(run.tiles.mean(says_land(run), lake)[0]),
        },
        "notes": notes,
    }


def remarks(scores: Scores) -> list[str]:
    def share(key: str) -> str:
        return show(scores[key], percent)

    weighted = weighting(scores["weights"])
    lines = [
        f"Says Land (above {scores['threshold']:g}) at {share('says_land')} of points; "
        f"{scores['true_land_points'] / scores['points']:.1%} are land.",
        f"Recall: {share('recall_land')} of land, {share('recall_water')} of water.",
        f"Accuracy at the true land share: {share('accuracy_at_true_share_weighted')} {weighted}, "
        f"{share('accuracy_at_true_share')} unweighted.",
    ]
    for place, errors in (scores["errors"] or {}).items():
        label = (
            f"Coast (land and water meet within {scores['grid']})"
            if place == "coast"
            else "Interior"
        )
        lines.append(
            f"{label}: {show(errors['rate'], percent)} of {errors['points']:,} points "
            f"wrong, {show(errors['share'], percent)} of all errors."
        )
    if (lakes := scores["lakes"])["points"]:
        lines.append(
            f"Lakes: {lakes['points']:,} of the points, counted as {lakes['counted_as']}; "
            f"says Land at {show(lakes['says_land'], percent)}."
        )
    return lines
