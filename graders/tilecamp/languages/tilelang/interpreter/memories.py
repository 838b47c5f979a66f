"""Where a buffer's elements live: on the chip, or in a tensor in global memory."""

import math

import numpy as np

from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.budget import require_room
from tilecamp.languages.tilelang.interpreter.fragments import is_spread, reached
from tilecamp.languages.tilelang.interpreter.nan_origins import note_stored_nan
from tilecamp.languages.tilelang.interpreter.races import (
    EVERY_THREAD,
    AccessKind,
    LoggedMemory,
    RaceAccess,
    agent_names,
)
from tilecamp.languages.tilelang.interpreter.values import (
    THREAD_AXIS,
    Mask,
    Value,
    gather,
    joint_shape,
    merge,
    restrict,
    scatter,
)
from tilecamp.languages.tilelang.syntax import Buffer, Memory
from tilecamp.records.dtypes import DTYPES, POISON, Array, bits
from tilecamp.records.program import View
from tilecamp.simulator.traffic import GlobalTensor, apply_in_order, as_run

UNWRITTEN = -1
"""The taint of an element that nothing has written. A read replaces it with a code of its own."""


def _check_collisions(
    batch: BlockBatch, buffer: Buffer, offsets: Array, mask: Mask, shape: tuple[int, ...], lost: Array
) -> None:
    """`lost` marks the lanes of one store whose values were overwritten by another of its lanes."""
    if not lost.any():
        return
    agents = batch.threads if batch.iterations is None else batch.iterations
    agents = agents if batch.by_thread and shape[THREAD_AXIS] > 1 else agents[:, :1]
    agents = agents[tuple(slice(length) for length in shape)]
    blocks, places, agents = (gather(each, shape, mask) for each in (batch.blocks, offsets, agents))
    for loser in np.flatnonzero(lost)[[0, -1]]:
        rivals = np.flatnonzero((blocks == blocks[loser]) & (places == places[loser]))
        if rivals[-1] != loser:
            one, other = agent_names(int(agents[loser]), int(agents[rivals[-1]]))
            key = "race_threads" if batch.iterations is None else "race_iterations"
            lane = (int(batch.blocks.ravel().searchsorted(blocks[loser])),) + (0,) * (len(shape) - 1)
            element = batch.run.geometries[buffer].element(places[loser])
            batch.machine.notice(batch.clue(key, lane, element=element, one=one, other=other))
            return


class OnChip:
    """Shared memory, a fragment or a thread's own buffer, as an array of (block, copy, element).

    There is one copy a block until threads write different things to memory of which each has its own.
    """

    def __init__(self, batch: BlockBatch, memory: Memory) -> None:
        self.batch = batch
        self.memory = memory
        first = memory.buffers[0]
        geometry = batch.run.geometries[first]
        size = 1 + sum((n - 1) * step for n, step in zip(geometry.shape, geometry.strides, strict=True))
        nbytes = max(size, 1) * DTYPES[first.dtype].itemsize
        is_var = memory.scope == "var"
        self.bytes = np.full((batch.blocks.size, 1, nbytes), 0 if is_var else POISON, np.uint8)
        self._grain = min(DTYPES[buffer.dtype].itemsize for buffer in memory.buffers)
        self._taint_shape = (batch.blocks.size, 1, nbytes // self._grain)
        self._untouched = not is_var
        self._taint: Array | None = None
        self._stored = 0
        self._place = LoggedMemory(memory.scope, memory)

    @property
    def copies(self) -> int:
        return int(self.bytes.shape[1])

    def load(self, buffer: Buffer, offsets: Array, mask: Mask) -> Value:
        if is_spread(self.batch, self.memory):
            offsets, mask = reached(self.batch, buffer, offsets, mask, storing=False)
        self._record(AccessKind.READ, buffer, offsets, mask, None, self.batch.agents(offsets, mask))
        return self._peek(buffer, offsets, mask)

    def store(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask) -> None:
        batch = self.batch
        spread = is_spread(batch, self.memory)
        if spread:
            offsets, mask = reached(batch, buffer, offsets, mask, storing=True)
        data, taint = value.data, restrict(merge(value.taint, batch.doubt), mask)
        shape = joint_shape(batch.blocks, offsets, data, taint, mask)
        if shape[THREAD_AXIS] > 1 and self.copies == 1 and self._is_private() and not spread:
            self._give_each_thread_a_copy()
        if self.copies > 1:
            shape = (shape[0], self.copies, *shape[2:])
        elements = self.bytes.view(DTYPES[buffer.dtype])
        if self._is_watched():
            changed = bits(self._take(elements, offsets)) != bits(data)
            self._record(AccessKind.WRITE, buffer, offsets, mask, changed, batch.agents(offsets, mask, data))
        lost = self._put(elements, offsets, data, mask, shape)
        if lost is not None:
            if taint is not None:
                lost &= gather(taint, shape, mask) == 0
            _check_collisions(batch, buffer, offsets, mask, shape, lost)
        self._store_taint(buffer, offsets, taint, mask, shape, whole=lost is None and mask is None)

    def atomic(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask, operation: str) -> Value:
        batch, shape = self.batch, self.batch.shape
        before = self._peek(buffer, offsets, mask)
        self._record(AccessKind.ATOMIC, buffer, offsets, mask, None, batch.agents(batch.threads))
        elements = self.bytes.view(DTYPES[buffer.dtype])
        places = gather(self._places(elements, offsets), shape, mask)
        items = gather(value.data, shape, mask)
        if self.memory.scope == "reducer" and operation == "add" and items.dtype.kind == "f":
            # Threads keep partial sums, so a reducer loses far less than one running total would.
            elements += np.bincount(places, items, elements.size).reshape(elements.shape)
            old = np.zeros_like(items)
        else:
            old = apply_in_order(elements.reshape(-1), places, items, operation)
        taint = restrict(merge(before.taint, value.taint, batch.doubt), mask)
        if taint is not None:
            self._store_taint(buffer, offsets, taint, taint != 0, shape, whole=False)
        return Value(scatter(old, shape, mask), taint)

    def _is_private(self) -> bool:
        """A fragment that is used outside T.Parallel is one of which each thread has a copy."""
        scope = self.memory.scope
        return scope in ("local", "var") or (scope == "fragment" and self.batch.iterations is None)

    def _is_watched(self) -> bool:
        return self.memory.scope == "shared" or (self.copies == 1 and not self._is_private())

    def _give_each_thread_a_copy(self) -> None:
        threads = self.batch.threads.size
        require_room(self.batch, math.prod(self._taint_shape) * threads)
        self.bytes = self.bytes.repeat(threads, axis=1)
        self._taint_shape = (self._taint_shape[0], threads, self._taint_shape[2])
        if self._taint is not None:
            self._taint = self._taint.repeat(threads, axis=1)

    def _record(
        self, kind: AccessKind, buffer: Buffer, offsets: Array, mask: Mask, changed: Mask, agents: Array
    ) -> None:
        if self._is_watched():
            batch = self.batch
            ratio = DTYPES[buffer.dtype].itemsize // self._grain
            geometry = batch.run.geometries[buffer]
            for part in range(ratio):
                places = offsets if ratio == 1 else offsets * ratio + part
                access = RaceAccess(
                    kind, places, agents, mask, changed, batch.site, lambda n: geometry.element(n // ratio)
                )
                batch.races.record(self._place, access, batch.iterations is not None)

    def _peek(self, buffer: Buffer, offsets: Array, mask: Mask) -> Value:
        data = self._take(self.bytes.view(DTYPES[buffer.dtype]), offsets)
        taints = self._taints()
        if taints is None:
            return Value(data)
        ratio = DTYPES[buffer.dtype].itemsize // self._grain
        parts = [restrict(self._take(taints, offsets * ratio + part), mask) for part in range(ratio)]
        geometry = self.batch.run.geometries[buffer]
        coded = [
            np.where(part == UNWRITTEN, self.batch.taint_codes(geometry, offsets), part)
            for part in parts
            if part is not None
        ]
        return Value(data, merge(*coded))

    def _taints(self) -> Array | None:
        if self._untouched:
            self._untouched, self._taint = False, np.full(self._taint_shape, UNWRITTEN, np.int64)
        return self._taint

    def _store_taint(
        self, buffer: Buffer, offsets: Array, taint: Mask, mask: Mask, shape: tuple[int, ...], whole: bool
    ) -> None:
        """`whole` says that every lane wrote, each to an element of its own."""
        ratio = DTYPES[buffer.dtype].itemsize // self._grain
        if taint is None and whole and offsets.size * ratio == self._taint_shape[2]:
            self._untouched, self._taint = False, None
            return
        taints = self._taints()
        if taints is None:
            if taint is None:
                return
            taints = self._taint = np.zeros(self._taint_shape, np.int64)
        codes = np.zeros_like(EVERY_THREAD, np.int64) if taint is None else taint
        for part in range(ratio):
            self._put(taints, offsets * ratio + part, codes, mask, shape)
        self._stored += math.prod(shape) * ratio
        if self._stored >= taints.size:
            self._stored = 0
            self._taint = taints if taints.any() else None

    def _is_regular(self, offsets: Array) -> bool:
        """Whether every block and every copy uses the same offsets."""
        return offsets.shape[0] == 1 and (self.copies == 1 or offsets.shape[THREAD_AXIS] == 1)

    def _places(self, array: Array, offsets: Array) -> Array:
        rows = (
            np.arange(self.batch.blocks.size, dtype=np.int64).reshape(self.batch.blocks.shape) * self.copies
        )
        return (rows + self.batch.threads if self.copies > 1 else rows) * array.shape[2] + offsets

    def _take(self, array: Array, offsets: Array) -> Array:
        if self.copies > 1 and not self.batch.by_thread:
            self.batch.refuse(f"{self.memory.name}, which differs between threads, in a tile operation")
        if not self._is_regular(offsets):
            return array.take(self._places(array, offsets))
        where = as_run(offsets.ravel())
        taken = array[:, :, where].copy() if isinstance(where, slice) else array.take(where, axis=2)
        return taken.reshape(array.shape[0], max(self.copies, offsets.shape[1]), *offsets.shape[2:])

    def _put(self, array: Array, offsets: Array, data: Array, mask: Mask, shape: tuple[int, ...]) -> Mask:
        """Return None if no two lanes can meet, and otherwise the lanes whose values did not stay."""
        if self._is_regular(offsets) and math.prod(shape) == offsets.size * array.shape[0] * self.copies:
            flat = offsets.ravel()
            where = as_run(flat)
            if isinstance(where, slice) or np.bincount(flat).max() == 1:
                if mask is not None:
                    data = np.where(mask, data, self._take(array, offsets))
                full = data if data.shape == shape else np.broadcast_to(data, shape)
                array[:, :, where] = full.reshape(*array.shape[:2], -1)
                return None
        places, items = gather(self._places(array, offsets), shape, mask), gather(data, shape, mask)
        array.reshape(-1)[places] = items
        return bits(array.take(places)) != bits(items)


class InGlobal:
    """A tensor argument. `watched` says whether the launch writes to its storage."""

    copies = 1

    def __init__(self, batch: BlockBatch, memory: Memory, view: View, watched: bool) -> None:
        self.batch = batch
        self.memory = memory
        self.view = view
        self.watched = watched
        self._tensors: dict[Buffer, GlobalTensor] = {}

    def load(self, buffer: Buffer, offsets: Array, mask: Mask) -> Value:
        batch, tensor = self.batch, self._tensor(buffer)
        places = offsets + tensor.view.offset if tensor.view.offset else offsets
        shape = joint_shape(batch.blocks, offsets, mask)
        if tensor.storage.is_input:
            lanes = math.prod(shape)
            taking_part = lanes if mask is None else np.count_nonzero(mask) * (lanes // mask.size)
            batch.machine.bytes_moved += int(taking_part) * tensor.elements.itemsize
            return Value(tensor.elements[as_run(places.ravel())].reshape(places.shape))
        self._record(AccessKind.READ, tensor, places, mask, None, batch.agents(offsets, mask))
        data, unwritten = tensor.load(
            gather(places, shape, mask), gather(batch.blocks, shape, mask), batch.site
        )
        return self._value(buffer, offsets, mask, shape, data, unwritten)

    def store(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask) -> None:
        batch, tensor = self.batch, self._tensor(buffer)
        batch.require_written(merge(value.taint, batch.doubt), mask)
        note_stored_nan(batch, value.data, mask)
        places = offsets + tensor.view.offset if tensor.view.offset else offsets
        shape = joint_shape(batch.blocks, offsets, value.data, mask)
        flat, items = gather(places, shape, mask), gather(value.data, shape, mask)
        changed, lost = tensor.write(flat, items, gather(batch.blocks, shape, mask), batch.site)
        if lost is not None:
            _check_collisions(batch, buffer, offsets, mask, shape, lost)
        agents = batch.agents(offsets, mask, value.data)
        self._record(AccessKind.WRITE, tensor, places, mask, scatter(changed, shape, mask), agents)

    def atomic(self, buffer: Buffer, offsets: Array, value: Value, mask: Mask, operation: str) -> Value:
        batch, tensor, shape = self.batch, self._tensor(buffer), self.batch.shape
        batch.require_written(merge(value.taint, batch.doubt), mask)
        note_stored_nan(batch, value.data, mask)
        places = offsets + tensor.view.offset
        flat = gather(places, shape, mask)
        unwritten = tensor.marks[flat] != -1
        if unwritten.any():
            batch.require_written(self._value(buffer, offsets, mask, shape, flat, unwritten).taint, mask)
        self._record(AccessKind.ATOMIC, tensor, places, mask, None, batch.agents(batch.threads))
        blocks = gather(batch.blocks, shape, mask)
        old = tensor.atomic(flat, gather(value.data, shape, mask), blocks, batch.site, operation)
        return Value(scatter(old, shape, mask))

    def _value(
        self, buffer: Buffer, offsets: Array, mask: Mask, shape: tuple[int, ...], data: Array, unwritten: Mask
    ) -> Value:
        if unwritten is None:
            return Value(scatter(data, shape, mask))
        codes = self.batch.taint_codes(self.batch.run.geometries[buffer], offsets)
        return Value(scatter(data, shape, mask), np.where(scatter(unwritten, shape, mask), codes, 0))

    def _tensor(self, buffer: Buffer) -> GlobalTensor:
        if buffer not in self._tensors:
            geometry = self.batch.run.geometries[buffer]
            start_byte = self.view.offset * DTYPES[self.view.dtype].itemsize
            start, misaligned = divmod(start_byte, DTYPES[buffer.dtype].itemsize)
            view = View(self.view.storage, buffer.dtype, geometry.shape, geometry.strides, start)
            if misaligned or view.end_byte > self.batch.machine.storages[view.storage].nbytes:
                self.batch.refuse(f"the view {buffer.name}, which does not fit its tensor")
            self._tensors[buffer] = self.batch.traffic.tensor(buffer.name, view, read_only=not self.watched)
        return self._tensors[buffer]

    def _record(
        self, kind: AccessKind, tensor: GlobalTensor, places: Array, mask: Mask, changed: Mask, agents: Array
    ) -> None:
        if self.watched and not tensor.storage.is_input:
            access = RaceAccess(kind, places, agents, mask, changed, self.batch.site, tensor.element)
            place = LoggedMemory("global", (tensor.view.storage, tensor.elements.itemsize))
            self.batch.races.record(place, access, self.batch.iterations is not None)
