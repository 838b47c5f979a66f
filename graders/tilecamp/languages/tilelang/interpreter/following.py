"""Tells a Flow of the loads, stores and variables of a batch whose blocks are followed."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.expressions import Address
from tilecamp.languages.tilelang.interpreter.fragments import is_spread, reached
from tilecamp.languages.tilelang.interpreter.lanes import iteration_numbers
from tilecamp.languages.tilelang.interpreter.memories import OnChip
from tilecamp.languages.tilelang.interpreter.values import (
    BLOCK_AXIS,
    FIRST_TILE_AXIS,
    THREAD_AXIS,
    Value,
    along,
    both,
    joint_shape,
    merge,
)
from tilecamp.languages.tilelang.layouts import Layouts, UnknownLayout
from tilecamp.languages.tilelang.syntax import Buffer, Constant, Memory, Parallel, Statement, Variable
from tilecamp.records.chain import UNWRITTEN
from tilecamp.records.dtypes import DTYPES, Array, is_float
from tilecamp.records.program import View
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.provenance.flow import DATA, Flow
from tilecamp.simulator.provenance.nodes import ID, Place, Reach
from tilecamp.simulator.traffic import COMBINE


def _holders(layouts: Layouts, memory: Memory, size: int) -> Array | None:
    with suppress(UnknownLayout):
        found = layouts.of_fragment(memory) if memory.scope == "fragment" else None
        return found.threads if found and len(found.threads) == size else None
    return None


class TileFollower:
    def __init__(self, batch: BlockBatch, flow: Flow) -> None:
        self.flow = flow
        self._batch = batch
        self._loop: Parallel | None = None
        self._places: dict[Buffer, Place] = {}
        self._tables: dict[Memory, Array] = {}
        """The ids that the memories on the chip hold, by (block, copy, element)."""

    def statement(self, statement: Statement) -> None:
        self.flow.step += 1
        if self._batch.iterations is None:
            self._loop = statement if isinstance(statement, Parallel) else None

    def named(self, variable: Variable, value: Value) -> Value:
        """An index is recorded too, to be shown. It gets no origin, so its uses cost nothing."""
        batch = self._batch
        if variable.dtype not in DTYPES:
            return value
        axes = [along(FIRST_TILE_AXIS + at, np.arange(size)) for at, size in enumerate(batch.extents)]
        offsets, shape = iteration_numbers(axes), batch.extents
        if joint_shape(value.data, batch.mask)[THREAD_AXIS] > 1:
            offsets, shape = offsets + batch.threads * math.prod(shape), (batch.threads.size, *shape)
        place = Place(variable.name, "value", shape, variable.dtype)
        reach = Reach(place, batch.blocks, offsets, batch.mask, threads=self._threads(None, offsets, value))
        origin = self.flow.stored(batch.site, reach, value.data, value.traced)
        return (
            value if value.origin is None and not is_float(variable.dtype) else value._replace(origin=origin)
        )

    def noted(self, name: str, data: Array, is_trip: bool = False) -> None:
        """A condition, or the counter of a loop, each of whose trips is a step."""
        if self.flow.notes_control:
            self.flow.step += is_trip
            self.named(Variable(name, data.dtype.name), Value(data))

    def loaded(self, address: Address, value: Value) -> Value:
        batch, memory = self._batch, address.buffer.memory
        reach, indices = self._reach(address, value, loading=True), merge(*address.origins)
        if memory.scope == "global":
            origin = self.flow.loaded_from(batch.site, reach, value.data, self._storage(memory), indices)
        else:
            table, places = self._table(address.buffer, reach.offsets)
            blank = 0 if memory.scope == "var" else DATA | UNWRITTEN
            origin = self.flow.loaded(batch.site, reach, value.data, table[places], blank, indices)
        return value._replace(origin=origin)

    def stored(self, address: Address, given: Value, kept: Value) -> None:
        """Call this after the store, which may have given each thread a copy."""
        reach = self._reach(address, kept)
        into = self._table(address.buffer, reach.offsets)
        self.flow.stored(self._batch.site, reach, kept.data, given.traced, into, merge(*address.origins))

    def updating(self, address: Address, value: Value, combine: str) -> Callable[[], None]:
        """Call this before an atomic, and what it gives after it."""
        batch, buffer = self._batch, address.buffer
        before = self.loaded(address, Value(self._held(buffer, address.offsets)))

        def finish() -> None:
            offsets = np.broadcast_to(address.offsets, batch.shape) + self._start(buffer)
            threads = self._threads(None, offsets, value)
            reach = Reach(self._place(buffer), batch.blocks, offsets, address.mask, threads=threads)
            into, after = self._table(buffer, offsets), self._held(buffer, address.offsets)
            self.flow.updated(
                batch.site, reach, value.traced, COMBINE.get(combine), into, before.traced, after
            )

        return finish

    def _reach(self, address: Address, value: Value, loading: bool = False) -> Reach:
        batch, buffer, offsets, mask = self._batch, address.buffer, address.offsets, address.mask
        if is_spread(batch, buffer.memory) and (mask is None or mask.any()):
            offsets, mask = reached(batch, buffer, offsets, mask, storing=False)
        padded = None
        if loading and address.inside is not None:
            mask, padded = address.asking, both(address.asking, ~address.inside)
        threads = self._threads(buffer.memory, offsets, value)
        return Reach(self._place(buffer), batch.blocks, offsets + self._start(buffer), mask, padded, threads)

    def _storage(self, memory: Memory) -> Storage:
        return self._batch.machine.storages[self._batch.run.views[memory].storage]

    def _start(self, buffer: Buffer) -> int:
        if buffer.memory.scope != "global":
            return 0
        whole = self._batch.run.views[buffer.memory]
        return whole.offset * DTYPES[whole.dtype].itemsize // DTYPES[buffer.dtype].itemsize

    def _place(self, buffer: Buffer) -> Place:
        if buffer not in self._places:
            run, memory = self._batch.run, buffer.memory
            geometry, view = run.geometries[buffer], None
            if memory.scope == "global" or buffer.strides:
                storage = run.views[memory].storage if memory in run.views else 0
                view = View(storage, buffer.dtype, geometry.shape, geometry.strides, self._start(buffer))
            holders = partial(_holders, run.layouts, memory, math.prod(geometry.shape))
            place = Place(buffer.name, memory.scope, geometry.shape, buffer.dtype, view, holders)
            self._places[buffer] = place
        return self._places[buffer]

    def _on_chip(self, memory: Memory) -> OnChip:
        bank = self._batch.banks[memory]
        assert isinstance(bank, OnChip)
        return bank

    def _held(self, buffer: Buffer, offsets: Array) -> Array:
        if buffer.memory.scope == "global":
            return self._storage(buffer.memory).elements(buffer.dtype)[offsets + self._start(buffer)]
        elements = self._on_chip(buffer.memory).bytes.view(DTYPES[buffer.dtype])
        return elements.take(self._in_rows(elements, offsets))

    def _in_rows(self, array: Array, offsets: Array) -> Array:
        blocks, copies, size = array.shape
        rows = along(BLOCK_AXIS, np.arange(blocks)) * copies
        return np.asarray((rows + self._batch.threads if copies > 1 else rows) * size + offsets)

    def _table(self, buffer: Buffer, offsets: Array) -> tuple[Array, Array]:
        """A memory's flat table of ids, and the places of these offsets in it."""
        memory = buffer.memory
        if memory.scope == "global":
            return self.flow.origins_in(self._storage(memory), buffer.dtype, offsets)
        blocks, copies, nbytes = self._on_chip(memory).bytes.shape
        grain, itemsize = DTYPES[memory.buffers[0].dtype].itemsize, DTYPES[buffer.dtype].itemsize
        if memory not in self._tables:
            self._tables[memory] = np.zeros((blocks, copies, nbytes // grain), ID)
        elif self._tables[memory].shape[1] < copies:
            self._tables[memory] = self._tables[memory].repeat(copies, axis=1)
        if grain != itemsize:
            self.flow.is_exact, offsets = False, offsets * itemsize // grain
        return self._tables[memory].reshape(-1), self._in_rows(self._tables[memory], offsets)

    def _threads(self, memory: Memory | None, offsets: Array, value: Value) -> Callable[[], Array | None]:
        """The lane's own thread, or else the one that the compiler gives the element or the iteration."""
        batch, loop = self._batch, self._loop
        layouts, iterations, threads = batch.run.layouts, batch.iterations, batch.threads
        if batch.by_thread:
            differ = joint_shape(offsets, value.data, batch.mask)[THREAD_AXIS] > 1
            return lambda: threads if differ else None
        count, shape = math.prod(batch.extents), joint_shape(offsets, value.data, batch.mask)

        def placed() -> Array | None:
            with suppress(UnknownLayout):
                if memory and memory.scope == "fragment":
                    found = layouts.of_fragment(memory)
                    return None if found is None else found.threads.max(axis=1).take(offsets, mode="clip")
                if loop and iterations is not None and all(isinstance(n, Constant) for n in loop.extents):
                    found = layouts.of_loop(loop)
                    if found and len(found.slots) == count:
                        return np.asarray(found.threads.max(axis=1)[iterations[tuple(map(slice, shape))]])
            return None

        return placed
