"""How much work this machine can take at once."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from tilecamp import limits

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
SHARED_BYTES = 1 * limits.GIB
"""For the judge and the fork servers."""


def default_jobs(on_gpu: bool, spare: int = 0) -> int:
    """One for each core that this process may use, or fewer if memory is short.

    Up to `spare` more, and at most as many again, are for the cores of jobs that wait for the judge.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().available
    for quota, period in _limits("cpu.max"):
        cores = min(cores, math.ceil(quota / period))
    for (most,) in _limits("memory.max"):
        memory = min(memory, most)
    # A GPU worker shares no libraries with a fork server, and runs compilers.
    each = limits.MEMORY_BYTES * (2 if on_gpu else 1)
    return max(min(cores + min(spare, cores), (memory - SHARED_BYTES) // each), 1)


def _limits(name: str) -> Iterator[list[int]]:
    """A container's or a batch job's limits: those of this process's control group, and of all above it."""
    group = Path()
    with contextlib.suppress(OSError):
        group = Path(MEMBERSHIP.read_text().rpartition("0::/")[2].partition("\n")[0])
    for folder in (group, *group.parents):
        with contextlib.suppress(OSError, ValueError):
            yield [int(word) for word in (CGROUPS / folder / name).read_text().split()]
