"""Is the model reading the signs of the coordinates, and not the map?"""

import numpy as np

from landwater.scoring.bootstrap import number
from landwater.scoring.metrics import Scores

# The rule: quadrant R² is at least this far above the truth's...
R2_MARGIN = 0.10
# ...while AUC within half-rows is less than this far from 0.5.
AUC_MARGIN = 0.10
FEWEST_POINTS = 10  # In each quadrant.


def explained(values: np.ndarray, quadrant: np.ndarray) -> float | None:
    """The share of the variance that lies between quadrants."""
    values, quadrant = values[quadrant >= 0].astype(float), quadrant[quadrant >= 0]
    if not len(values) or not np.ptp(values):
        return None
    means = np.bincount(quadrant, values) / np.bincount(quadrant).clip(min=1)
    return number(means[quadrant].var() / values.var())


def verdict(scores: Scores, points: list[int]) -> tuple[bool | None, str]:
    r2, true_r2, auc = scores["r2"], scores["true_r2"], scores["auc_within_half_row"]
    if r2 is None and any(points):
        return (
            None,
            "No verdict: the answer is constant, the same in every quadrant and at every point.",
        )
    if min(points) < FEWEST_POINTS:
        return None, f"No verdict: it needs at least {FEWEST_POINTS} points in each quadrant."
    if true_r2 is None or auc is None:
        return None, "No verdict: no half-row holds both land and water."
    share = f"quadrant explains {r2:.0%} of its answers against {true_r2:.0%} of the truth"
    if r2 < true_r2 + R2_MARGIN:
        return False, f"The model is not reading the sign: {share}."
    if abs(auc - 0.5) >= AUC_MARGIN:
        return False, (
            f"The model is not just reading the sign: {share}, but within half-rows, "
            f"where signs cannot help, its AUC is {auc:.2f}."
        )
    return True, (
        f"The model is sign-biased: {share}, and within half-rows, "
        f"where signs cannot help, its AUC of {auc:.2f} is near chance."
    )
