"""A replay in which blocks and threads arrive at their atomics in an order drawn from a seed.

Without a race, atomics are the only way for that order to reach a result. The simulator runs blocks in
step, so the order is changed in two places: among the lanes of each atomic, and, when a launch ends,
among all the floating-point additions that different blocks made to one element.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tilecamp.devices.outcome import LaunchShape
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import Storage


class _Launches(list[LaunchShape]):
    """Both interpreters record a launch as it ends, which is when its sums are complete."""

    def __init__(self) -> None:
        super().__init__()
        self.waiting: list[Callable[[], None]] = []

    def append(self, ended: LaunchShape) -> None:
        while self.waiting:
            self.waiting.pop()()
        super().append(ended)


class ShuffledMachine(Machine):
    def __init__(self, storages: Sequence[Storage], arch: str, seed: int) -> None:
        super().__init__(storages, arch)
        self.generator = np.random.default_rng(seed)
        self.launches = self._launches = _Launches()

    def when_launch_ends(self, action: Callable[[], None]) -> None:
        self._launches.waiting.append(action)
