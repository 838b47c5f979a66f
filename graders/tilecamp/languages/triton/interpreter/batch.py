"""The blocks that are running in step: their loads and stores, and what is noticed about them.

A pointer is a tensor and a count of elements, never an address, so no access can reach real memory.

A value from unwritten memory, or from an integer division by 0, is only marked. It is reported if it reaches
a store, an address or a branch.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tilecamp.hardware.numerics import is_finite, is_floating
from tilecamp.languages.triton.guard import Checked
from tilecamp.languages.triton.interpreter import following, locks
from tilecamp.languages.triton.interpreter.addresses import AddressCasts
from tilecamp.languages.triton.interpreter.lanes import (
    Fence,
    Lanes,
    Taint,
    Unsupported,
    either,
    per_block,
    signed,
)
from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.dtypes import Array, bits
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.provenance.flow import Flow
from tilecamp.simulator.traffic import GlobalTensor, Traffic
from tilecamp.simulator.turns import Turns

WORK_LIMIT = 4 * 10**9
"""For one replay. A unit is one element of one arithmetic operation."""
OPERATION_WORK = 10_000
"""What an operation costs whatever its size."""
ACCESS_WORK = 8
"""What loading or storing an element costs."""


@dataclass(frozen=True)
class TouchedElements:
    """The elements that one load or store really touches."""

    tensor: GlobalTensor
    shape: tuple[int, ...]
    """The blocks, and then the tile."""
    live: Array | None
    """Which elements of that shape; None if all."""
    offsets: Array
    blocks: Array

    def pick(self, values: Array) -> Array:
        whole = np.broadcast_to(values, self.shape)
        return whole.ravel() if self.live is None else whole[self.live]

    def place(self, values: Array, filler: Array) -> Array:
        if self.live is None:
            return values.reshape(self.shape)
        whole = np.broadcast_to(filler, self.shape).astype(values.dtype, order="C")
        whole[self.live] = values
        return whole


@dataclass(frozen=True)
class Tiling:
    """How much of a tensor the first block's first access took."""

    tensor: GlobalTensor
    padded: tuple[int, ...]
    elements: int
    site: Site | None


@dataclass(frozen=True)
class Fetched:
    """A load that no store has followed yet."""

    pointers: Lanes
    mask: Lanes | None
    other: Lanes | None
    active: Array | None
    result: Lanes

    def serves(self, pointers: Lanes, mask: Lanes | None, other: Lanes | None, active: Array | None) -> bool:
        """The pointers must be one value of the program, so each trip of a loop makes its own load."""
        alike = (
            mine is theirs or (mine and theirs and np.array_equal(mine.data, theirs.data))
            for mine, theirs in ((self.mask, mask), (self.other, other))
        )
        return pointers is self.pointers and active is self.active and all(alike)


class ProgramBatch:
    """The Host of Triton's interpreter, for one launch."""

    def __init__(self, checked: Checked, machine: Machine, grid: tuple[int, ...], site: Site | None) -> None:
        self.grid = grid
        self.traffic = Traffic(machine, grid)
        self.casts = AddressCasts(self.traffic)
        self.arch = machine.arch
        self.blocks: Array = np.zeros(1, np.int64)
        self.active: Array | None = None
        self.line = checked.entry.lineno
        self.work = machine.work
        self.operations = 0
        self.largest_tile = 1
        self.largest_store = 0
        self.report_access: Callable[[str, Lanes, Array | None], None] | None = None
        """Set if the Machine's observers hear of accesses."""
        self.flow: Flow | None = None
        self._checked = checked
        self._machine = machine
        self._launch_site = site
        self._first_nan: Clue | None = None
        self._overflowed = False
        self._loaded: dict[str, Tiling] = {}
        self._stored: dict[str, Tiling] = {}
        self._fetched: dict[GlobalTensor | None, Fetched] = {}
        self._waiting_lines = locks.waiting_lines(checked)
        self._vain_tries = 0
        if self._waiting_lines:
            self.traffic.turns = Turns()

    def begin(self, blocks: range) -> None:
        self.blocks = np.arange(blocks.start, blocks.stop, blocks.step, dtype=np.int64)
        self._vain_tries = 0
        if self.traffic.turns:
            self.traffic.turns.begin(blocks[0])
        self.flow = self._machine.flow_for(blocks)
        self._machine.begin_batch(blocks)

    @property
    def site(self) -> Site | None:
        return self._checked.site(self.line) or self._launch_site

    @property
    def is_students_line(self) -> bool:
        return self.line in self._checked.kernel.sites

    def block_index(self, axis: int) -> Array:
        return np.unravel_index(self.blocks, (*self.grid, 1, 1)[:3], order="F")[axis].astype(np.int32)

    # Work

    def spend(self, elements: int, tile: int = 0) -> None:
        self.operations += 1
        self._machine.overhead += OPERATION_WORK
        self.largest_tile = max(self.largest_tile, tile)
        self._machine.work = self.work = self.work + OPERATION_WORK + elements
        self.foresee(0)

    def begin_loop(self, trips: int) -> None:
        self._machine.trips += trips

    def foresee_operations(self, count: int, line: int) -> None:
        self._machine.foresee_overhead(count * OPERATION_WORK, self._checked.site(line) or self._launch_site)

    def foresee(self, work: int) -> None:
        if self.work + work > WORK_LIMIT:
            raise Stop(clue("nt_work_limit", self.site, limit=f"{WORK_LIMIT:,}"))

    # Undefined and non-finite values

    def undefined(self, where: Array, key: str) -> Taint:
        return Taint(where, clue(key, self.site))

    def use(self, value: Lanes) -> None:
        """A branch on an undefined value leaves nothing to simulate."""
        if self.flow:
            self.flow.steer(value.origin)
        if value.taint is None:
            return
        where = value.taint.where
        if (where if self.active is None else where & per_block(self.active, where.ndim - 1)).any():
            raise Stop(value.taint.reason)

    def watch(self, result: Array, *operands: Array) -> None:
        if (self._overflowed and self._first_nan) or is_finite(result).all():
            return
        fresh_nan, fresh_infinity = np.isnan(result), np.isinf(result)
        for operand in filter(is_floating, operands):
            fresh_nan = fresh_nan & ~np.isnan(operand)
            fresh_infinity = fresh_infinity & is_finite(operand)
        if self.active is not None:
            running = per_block(self.active, result.ndim - 1)
            fresh_nan, fresh_infinity = fresh_nan & running, fresh_infinity & running
        if not self._overflowed and fresh_infinity.any():
            self._overflowed = True
            block = self._block_of(fresh_infinity)
            self._machine.notice(clue("nt_overflow", self.site, dtype=result.dtype.name, block=block))
        if not self._first_nan and fresh_nan.any():
            # Padding often turns into NaN and is then masked away, so this waits for a store.
            self._first_nan = clue("nt_nan", self.site, block=self._block_of(fresh_nan))

    def _block_of(self, where: Array) -> str:
        """Within a reduction the first axis is finer than blocks, but still in their order."""
        return self.traffic.block_name(self.blocks[int(where.argmax()) * len(self.blocks) // where.size])

    # Memory

    def to_pointers(self, addresses: Lanes, dtype: str) -> Lanes:
        return self.casts.to_pointers(addresses, dtype, self.site)

    def to_integers(self, pointers: Lanes) -> Lanes:
        return self.casts.to_integers(pointers)

    def load(self, pointers: Lanes, mask: Lanes | None, other: Lanes | None) -> Lanes:
        """NineToothed loads a parameter at each mention. Triton merges the repeats, so they count once."""
        last = self._fetched.get(pointers.tensor)
        if last is None or not last.serves(pointers, mask, other, self.active):
            last = Fetched(pointers, mask, other, self.active, self._load(pointers, mask, other))
            self._fetched[pointers.tensor] = last
        return last.result

    def _load(self, pointers: Lanes, mask: Lanes | None, other: Lanes | None) -> Lanes:
        access = self._access(pointers, mask, "load")
        values, unwritten = access.tensor.load(access.offsets, access.blocks, self.site)
        values = values.view(np.int8) if values.dtype == bool else signed(values)
        self._note_tiling(self._loaded, access)
        filler = np.zeros((), values.dtype) if other is None else other.data
        if mask is not None and is_floating(values) and not filler.any() and not mask.data.all():
            filler = np.asarray(self._machine.pad_value(self.site))
        taint = None
        if unwritten is not None:
            first = int(unwritten.argmax())
            reason = clue("nt_unwritten_read", self.site, **self._where(access, first))
            taint = Taint(access.place(unwritten, np.asarray(False)), reason)
        if mask is not None and other is not None and other.taint:
            taint = either(taint, Taint(other.taint.where & ~mask.data, other.taint.reason))
        result = Lanes(access.place(values, filler), pointers.shape, None, taint)
        if self.flow:
            following.loaded(self, self.flow, pointers, mask, other, result)
        return result

    def store(self, pointers: Lanes, values: Lanes, mask: Lanes | None) -> None:
        access = self._access(pointers, mask, "store")
        self._note_tiling(self._stored, access)
        if access.offsets.size:
            access.tensor.store(access.offsets, self._outgoing(access, values), access.blocks, self.site)
            if self.flow:
                following.stored(self, self.flow, pointers, access.live, values)
            each_block = access.offsets.size // len(self.blocks)
            if access.live is not None:
                each_block = int(np.count_nonzero(access.live.reshape(len(self.blocks), -1), axis=1).max())
            self.largest_store = max(self.largest_store, each_block)

    def atomic(
        self, operation: str, pointers: Lanes, values: Lanes, mask: Lanes | None, fence: Fence
    ) -> Lanes:
        """The old values depend on the order of blocks, so a kernel that uses them is not graded."""
        access = self._access(pointers, mask, "atomic")
        if access.offsets.size:
            self._require_written(access)
            finish = self.flow and following.updating(
                self, self.flow, pointers, access.live, values, operation
            )
            access.tensor.atomic(
                access.offsets, self._outgoing(access, values), access.blocks, self.site, operation
            )
            if finish:
                finish()
            self._synchronise(access, Fence(acquires=False, releases=fence.releases))
        return self._unknown_like(values)

    def exchange(
        self, pointers: Lanes, values: Lanes, mask: Lanes | None, expected: Lanes | None, fence: Fence
    ) -> Lanes:
        """The old values are known in a loop that waits for them. See locks.py."""
        if self.traffic.turns is None:
            raise Unsupported("atomic_cas or atomic_xchg without a loop that waits for it")
        access = self._access(pointers, mask, "atomic")
        if len(np.unique(access.offsets)) < access.offsets.size:
            raise Unsupported("several exchanges of one element at once")
        is_waiting = self.line in self._waiting_lines
        if is_waiting or expected is not None:
            self._require_written(access)
        old, new = access.tensor.elements[access.offsets], self._outgoing(access, values)
        if expected is not None:
            new = np.where(bits(old) == bits(self._outgoing(access, expected)), new, old)
        self._synchronise(access, Fence(acquires=fence.acquires and is_waiting, releases=False))
        access.tensor.atomic(access.offsets, new, access.blocks, self.site, "exchange")
        self._synchronise(access, Fence(acquires=False, releases=fence.releases))
        if not is_waiting:
            return self._unknown_like(values)
        self._vain_tries = self._vain_tries + 1 if np.array_equal(bits(old), bits(new)) else 0
        if self._vain_tries > locks.PATIENCE:
            raise Stop(clue("tr_waits_for_ever", self.site, block=self.traffic.block_name(self.blocks[0])))
        return Lanes(access.place(signed(old), np.zeros((), np.int8)), values.shape)

    def _synchronise(self, access: TouchedElements, fence: Fence) -> None:
        """A lock is one element. An atomic on a whole tile puts no blocks in order."""
        if self.traffic.turns and access.offsets.size == 1:
            place = access.tensor.view.storage, int(access.offsets[0])
            if fence.acquires:
                self.traffic.turns.acquire(place)
            if fence.releases:
                self.traffic.turns.release(place)

    def _require_written(self, access: TouchedElements) -> None:
        unwritten = access.tensor.marks[access.offsets] == 0
        if unwritten.any():
            where = self._where(access, int(unwritten.argmax()))
            self._machine.notice(clue("nt_unwritten_read", self.site, **where))

    def _unknown_like(self, values: Lanes) -> Lanes:
        unknown = clue("nt_unsupported", self.site, what="the value that an atomic returns")
        return Lanes(
            np.zeros_like(values.data), values.shape, None, Taint(np.ones(values.data.shape, bool), unknown)
        )

    def _outgoing(self, access: TouchedElements, values: Lanes) -> Array:
        if values.taint and access.pick(values.taint.where).any():
            self._report(values.taint)
        picked = access.pick(values.data)
        if self._first_nan and is_floating(picked) and np.isnan(picked).any():
            self._machine.notice(self._first_nan)
        dtype = access.tensor.elements.dtype
        return picked != 0 if dtype.kind == "b" else np.ascontiguousarray(picked).view(dtype)

    def _report(self, taint: Taint) -> None:
        if taint.reason.key == "nt_unsupported":
            raise Stop(taint.reason)
        self._machine.notice(taint.reason)

    def _access(self, pointers: Lanes, mask: Lanes | None, how: str) -> TouchedElements:
        if pointers.tensor is None:
            raise Unsupported("a pointer that does not come from a tensor")
        if how != "load":
            self._fetched.clear()
        rank = len(pointers.shape)
        shape = (len(self.blocks), *pointers.shape)
        elements = int(np.prod(shape))
        self.spend(ACCESS_WORK * elements)
        live = None if self.active is None else per_block(self.active, rank)
        if mask is not None:
            self.use(mask)
            live = mask.data if live is None else live & mask.data
        live = None if live is None or live.all() else np.broadcast_to(live, shape)
        offsets, blocks = (
            np.broadcast_to(each, shape) for each in (pointers.data, per_block(self.blocks, rank))
        )
        if live is None:
            access = TouchedElements(pointers.tensor, shape, None, offsets.ravel(), blocks.ravel())
        else:
            access = TouchedElements(pointers.tensor, shape, live, offsets[live], blocks[live])
        if pointers.taint and access.pick(pointers.taint.where).any():
            raise Stop(pointers.taint.reason)
        size = access.tensor.elements.size
        if access.offsets.size and (access.offsets.min() < 0 or access.offsets.max() >= size):
            first = int(((access.offsets < 0) | (access.offsets >= size)).argmax())
            extent = list(access.tensor.view.shape)
            key = "nt_read_out_of_range" if how == "load" else "nt_write_out_of_range"
            raise Stop(clue(key, self.site, shape=extent, **self._where(access, first)))
        if self.report_access:
            self.report_access(how, pointers, live)
        return access

    def _where(self, access: TouchedElements, index: int) -> dict[str, str]:
        return {
            "element": access.tensor.element(access.offsets[index]),
            "block": self.traffic.block_name(access.blocks[index]),
        }

    # Tilings

    def _note_tiling(self, seen: dict[str, Tiling], access: TouchedElements) -> None:
        if self.blocks[0] == 0:
            seen.setdefault(
                access.tensor.name, Tiling(access.tensor, access.shape[1:], access.offsets.size, self.site)
            )

    def tiles_differ(self) -> Clue | None:
        """Tiles of 1000 are padded to 1024, so Triton lets them meet tiles of 1024, out of step."""
        for loaded, stored in itertools.product(self._loaded.values(), self._stored.values()):
            alike = loaded.padded == stored.padded and loaded.tensor.view.shape == stored.tensor.view.shape
            if alike and loaded.elements != stored.elements:
                sizes = {"size": str(loaded.elements), "other_size": str(stored.elements)}
                names = {"name": loaded.tensor.name, "other": stored.tensor.name}
                return clue("nt_tiles_differ", stored.site, **sizes, **names)
        return None
