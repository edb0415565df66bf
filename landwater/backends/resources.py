"""How many threads and lanes this machine has room for."""

import os
import platform
import subprocess
from contextlib import suppress
from pathlib import Path

import joblib
import psutil

DEFAULT_LANES = 32
DEVICES = Path("/sys/devices")
_MAC_FAST_CORES = ("/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu")
_SLOW_SHARE = 0.6  # An efficiency core has less than this share of the fastest's capacity.


def usable_cores() -> int:
    """Physical performance cores, within the affinity mask and the container's quota.

    Threads wait for each other after every operation, so an efficiency core holds the rest back.
    """
    cores = joblib.cpu_count(only_physical_cores=True)  # Logical ones, under a mask or a quota.
    if platform.system() == "Darwin":
        count = subprocess.run(_MAC_FAST_CORES, capture_output=True, text=True, check=False).stdout
        return min(cores, int(count.strip() or cores))
    with suppress(OSError, AttributeError):  # Only Linux has masks.
        allowed = os.sched_getaffinity(0)
        cpus = allowed - _efficiency_cpus(allowed) or allowed
        siblings = (DEVICES / f"system/cpu/cpu{cpu}/topology/thread_siblings_list" for cpu in cpus)
        cores = min(cores, len({path.read_text() for path in siblings}))
    return cores


def _efficiency_cpus(cpus: set[int]) -> set[int]:
    """Linux lists Intel's, as in `12-19,24`. On ARM they are those of much lower capacity."""
    with suppress(OSError):
        spans = [span.split("-") for span in (DEVICES / "cpu_atom/cpus").read_text().split(",")]
        return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}
    with suppress(OSError):
        capacity = {c: int((DEVICES / f"system/cpu/cpu{c}/cpu_capacity").read_text()) for c in cpus}
        return {cpu for cpu in cpus if capacity[cpu] < _SLOW_SHARE * max(capacity.values())}
    return set()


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
