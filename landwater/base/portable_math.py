"""Exponentials, logarithms and sums in double precision, with the same bits on every CPU.

numpy's and the C library's differ between systems in the last bit, which can tip a stored digit.
These use only operations whose results IEEE 754 fixes, and are within 3 units in the last place.
"""

import numpy as np
from numpy.typing import ArrayLike

_LN_2_HIGH, _LN_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10


def exp(x: ArrayLike) -> np.ndarray:
    x = np.clip(np.asarray(x, np.float64), -800, 800)
    twos = np.rint(np.nan_to_num(x) / _LN_2_HIGH)
    rest, series = x - twos * _LN_2_HIGH - twos * _LN_2_LOW, np.ones_like(x)
    for k in range(14, 0, -1):
        series = 1 + series * rest / k
    with np.errstate(over="ignore"):
        return np.ldexp(series, twos.astype(np.int32))


def log(x: ArrayLike) -> np.ndarray:
    x = np.asarray(x, np.float64)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where((x > 0) & (x < np.inf), _log_of_positive(*np.frexp(x)), np.log(x))


def _log_of_positive(fraction: np.ndarray, twos: np.ndarray) -> np.ndarray:
    low = fraction < 0.7
    fraction, twos = fraction * (1 + low), twos - low
    z, series = (fraction - 1) / (fraction + 1), 0.0
    for k in range(23, 0, -2):
        series = series * z * z + 1 / k
    return twos * _LN_2_HIGH + (2 * z * series + twos * _LN_2_LOW)


def total(x: ArrayLike, axis: int = -1) -> np.ndarray:
    """The sum along `axis`, in index order."""
    return np.asarray(np.cumsum(x, axis, np.float64).take(-1, axis))


def log_sum_exp(x: ArrayLike, axis: int = -1) -> np.ndarray:
    x = np.asarray(x, np.float64)
    top = np.nan_to_num(x.max(axis, keepdims=True), neginf=0, posinf=0)
    return top.squeeze(axis) + log(total(exp(x - top), axis))
