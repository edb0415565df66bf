"""Which places a probe is fitted to, and which it is tested on."""

import numpy as np
import pandas as pd

from landwater.errors import InputError
from landwater.probes.places import same_name

TRAIN, TEST, UNUSED = "train", "test", "unused"
TEST_SHARE = 0.2
MIN_NAMES = {TRAIN: 40, TEST: 10}


def groups(places: pd.DataFrame, hold_out: str) -> np.ndarray:
    """What is held out whole, and so also resampled whole for an interval."""
    return same_name(places["country" if hold_out == "countries" else "name"])


def split(places: pd.DataFrame, hold_out: str, seed: int) -> np.ndarray:
    """Each place's side. `hold_out` is `names`, `countries`, or `file` for its `is_test`.

    A training place that shares its name with a test place is UNUSED.
    """
    if hold_out == "countries" and (nameless := places["country"] == "").any():
        raise InputError(
            f"{nameless.sum():,} of the {len(places):,} places have no country, such as "
            f"{places['name'][nameless].iloc[0]!r}; fill a column titled country, or hold out names"
        )
    if hold_out == "file":
        if "is_test" not in places:
            raise InputError("the places have no is_test column; hold out names or countries")
        test = places["is_test"].to_numpy()
    else:
        test = draw(groups(places, hold_out), TEST_SHARE, seed)
    names = same_name(places["name"])
    sides = np.where(test, TEST, np.where(np.isin(names, names[test]), UNUSED, TRAIN))
    for side, least in MIN_NAMES.items():
        if (count := len(set(names[sides == side]))) < least:
            raise InputError(
                f"too few places: {len(places):,} give {count} different names to {side} on, and a "
                f"probe needs {least}; give more places"
                + " in more countries"
                * (hold_out == "countries")
            )
        if places.loc[sides == side, ["lat", "lon"]].nunique().min() == 1:
            raise InputError(
                f"the places to {side} on all have one latitude or longitude; check those columns"
            )
    return sides


def draw(group: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Random whole groups that make up about `share`. One that overshoots it by far is passed."""
    sizes, wanted = np.bincount(group), share * len(group)
    chosen, total = [], 0
    for index in np.random.RandomState(seed).permutation(len(sizes)):
        if total < wanted and total + sizes[index] <= 1.5 * wanted:
            chosen.append(index)
            total += sizes[index]
    return np.isin(group, chosen)
