"""How many CPU cores a process may use, and holding the numerical libraries to that number."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tidemill.core.files import read_kernel_file

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_THREAD_POOLS = ("OMP_NUM_THREADS", "RAYON_NUM_THREADS")  # torch, MKL, OpenBLAS and Arrow heed the first
_SPINS_BEFORE_SLEEP = "2000"


def cores() -> int:
    """Return the number of CPU cores that this process may use, by its affinity and its container's quota."""
    granted = os.environ.get("PYTHON_CPU_COUNT", "")  # Python itself heeds it from 3.13 on
    if granted.isdigit():
        return max(int(granted), 1)
    visible = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min([visible, *map(math.ceil, _quotas())])


def limit_threads() -> None:
    """Make libraries that are imported from now on start no more threads than `cores`, and let idle ones sleep.

    They would count the host's cores, and spin on those that another build is waiting for. What the user has set holds.
    """
    if cores() < (os.cpu_count() or 1):  # otherwise torch's own count is better, as it leaves out hyperthreads
        for name in _THREAD_POOLS:
            os.environ.setdefault(name, str(cores()))
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", _SPINS_BEFORE_SLEEP)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # the power of two of the cycles that it spins for


def _quotas() -> Iterator[float]:
    """Yield each quota, in cores, of this process's control group and of those above it."""
    own = [line.split(":", 2)[2] for line in read_kernel_file(OWN_CGROUPS).splitlines() if line.startswith("0::")]
    group = Path(*own).relative_to("/") if own else Path()
    limits = [[CGROUPS / each / "cpu.max"] for each in (group, *group.parents)]
    for files in (*limits, [CGROUPS / "cpu/cpu.cfs_quota_us", CGROUPS / "cpu/cpu.cfs_period_us"]):
        with suppress(ValueError):  # without a limit it says "max", and a missing file is empty
            quota, period = map(int, " ".join(map(read_kernel_file, files)).split())
            if quota > 0:
                yield quota / period
