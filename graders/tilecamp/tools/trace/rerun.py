"""The launches of a trace, kept with the memory that each began with, so that they can be run again."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilecamp import limits
from tilecamp.records.clues import Site
from tilecamp.records.dtypes import Array
from tilecamp.records.program import Candidate, Kernel
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.repeating import run_launch

MOST_BYTES = 128 * limits.MIB
"""Launches past this much memory are not kept."""


@dataclass(frozen=True)
class _KeptLaunch:
    kernel: Kernel
    candidate: Candidate
    site: Site | None
    memory: dict[int, tuple[int, Array, Array]]
    """By the key of each storage, in the order of their numbers: its size, its bytes and its marks."""


class KeptLaunches:
    def __init__(self) -> None:
        self._launches: list[_KeptLaunch] = []
        self._bytes = 0

    def keep(
        self,
        kernel: Kernel,
        candidate: Candidate,
        site: Site | None,
        keys: Sequence[int],
        storages: Sequence[Storage],
    ) -> None:
        """Call this before the launch runs."""
        self._bytes += sum(2 * each.nbytes for each in storages)
        if self._bytes <= MOST_BYTES:
            copies = ((each.nbytes, each.data.copy(), each.written.copy()) for each in storages)
            self._launches.append(_KeptLaunch(kernel, candidate, site, dict(zip(keys, copies, strict=True))))

    def run_on(self, machine: Machine) -> None:
        """A tensor keeps its Storage until PyTorch changes it, so a Flow follows values across launches."""
        storages: dict[int, Storage] = {}
        for launch in self._launches:
            for key, (nbytes, data, written) in launch.memory.items():
                if key not in storages or not np.array_equal(storages[key].data, data):
                    storages[key] = Storage(nbytes, data[:nbytes].tobytes(), in_place=True)
                storages[key].written[:] = written
            machine.storages[:] = [storages[key] for key in launch.memory]
            with np.errstate(all="ignore"):
                run_launch(machine, launch.kernel, launch.candidate, launch.site)
            for key, (_, data, _) in launch.memory.items():
                storages[key].is_given &= np.array_equal(storages[key].data, data)
