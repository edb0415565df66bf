"""How many threads and lanes this machine has room for."""

import os
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

DEFAULT_LANES = 32
CPUS = Path("/sys/devices/system/cpu")


def usable_cores() -> int:
    """Physical cores, within the affinity mask and the container's quota."""
    cores = joblib.cpu_count(only_physical_cores=True)  # Logical ones, under a mask or a quota.
    with suppress(OSError, AttributeError):  # Only Linux has masks.
        siblings = (f"cpu{cpu}/topology/thread_siblings_list" for cpu in os.sched_getaffinity(0))
        cores = min(cores, len({(CPUS / name).read_text() for name in siblings}))
    return cores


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
