"""Whether the answered points of a partial run can stand for all of its points."""

import numpy as np

Where = dict[str, np.ndarray]

_BANDS = 12
_TOLERANCE = 0.06


def is_uneven(answered: Where, intended: Where) -> bool:
    """Whether the answered points crowd into part of the intended ones.

    This is Kolmogorov and Smirnov's test on a plane. South-west of any place, the two sets' shares
    may differ by the tolerance, plus more than they would for nearly any random sample.
    """
    count, whole = len(answered["lat"]), len(intended["lat"])
    if not 0 < count < whole:
        return False
    inner = np.arange(1, _BANDS) / _BANDS
    edges = [np.r_[-np.inf, np.quantile(intended[k], inner), np.inf] for k in ("lat", "lon")]
    some, all_ = (
        np.histogram2d(each["lat"], each["lon"], edges)[0].cumsum(0).cumsum(1) / len(each["lat"])
        for each in (answered, intended)
    )
    return bool(np.abs(some - all_).max() > _TOLERANCE + 2 * np.sqrt(1 / count - 1 / whole))
