"""The record of a trace, as plain data: each launch, its tensors, and every access of every block."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tilecamp.messages import kind_of
from tilecamp.records.clues import Clue, Site
from tilecamp.records.counts import WARP
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.program import Kernel, View, contiguous_strides
from tilecamp.simulator.counting.coalescing import IDLE, by_request
from tilecamp.simulator.counting.lanes import coordinates
from tilecamp.simulator.counting.meter import Meter
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage, window
from tilecamp.simulator.observers import GlobalAccess, Observer, RunningLaunch
from tilecamp.tools.trace.rerun import KeptLaunches

MOST_ELEMENTS = 1 << 23
MOST_ACCESSES = 100_000
"""Past either, a trace goes on counting and keeps no accesses."""

Kind = Literal["read", "write", "atomic"]
KINDS: dict[str, Kind] = {"load": "read", "store": "write", "atomic": "atomic"}


@dataclass(frozen=True)
class WarpRequest:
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
    request: WarpRequest | None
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
class TracedLaunch:
    kernel: str
    grid: tuple[int, ...]
    candidate: str
    """The autotuner's configuration, if there is one."""
    tensors: tuple[Tensor, ...]
    races: tuple[Site | None, ...]
    """The lines at which the simulator found a race."""


class TraceLog(Observer):
    def __init__(self, keeps_requests: bool = True) -> None:
        self._keeps_requests = keeps_requests
        self.meter = Meter()
        """For whoever wants counts too, and gives it to the Machine as well."""
        self.launches: list[TracedLaunch] = []
        self.kernels: list[Kernel] = []
        self.accesses: list[Access] = []
        self.clues: list[Clue] = []
        self.stop: Clue | None = None
        """The fault that ended a launch early."""
        self.is_complete = True
        self.machine: Machine | None = None
        """That of the latest launch."""
        self.storages: dict[int, Storage] = {}
        """The memory of each live tensor as its latest launch left it, by the key of its storage."""
        self.kept = KeptLaunches()
        """Of a trace, for the step view to run again."""
        self._elements = 0
        self._kernel, self._grid = "", tuple[int, ...]()

    def begin(self, machine: Machine, candidate: str) -> None:
        self.machine, self._candidate = machine, candidate
        self._tensors: dict[str, tuple[View, Storage]] = {}
        self._requested: set[tuple[object, ...]] = set()

    def end(self, clues: Sequence[Clue]) -> None:
        self._close()
        self.clues += [seen for seen in clues if seen not in self.clues]

    def _close(self) -> None:
        assert self.machine is not None
        if self._tensors:
            tensors = tuple(
                Tensor(name, view, np.flatnonzero(_marks(storage, view) == 0))
                for name, (view, storage) in self._tensors.items()
            )
            races = tuple(seen.site for seen in self.machine.clues if kind_of(seen.key) == "race")
            self.launches.append(TracedLaunch(self._kernel, self._grid, self._candidate, tensors, races))
        self.begin(self.machine, self._candidate)

    def launch_began(self, launch: RunningLaunch) -> None:
        """The last launch is closed only now, so that what PyTorch wrote after it counts as written."""
        self._close()
        self._kernel, self._grid = launch.name, launch.grid

    def batch_began(self, blocks: range) -> None:
        self._blocks = blocks

    def note_tensor(self, access: GlobalAccess) -> None:
        assert self.machine is not None
        view = access.view
        self._tensors.setdefault(access.operation.tensor, (view, self.machine.storages[view.storage]))

    def access(self, access: GlobalAccess) -> None:
        self.note_tensor(access)
        if not self.is_complete:
            return
        offsets, count = access.offsets(), len(self._blocks)
        self._elements += count * offsets.shape[1]
        if self._elements > MOST_ELEMENTS or len(self.accesses) + count > MOST_ACCESSES:
            self.is_complete = False
            self.accesses.clear()
        else:
            self._keep(access, np.broadcast_to(offsets, (count, offsets.shape[1])))

    def _keep(self, access: GlobalAccess, offsets: Array) -> None:
        view, operation, overhang = access.view, access.operation, access.overhang()
        flat = offsets - view.offset
        if view.strides != contiguous_strides(view.shape):
            flat = coordinates(view, flat) @ np.array(contiguous_strides(view.shape))
        live = (offsets != IDLE) & (flat >= 0) & (flat < math.prod(view.shape))
        ends = np.searchsorted(overhang[:, 0], np.arange(len(offsets) + 1))
        requests = self._requests(access, live.any(axis=1)) if self._keeps_requests else {}
        for row, block in enumerate(self._blocks):
            elements = flat[row][live[row]].astype(np.int32)
            padding = overhang[ends[row] : ends[row + 1], 1:]
            if elements.size or padding.size:
                where = (len(self.launches), block, operation.site, operation.tensor, KINDS[operation.name])
                self.accesses.append(Access(*where, elements, padding, requests.get(row)))

    def _requests(self, access: GlobalAccess, active: Array) -> dict[int, WarpRequest]:
        operation, itemsize = access.operation, DTYPES[access.view.dtype].itemsize
        keys = [(block, operation.site, operation.tensor, operation.name) for block in self._blocks]
        rows = [row for row, key in enumerate(keys) if active[row] and key not in self._requested]
        self._requested.update(keys[row] for row in rows)
        addresses, schedule = access.by_thread()
        addresses = np.broadcast_to(addresses, (len(keys), addresses.shape[1]))[rows]
        warps = math.ceil(schedule.shape[1] / WARP)
        schedule = np.pad(schedule, ((0, 0), (0, -schedule.shape[1] % WARP)), constant_values=IDLE)
        return {
            rows[at]: WarpRequest(lanes[:warps].copy(), width)
            for some, requests, width in by_request(addresses, schedule, itemsize)
            for at, lanes in zip(some, requests, strict=True)
        }


def _marks(storage: Storage, view: View) -> Array:
    return window(storage.marks(view.dtype), view)
