"""The record of a trace, as plain data: each launch, its tensors, and every access of every block."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tilecamp.clues import Clue, Site
from tilecamp.devices.profiling.coalescing import IDLE, by_request
from tilecamp.devices.profiling.counts import WARP
from tilecamp.devices.profiling.meter import Meter
from tilecamp.devices.profiling.reach import Reach, coordinates
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import Storage, window
from tilecamp.dtypes import DTYPES, Array
from tilecamp.messages import catalogue
from tilecamp.program import View, contiguous_strides

MOST_ELEMENTS = 1 << 23
MOST_ACCESSES = 100_000
"""Past either, a trace goes on counting and keeps no accesses."""

Kind = Literal["read", "write", "atomic"]
KINDS: dict[str, Kind] = {"load": "read", "store": "write", "atomic": "atomic"}


@dataclass(frozen=True)
class Request:
    """The first instruction of an access, in every warp of a block."""

    addresses: Array
    """By (warp, lane): a byte of the tensor's storage, or -1 for a lane that takes no part."""
    width: int
    """The bytes that each lane moves."""


@dataclass(frozen=True)
class Access:
    """One block runs one load, store or atomic on global memory."""

    launch: int
    block: int
    """Blocks are numbered with the grid's first axis fastest."""
    site: Site | None
    tensor: str
    kind: Kind
    elements: Array
    """Indices into the flattened tensor."""
    padding: Array
    """A row for each index that lies past the tensor's edge, and was masked."""
    request: Request | None
    """Kept for the first time that the block makes this access."""


@dataclass(frozen=True)
class Tensor:
    name: str
    view: View
    unwritten: Array
    """The indices, into the flattened tensor, of what nothing had written when the launch ended."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.view.shape

    @property
    def dtype(self) -> str:
        return self.view.dtype


@dataclass(frozen=True)
class Launch:
    kernel: str
    grid: tuple[int, ...]
    candidate: str
    """The autotuner's configuration, if there is one."""
    tensors: tuple[Tensor, ...]
    races: tuple[Site | None, ...]
    """The lines at which the simulator found a race."""


class Recording:
    def __init__(self, keeps_requests: bool = True) -> None:
        self._keeps_requests = keeps_requests
        self.meter = Meter()
        self.meter.listener = self._hear
        self.launches: list[Launch] = []
        self.accesses: list[Access] = []
        self.clues: list[Clue] = []
        self.stop: Clue | None = None
        """The fault that ended a launch early."""
        self.is_complete = True
        self.machine: Machine | None = None
        """That of the latest launch."""
        self._elements = 0

    def begin(self, machine: Machine, candidate: str) -> None:
        self.machine, self._candidate = machine, candidate
        self._kernel, self._grid, self._counted = "", tuple[int, ...](), len(self.meter.launches)
        self._tensors: dict[str, tuple[View, Storage]] = {}
        self._requested: set[tuple[object, ...]] = set()

    def end(self, clues: Sequence[Clue]) -> None:
        self._close()
        self.clues += [seen for seen in clues if seen not in self.clues]

    def _close(self) -> None:
        """A TileLang function may hold several kernels, and each is a launch of its own."""
        assert self.machine is not None
        if self._tensors:
            tensors = tuple(
                Tensor(name, view, np.flatnonzero(_marks(storage, view) == 0))
                for name, (view, storage) in self._tensors.items()
            )
            races = tuple(seen.site for seen in self.machine.clues if catalogue()[seen.key].kind == "race")
            self.launches.append(Launch(self._kernel, self._grid, self._candidate, tensors, races))
        self.begin(self.machine, self._candidate)

    def _hear(self, reach: Reach) -> None:
        assert self.machine is not None
        if len(self.meter.launches) > self._counted:
            self._close()
        self._kernel, self._grid = reach.kernel, reach.grid
        self._tensors.setdefault(reach.tensor, (reach.view, self.machine.storages[reach.view.storage]))
        self._elements += len(reach.blocks) * reach.offsets.shape[1]
        if self._elements > MOST_ELEMENTS or len(self.accesses) + len(reach.blocks) > MOST_ACCESSES:
            self.is_complete = False
            self.accesses.clear()
        if self.is_complete:
            self._keep(reach)

    def _keep(self, reach: Reach) -> None:
        view, count, kind = reach.view, len(reach.blocks), KINDS[reach.how]
        offsets = np.broadcast_to(reach.offsets, (count, reach.offsets.shape[1]))
        flat = offsets - view.offset
        if view.strides != contiguous_strides(view.shape):
            flat = coordinates(view, flat) @ np.array(contiguous_strides(view.shape))
        live = (offsets != IDLE) & (flat >= 0) & (flat < math.prod(view.shape))
        ends = np.searchsorted(reach.overhang[:, 0], np.arange(count + 1))
        requests = self._requests(reach, live.any(axis=1)) if self._keeps_requests else {}
        for row, block in enumerate(reach.blocks.tolist()):
            elements = flat[row][live[row]].astype(np.int32)
            padding = reach.overhang[ends[row] : ends[row + 1], 1:]
            if elements.size or padding.size:
                where = (len(self.launches), block, reach.site, reach.tensor, kind)
                self.accesses.append(Access(*where, elements, padding, requests.get(row)))

    def _requests(self, reach: Reach, active: Array) -> dict[int, Request]:
        keys = [(block, reach.site, reach.tensor, reach.how) for block in reach.blocks.tolist()]
        rows = [row for row, key in enumerate(keys) if active[row] and key not in self._requested]
        self._requested.update(keys[row] for row in rows)
        addresses = np.broadcast_to(reach.addresses, (len(keys), reach.addresses.shape[1]))[rows]
        warps = math.ceil(reach.schedule.shape[1] / WARP)
        return {
            rows[at]: Request(lanes[:warps].copy(), width)
            for some, requests, width in by_request(
                addresses, reach.schedule, DTYPES[reach.view.dtype].itemsize
            )
            for at, lanes in zip(some, requests, strict=True)
        }


def _marks(storage: Storage, view: View) -> Array:
    return window(storage.marks(view.dtype), view)
