"""The state of one simulated replay, shared by the interpreters of both languages."""

from collections.abc import Sequence

from tilecamp.clues import Clue, Site
from tilecamp.devices.outcome import LaunchShape, Padding
from tilecamp.devices.profiling.meter import Meter
from tilecamp.devices.simulator.memory import Storage


class Machine:
    def __init__(self, storages: Sequence[Storage], arch: str, padding: Padding | None = None) -> None:
        self.storages = list(storages)
        self.arch = arch
        self.launches: list[LaunchShape] = []
        self.bytes_moved = 0
        self.work = 0
        """What the interpreters have spent so far, in their own units, to hold against their limits."""
        self.printed = 0
        """Lines that kernels have printed."""
        self.padded: dict[Site, None] = {}
        self.meter: Meter | None = None
        """Set only while profiling."""
        self._padding = padding
        self._clues: dict[tuple[str, Site | None], Clue] = {}

    @property
    def clues(self) -> tuple[Clue, ...]:
        return tuple(self._clues.values())

    def notice(self, seen: Clue) -> None:
        """Keep a Clue, unless the same thing was already seen at that line."""
        self._clues.setdefault((seen.key, seen.site), seen)

    def has_noticed(self, key: str) -> bool:
        return any(seen == key for seen, _ in self._clues)

    def pad_value(self, site: Site | None) -> float:
        """The value for a floating-point read past an edge that the GPU would fill with zero."""
        if site is None:
            return 0.0
        self.padded[site] = None
        return float(self._padding.value) if self._padding and site in self._padding.sites else 0.0
