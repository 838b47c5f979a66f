"""Describes the Triton interpreter's operations and accesses to the Machine's observers."""

import math
from functools import cache

import numpy as np

from tilecamp.languages.interface import language_of
from tilecamp.languages.triton.interpreter.batch import ProgramBatch
from tilecamp.languages.triton.interpreter.lanes import Lanes, per_block
from tilecamp.records.clues import Site
from tilecamp.records.counts import WARP, Operation
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.program import Candidate, TritonKernel, View
from tilecamp.simulator.counting.coalescing import IDLE, in_rotation, widest_run
from tilecamp.simulator.counting.lanes import among_idle, lanes_by_block, no_overhang, overhang_of_tiles
from tilecamp.simulator.observers import ACCESS_PIPES, GlobalAccess, RunningLaunch

DEFAULT_OPTIONS = {"num_warps": 4, "num_stages": 3}
LIVE_TILES = 2
"""Triton declares no registers. An operand and a result of the largest tile are taken to be live."""


def running_launch(kernel: TritonKernel, batch: ProgramBatch, candidate: Candidate) -> RunningLaunch:
    threads = candidate.options.get("num_warps", DEFAULT_OPTIONS["num_warps"]) * WARP
    return RunningLaunch(kernel.name, language_of(kernel).name, batch.site, candidate.grid, threads)


class Reporter:
    def __init__(self, launch: RunningLaunch, batch: ProgramBatch, candidate: Candidate) -> None:
        self._launch, self._batch, self._machine = launch, batch, batch.traffic.machine
        self._depth = max(candidate.options.get("num_stages", DEFAULT_OPTIONS["num_stages"]), 1)
        self._unused_loads: dict[Operation, int] = {}
        self._operands: dict[Site | None, int] = {}

    def _running(self) -> Array:
        return np.ones(1, np.int64) if self._batch.active is None else self._batch.active.astype(np.int64)

    def arithmetic(self, name: str, special: bool, flops: int, result: Lanes) -> None:
        size = math.prod(result.shape)
        self._hold(size * result.data.itemsize * self._live())
        operation = Operation(self._batch.site, name, "SFU" if special else "FMA")
        self._machine.report_operation(operation, self._running() * size, flops=size * flops)

    def _hold(self, register_bytes: int) -> None:
        self._launch.register_bytes = max(self._launch.register_bytes, register_bytes)

    def _live(self) -> int:
        """Beside a product, the largest tile is its accumulator, which is updated in place."""
        return 1 if self._operands else LIVE_TILES

    def fold(self, name: str, size: int, length: int, of_floats: bool) -> None:
        operation = Operation(self._batch.site, name, "REDUCE", shape=(size // length, length))
        self._machine.report_operation(
            operation, self._running() * size, flops=(size - size // length) * of_floats
        )

    def product(self, left: Lanes, right: Lanes, result: Lanes) -> None:
        """Its operands pass through shared memory, and their loads are the ones that Triton pipelines."""
        m, n, k = math.prod(left.shape[:-1]), right.shape[-1], left.shape[-1]
        site, itemsize = self._batch.site, left.data.itemsize
        sizes = [math.prod(each.shape) for each in (left, right)]
        self._launch.pipelined |= {
            load: self._depth for load, size in self._unused_loads.items() if size in sizes
        }
        self._unused_loads.clear()
        self._operands[site] = sum(sizes) * itemsize
        self._launch.shared_bytes = sum(self._operands.values()) * self._depth
        self._hold(m * n * result.data.itemsize)
        running = self._running()
        for how in ("store", "load"):
            operation = Operation(site, f"shared_{how}", "SHARED")
            self._machine.report_operation(operation, running * sum(sizes), bytes=self._operands[site])
        operation = Operation(site, "dot", "TENSOR", shape=(m, n, k, itemsize))
        self._machine.report_operation(operation, running * m * n, flops=2 * m * n * k)

    def access(self, how: str, pointers: Lanes, live: Array | None) -> None:
        batch, view = self._batch, pointers.tensor.view
        itemsize, shape = DTYPES[view.dtype].itemsize, (len(batch.blocks), *pointers.shape)
        size = view.end_byte - view.offset * itemsize
        operation = Operation(batch.site, how, ACCESS_PIPES[how], pointers.tensor.name, size)
        if how == "load":
            self._unused_loads[operation] = math.prod(pointers.shape)
        if pointers.shape:
            places = np.broadcast_to(pointers.data, shape)
        else:
            places = np.broadcast_to(per_block(pointers.data, 1), (*shape, 1))
        mask = None if live is None else live.reshape(places.shape)
        access = GlobalAccess(
            operation,
            view,
            lanes_by_block(shape, live),
            by_thread=cache(lambda: _by_thread(places, mask, view, self._launch.threads)),
            offsets=lambda: among_idle(places, mask, places.shape),
            overhang=lambda: no_overhang(view) if mask is None else overhang_of_tiles(view, places, mask),
        )
        self._machine.report_access(access)


def _by_thread(places: Array, mask: Array | None, view: View, threads: int) -> tuple[Array, Array]:
    """Triton lays its threads along the axis of the tile that is contiguous in memory."""
    steps = [
        abs(int(places[0].take(1, axis).flat[0] - places.flat[0])) if length > 1 else 0
        for axis, length in enumerate(places.shape[1:])
    ]
    order = sorted(range(len(steps)), key=lambda axis: -(steps[axis] or math.inf))
    itemsize, count, width = DTYPES[view.dtype].itemsize, places[0].size, 1
    elements = np.where(True if mask is None else mask, places.astype(np.int64), IDLE)
    elements = elements.transpose(0, *(axis + 1 for axis in order))
    if steps[order[-1]] == 1:
        width = math.gcd(widest_run(elements.shape[-1], count, threads, itemsize), _alignment(elements, view))
    addresses = np.where(elements == IDLE, IDLE, elements * itemsize)
    return addresses.reshape(len(addresses), -1), in_rotation(count, threads, width)


def _alignment(elements: Array, view: View) -> int:
    """What the start of every run along the last axis is a multiple of. No vector is longer than that.

    If the runs keep to the tensor's rows, other blocks start a row apart, so the row's stride counts too.
    """
    starts, is_live = elements[..., :1], elements != IDLE
    strides = [
        stride
        for stride, extent in zip(view.strides, view.shape, strict=True)
        if stride > 1 and extent > 1 and (elements // stride == starts // stride)[is_live].all()
    ]
    return math.gcd(int(np.gcd.reduce(starts[starts != IDLE], initial=0)), *strides)
