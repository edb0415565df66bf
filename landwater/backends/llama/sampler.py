"""The sampler is in `landwater.backends.sampler`."""

from landwater.backends.sampler import UNCHANGED

__all__ = ["UNCHANGED"]
