"""How many threads and lanes this machine has room for."""

from contextlib import suppress
from pathlib import Path

import joblib
import psutil

DEFAULT_LANES = 32


def usable_cores() -> int:
    """Physical cores, within the affinity mask and the container's quota."""
    return joblib.cpu_count(only_physical_cores=True)


def usable_memory() -> int:
    """Available bytes, within any cgroup v2 limit, such as a container's or a Slurm job's."""
    limits = [psutil.virtual_memory().available]
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
    return min(limits)


def lanes_that_fit(*, lane_bytes: int, weight_bytes: int, memory_bytes: int) -> int:
    """Lanes get half of what the weights leave.

    Weights that do not fit are paged in for every decode, which makes a wide decode worth more
    than a little more cache for them, so lanes never get less than a tenth of the memory.
    """
    budget = max((memory_bytes - weight_bytes) // 2, memory_bytes // 10)
    return max(1, min(DEFAULT_LANES, budget // lane_bytes))
