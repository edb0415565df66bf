"""What a task hands to an export."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Variable:
    """A value at each point, or an array of them on the dimensions `along`.

    `coords` label the first of those.
    """

    values: np.ndarray
    attrs: dict[str, Any]
    along: tuple[str, ...] = ()
    coords: dict[str, tuple[np.ndarray, dict[str, str]]] = field(default_factory=dict)

    @classmethod
    def of(cls, values: np.ndarray, long_name: str, units: str = "1") -> Self:
        return cls(values, {"long_name": long_name, "units": units})
