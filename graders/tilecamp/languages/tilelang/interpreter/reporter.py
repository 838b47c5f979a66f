"""Describes the TileLang interpreter's operations and accesses to the Machine's observers."""

import math
from contextlib import suppress
from functools import cache, partial

import numpy as np

from tilecamp.languages.tilelang.interpreter import arithmetic, threads
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.expressions import Address, certain, literal
from tilecamp.languages.tilelang.interpreter.values import THREAD_AXIS, Mask, joint_shape
from tilecamp.languages.tilelang.layouts import Placement, UnknownLayout
from tilecamp.languages.tilelang.syntax import (
    Call,
    Constant,
    Evaluate,
    Kernel,
    Loop,
    Memory,
    Parallel,
    Region,
    Statement,
)
from tilecamp.records.counts import WARP, Operation
from tilecamp.records.dtypes import DTYPES, Array, is_float
from tilecamp.records.program import View
from tilecamp.simulator.counting.coalescing import IDLE, bank_conflicts, in_rotation, widest_run
from tilecamp.simulator.counting.lanes import among_idle, lanes_by_block, no_overhang
from tilecamp.simulator.observers import ACCESS_PIPES, GlobalAccess, RunningLaunch

FLOPS = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Min", "Max", "fmul", "ieee_add", "ieee_sub", "ieee_mul"), 1),
    **dict.fromkeys(("fma", "ieee_fmaf"), 2),
    **dict.fromkeys(("Cast", "fabs", "copysign", "floor", "ceil", "trunc", "round", "nearbyint"), 0),
}
"""What the ordinary floating-point units do. The other functions count as one FLOP on the SFU."""
SPECIAL = {
    *arithmetic.MATH,
    *arithmetic.IEEE,
    *arithmetic.DIVISIONS,
    *(f"__{name}" for name in arithmetic.FAST_MATH),
    *("sigmoid", "pow_of_int"),
} - FLOPS.keys()
TOGETHER = {"tvm_storage_sync": "sync_threads", **{name: name for name in threads.SHUFFLES}}
FOLDS = ("tileop.reduce", "tileop.cumsum", "tileop.cummax")


def _stages(kernel: Kernel) -> dict[Memory, int]:
    """The shared buffers that a pipeline fills from global memory, and how many of each it keeps."""
    found: dict[Memory, int] = {}
    for loop in kernel.walk():
        if isinstance(loop, Loop) and loop.stages:
            for statement in loop.body:
                if any(memory.scope == "global" for memory in statement.reads):
                    found |= {memory: loop.stages for memory in statement.writes if memory.scope == "shared"}
    return found


def _as_schedule(placement: Placement, count: int, threads: int) -> Array | None:
    owners = placement.threads.max(axis=1) if placement.threads.min() < 0 else placement.threads[:, 0]
    if len(owners) != count or not 0 <= owners.min() <= owners.max() < threads:
        return None
    schedule = np.full((int(placement.slots.max()) + 1, threads), IDLE)
    schedule[placement.slots, owners] = np.arange(count)
    return schedule


def _is_repeated(address: Address) -> bool:
    """Whether every thread makes the same accesses in a loop's trips, so that one can stand for all."""
    return bool(address.batch.trip_axis) and joint_shape(address.offsets, address.mask)[THREAD_AXIS] == 1


def _addresses(address: Address, start: int = 0) -> Array:
    """Each lane's byte, by (block, lane). There is one row if all blocks have the same."""
    places = start + address.offsets.astype(np.int64) * DTYPES[address.buffer.dtype].itemsize
    places = places if address.mask is None else np.where(address.mask, places, IDLE)
    lanes = address.batch.shape[1:]
    lanes = (1, *lanes[1:]) if _is_repeated(address) else lanes
    return np.broadcast_to(places, (len(places), *lanes)).reshape(len(places), -1)


def _overhang(address: Address, view: View) -> Array:
    if address.inside is None:
        return no_overhang(view)
    beyond = ~address.inside if address.asking is None else address.asking & ~address.inside
    outside, blocks, *index = np.broadcast_arrays(beyond, address.batch.blocks, *address.indices)
    rows = np.searchsorted(address.batch.blocks.ravel(), blocks[outside])
    return np.stack([rows, *(each[outside] for each in index)], axis=1)


def _calls(batch: BlockBatch, mask: Mask) -> Array | int:
    """For each block, how many trips of a loop that runs as one array have a lane in the mask."""
    if not batch.trip_axis or mask is None:
        return 1
    return lanes_by_block((1, *batch.extents), np.asarray(mask.any(axis=THREAD_AXIS, keepdims=True)))


class TileReporter:
    def __init__(self, host: BlockBatch, kernel: Kernel, launch: RunningLaunch) -> None:
        self._machine, self._threads = host.machine, launch.threads
        self._stages = _stages(kernel)
        self._statement: Statement = kernel
        self._loop: Parallel | None = None
        self._swizzled: dict[Memory, bool] = {}
        self._places: dict[Memory, Array | None] = {}
        self._schedules: dict[tuple[object, ...], Array] = {}
        for memory in kernel.memories:
            first = memory.buffers[0]
            size = math.prod(host.run.geometries[first].shape) * DTYPES[first.dtype].itemsize
            if memory.scope == "shared":
                launch.shared_bytes += size * self._stages.get(memory, 1)
            else:
                launch.register_bytes += size * (self._threads if memory.scope in ("local", "var") else 1)

    def statement(self, batch: BlockBatch, statement: Statement) -> None:
        self._statement = statement
        if batch.iterations is None:
            self._loop = statement if isinstance(statement, Parallel) else None

    def call(self, batch: BlockBatch, call: Call) -> None:
        """Index arithmetic is left out: the compiler folds most of it away."""
        name = call.operation
        if name == "tileop.gemm":
            self._product(batch, call)
        elif name in FOLDS:
            self._fold(batch, call)
        elif name in TOGETHER:
            self._machine.report_operation(
                Operation(batch.site, TOGETHER[name], "SYNC"), lanes_by_block(batch.shape, batch.mask)
            )
        elif name in threads.WARP_REDUCTIONS:
            lanes = lanes_by_block(batch.shape, batch.mask)
            operation = Operation(batch.site, name, "REDUCE", shape=(max(self._threads // 32, 1), 32))
            self._machine.report_operation(operation, lanes, flops=lanes * 31 // 32 * is_float(call.dtype))
        elif name == "reducer_update":
            lanes = lanes_by_block(batch.shape, batch.mask)
            self._machine.report_operation(Operation(batch.site, name, "FMA"), lanes, flops=lanes)
        elif is_float(call.dtype) and (call.reads or call.variables) and (name in FLOPS or name in SPECIAL):
            lanes = lanes_by_block(batch.shape, batch.mask)
            operation = Operation(batch.site, name.lower().strip("_"), "FMA" if name in FLOPS else "SFU")
            flops, calls = lanes * FLOPS.get(name, 1), _calls(batch, batch.mask)
            self._machine.report_operation(operation, lanes, flops=flops, calls=calls)

    def _running(self, batch: BlockBatch) -> Array:
        return np.minimum(lanes_by_block(batch.shape, batch.mask), 1)

    def _product(self, batch: BlockBatch, call: Call) -> None:
        left = call.arguments[0]
        assert isinstance(left, Region)
        m, n, k = (int(certain(batch, size).max()) for size in call.arguments[5:8])
        operation = Operation(
            batch.site, "gemm", "TENSOR", shape=(m, n, k, DTYPES[left.buffer.dtype].itemsize)
        )
        self._machine.report_operation(operation, self._running(batch) * m * n, flops=2 * m * n * k)

    def _fold(self, batch: BlockBatch, call: Call) -> None:
        source, is_scan = call.arguments[0], call.operation != "tileop.reduce"
        assert isinstance(source, Region)
        sizes = [int(certain(batch, extent).max()) for extent in source.extents]
        size, length = math.prod(sizes), sizes[literal(batch, call.arguments[2 if is_scan else 3])]
        name = call.operation.removeprefix("tileop.")
        name += "" if is_scan else f"_{literal(batch, call.arguments[2])}"
        continues = not is_scan and not literal(batch, call.arguments[4])
        flops = (size if continues else size - size // length) * is_float(source.buffer.dtype)
        operation = Operation(batch.site, name, "REDUCE", shape=(size // length, length))
        self._machine.report_operation(operation, self._running(batch) * size, flops=flops)

    def access(self, address: Address, how: str, values: Array | None = None) -> None:
        """A load, a store or an atomic, whose bytes are counted as in a benchmark's log."""
        batch, buffer, mask = address.batch, address.buffer, address.mask
        if buffer.memory.scope not in ("global", "shared"):
            return
        itemsize, is_skipped = DTYPES[buffer.dtype].itemsize, mask is not None and not mask.any()
        shape = batch.shape if how == "atomic" else joint_shape(address.offsets, mask, values)
        elements = None if is_skipped else lanes_by_block(shape, mask)
        if buffer.memory.scope == "shared":
            if elements is not None:
                operation = Operation(batch.site, f"shared_{how}", "SHARED", buffer.name)
                conflicts, calls = partial(self._conflicts, address), _calls(batch, mask)
                self._machine.report_operation(
                    operation, elements, bytes=elements * itemsize, conflicts=conflicts, calls=calls
                )
            return
        whole, geometry = batch.run.views[buffer.memory], batch.run.geometries[buffer]
        start = whole.offset * DTYPES[whole.dtype].itemsize
        view = View(whole.storage, buffer.dtype, geometry.shape, geometry.strides, start // itemsize)
        stages = max((self._stages.get(memory, 0) for memory in self._statement.writes), default=0)
        operation = Operation(
            batch.site, how, ACCESS_PIPES[how], buffer.name, whole.end_byte - start, stages * batch.pipelined
        )
        access = GlobalAccess(
            operation,
            view,
            elements,
            by_thread=cache(lambda: self._by_thread(address, start, itemsize)),
            offsets=lambda: among_idle(address.offsets + view.offset, mask, shape),
            overhang=lambda: _overhang(address, view),
            calls=_calls(batch, mask),
            warps=-(-self._threads // WARP) if _is_repeated(address) else 1,
        )
        self._machine.report_access(access)

    def _by_thread(self, address: Address, start: int, itemsize: int) -> tuple[Array, Array]:
        """The first trip of a T.vectorized loop makes the whole vector's request, and the others none."""
        batch = address.batch
        addresses, schedule = _addresses(address, start), self._schedule(address, itemsize)
        loop, strides = batch.loop, batch.run.geometries[address.buffer].strides
        if not (loop and address.buffer in loop.vectors and strides[-1] == 1 and len(schedule) == 1):
            return addresses, schedule
        if batch.variables[loop.variable].data.any():
            return np.full_like(addresses, IDLE), schedule
        trips = np.arange(literal(batch, loop.extent))[:, None]
        whole = np.where(addresses[:, None] == IDLE, IDLE, addresses[:, None] + trips * itemsize)
        turns = np.where(schedule == IDLE, IDLE, schedule + trips * addresses.shape[1])
        return whole.reshape(len(whole), -1), turns

    def _conflicts(self, address: Address) -> Array | int:
        batch, memory = address.batch, address.buffer.memory
        if memory not in self._swizzled:
            self._swizzled[memory] = batch.run.layouts.is_rearranged(memory)
            with suppress(UnknownLayout):
                self._places[memory] = batch.run.layouts.annotated_places(memory)
        places = self._places.get(memory)
        if places is None and self._swizzled[memory]:
            return 0
        itemsize, addresses = DTYPES[address.buffer.dtype].itemsize, _addresses(address)
        if places is not None:
            size = DTYPES[memory.buffers[0].dtype].itemsize
            moved = places.take(addresses // size, mode="wrap") * size + addresses % size
            addresses = np.where(addresses == IDLE, IDLE, moved)
        return bank_conflicts(addresses, self._schedule(address, itemsize), itemsize)

    def _schedule(self, address: Address, itemsize: int) -> Array:
        """Which lane of a block each thread takes in each turn."""
        batch = address.batch
        count = math.prod(batch.shape[THREAD_AXIS:])
        if batch.by_thread:
            threads = 1 if _is_repeated(address) else self._threads
            turns = np.arange(count // self._threads * threads).reshape(threads, -1).T
            # A loop's trips are separate accesses. An odd number of turns never joins into vectors.
            spare = bool(batch.trip_axis) and len(turns) % 2 == 0
            return np.pad(turns, ((0, 1), (0, 0)), constant_values=IDLE) if spare else turns
        key = (self._loop or self._statement, batch.extents, itemsize)
        if key not in self._schedules:
            placement = self._placement(batch)
            schedule = None if placement is None else _as_schedule(placement, count, self._threads)
            if schedule is None:
                width = widest_run((1, *batch.extents)[-1], count, self._threads, itemsize)
                schedule = in_rotation(count, self._threads, width)
            self._schedules[key] = schedule
        return self._schedules[key]

    def _placement(self, batch: BlockBatch) -> Placement | None:
        """The compiler's own answer, for a T.Parallel of fixed size or a tile operation on a fragment."""
        layouts, statement = batch.run.layouts, self._statement
        try:
            if self._loop is not None:
                is_fixed = all(isinstance(extent, Constant) for extent in self._loop.extents)
                return layouts.of_loop(self._loop) if is_fixed else None
            if isinstance(statement, Evaluate):
                for memory in (*statement.writes, *statement.reads):
                    if memory.scope == "fragment":
                        return layouts.of_fragment(memory)
        except UnknownLayout:
            pass
        return None
