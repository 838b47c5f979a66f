"""The state of the blocks that run side by side, and the sets of their threads that run an instruction."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from tilecamp.records.clues import Site
from tilecamp.records.dtypes import POISON, Array
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.ptx.loading import LoadedLaunch
from tilecamp.simulator.ptx.syntax import Register

WARP = 32
WAIT, EXIT = -1, -2
"""Where threads may be sent, besides to a position: to try the same instruction later, or to their end."""

State = TypeVar("State")
Moves = list[tuple[int, "Threads"]] | None
"""The threads that do not go on to the next instruction, and where they go."""
Step = Callable[["Threads"], Moves]
"""A decoded instruction. It is given the threads that have reached it and whose guard is true."""


class Listener(Protocol):
    """Hears of the work that is done. `size` is the bytes that each thread, or each row, has."""

    def ran(self, threads: "Threads", moves: Moves) -> None:
        """After each instruction."""

    def shared(self, threads: "Threads", offsets: Array, size: int, writes: bool) -> None: ...

    def reached(self, threads: "Threads", storage: Storage, offsets: Array, size: int, writes: bool) -> None:
        """An access to global memory."""

    def transferred(
        self, thread: "Threads", storage: Storage, starts: Array, size: int, writes: bool
    ) -> None:
        """Rows of global memory that TMA moves."""

    def filled(self, chunks: Array) -> None:
        """The offsets, within a block's shared memory, of the chunks that a TMA load fills."""


class _Registers(dict[Register, Array]):
    """One element for each thread. A register holds poison until it is written."""

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def __missing__(self, register: Register) -> Array:
        byte = 1 if register.dtype.kind == "b" else POISON
        self[register] = np.full(self._threads * register.dtype.itemsize, byte, np.uint8).view(register.dtype)
        return self[register]


class BlockBatch:
    """Whole clusters, one after another, with the blocks of each in the order of their ranks.

    Thread `t` of the block at position `b` has the id `b * width + t`.
    """

    def __init__(self, loaded: LoadedLaunch, blocks: Sequence[int], listener: Listener | None = None) -> None:
        self.listener = listener
        self.loaded, self.launch, self.machine = loaded, loaded.launch, loaded.machine
        self.blocks = np.array(blocks, np.int64)
        """The number in the grid of each block."""
        self.cluster_size = math.prod(self.launch.cluster)
        self.width = -(-math.prod(self.launch.block) // WARP) * WARP
        """The threads of a block, rounded up to whole warps."""
        self.size = len(blocks) * self.width
        self.alive = np.arange(self.size) % self.width < math.prod(self.launch.block)
        """Which threads exist and have not ended."""
        self.living = int(self.alive.sum())
        self.registers = _Registers(self.size)
        self.shared = np.full(len(blocks) * loaded.shared_bytes, POISON, np.uint8)
        self.local_bytes = -(-loaded.listing.sizes["local"] // 32) * 32
        self.local = np.full(self.size * self.local_bytes, POISON, np.uint8)
        self.position = 0
        """The instruction that is running."""
        self.polled = False
        """Set by an instruction that a loop could use to wait for another thread, such as a volatile load."""
        self.shared_watchers: list[Callable[[Threads, Array, int, bool], None]] = []
        """Each is told, before an access: the threads, offsets into `shared`, the size, and if it writes."""
        if listener:
            self.shared_watchers.append(listener.shared)
        self.before_step: Callable[[Threads], None] | None = None
        """While it is set, it is given the threads that are about to run each instruction."""
        self._states: dict[Callable[..., Any], Any] = {}

    def state(self, make: Callable[["BlockBatch"], State]) -> State:
        """The state that a family of instructions keeps. `make(batch)` creates it when it is first needed."""
        if make not in self._states:
            self._states[make] = make(self)
        state: State = self._states[make]
        return state

    @property
    def site(self) -> Site | None:
        """The student's line for the instruction that is running."""
        return self.site_at(self.position)

    def site_at(self, position: int) -> Site | None:
        return self.loaded.site(self.loaded.listing.statements[position])

    def changed(self) -> None:
        """Say that something has changed which a waiting thread could see."""
        self.loaded.changes += 1

    def spend(self, work: int) -> None:
        """Count work beyond that of an ordinary instruction. One unit is one thread's addition."""
        self.machine.work += work


class Threads:
    """Some threads of a batch, in the order of their ids. Every operand has one element for each."""

    def __init__(self, batch: BlockBatch, ids: Array) -> None:
        self.batch, self.ids, self.count = batch, ids, len(ids)
        self.registers = batch.registers
        is_run = self.count and ids[-1] - ids[0] == self.count - 1
        self.index: slice | Array = slice(int(ids[0]), int(ids[-1]) + 1) if is_run else ids
        """Picks these threads from an array that has one element for each thread of the batch."""

    @cached_property
    def block(self) -> Array:
        """The position in the batch of each one's block."""
        return self.ids // self.batch.width

    @cached_property
    def lane(self) -> Array:
        return self.ids & (WARP - 1)

    @cached_property
    def warp(self) -> Array:
        """Numbered through the batch."""
        return self.ids // WARP

    @cached_property
    def are_whole_warps(self) -> bool:
        return not self.count % WARP and np.array_equal(self.warp[::WARP], self.warp[WARP - 1 :: WARP])

    @cached_property
    def shared_start(self) -> Array:
        """Where each one's block begins in `batch.shared`."""
        return self.block * self.batch.loaded.shared_bytes

    def where(self, chosen: Array) -> "Threads":
        everyone = np.count_nonzero(chosen) == self.count
        return self if everyone else Threads(self.batch, self.ids[chosen])

    def joined(self, other: "Threads") -> "Threads":
        return Threads(self.batch, np.sort(np.concatenate((self.ids, other.ids)), kind="stable"))

    def without(self, other: "Threads") -> "Threads":
        return self.where(~other.mask()[self.index])

    def mask(self) -> Array:
        """For each thread of the batch, whether it is one of these."""
        mask = np.zeros(self.batch.size, bool)
        mask[self.index] = True
        return mask

    def wait(self, chosen: Array) -> Moves:
        """What a Step returns so that the chosen threads run it again later, while the others go on."""
        return [(WAIT, self.where(chosen))] if np.count_nonzero(chosen) else None

    def who(self, at: int = 0) -> dict[str, Any]:
        """One of these threads, as a finding names it."""
        block, thread = divmod(int(self.ids[at]), self.batch.width)
        return {"block": int(self.batch.blocks[block]), "thread": thread}


def together(step: Step, size: int = WARP) -> Step:
    """Make an instruction collective: it waits for all `size` threads of a warp or a warpgroup.

    `step` is given whole groups, so that its operands can be reshaped to `(-1, size)`. Threads that have
    ended are not waited for, and are among those given.
    """

    def when_all_are_here(threads: Threads) -> Moves:
        batch, ids = threads.batch, threads.ids
        if threads.count % size == 0 and batch.width % size == 0:
            first = ids[::size]
            if not np.count_nonzero(first % size | (ids[size - 1 :: size] - first != size - 1)):
                return step(threads)
        grid = (len(batch.blocks), batch.width)
        starts = np.arange(0, batch.width, size)
        here = threads.mask().reshape(grid)
        missing = np.logical_or.reduceat(batch.alive.reshape(grid) & ~here, starts, axis=1)
        complete = np.logical_or.reduceat(here, starts, axis=1) & ~missing
        complete &= starts + size <= batch.width
        goes = complete.repeat(size, axis=1)[:, : batch.width].ravel()
        moves = step(Threads(batch, np.flatnonzero(goes))) if complete.any() else None
        waits = ~goes[threads.index]
        for _, held in moves or ():
            waits |= held.mask()[threads.index]
        return threads.wait(waits)

    return when_all_are_here
