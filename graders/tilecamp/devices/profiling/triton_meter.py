"""Turns what the Triton interpreter does into counts."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tilecamp.adapters.triton.lanes import Lanes, per_block
from tilecamp.clues import Site
from tilecamp.devices.profiling.coalescing import IDLE, in_rotation, widest_run
from tilecamp.devices.profiling.counts import WARP, Operation, Pipe
from tilecamp.devices.profiling.meter import LaunchMeter, lanes_by_block
from tilecamp.devices.profiling.reach import Reach, among_idle, no_overhang, overhang_of_tiles
from tilecamp.dtypes import DTYPES, Array, is_float
from tilecamp.program import Candidate

if TYPE_CHECKING:
    from tilecamp.devices.simulator.triton.batch import Batch

DEFAULT_OPTIONS = {"num_warps": 4, "num_stages": 3}
LIVE_TILES = 2
"""Triton declares no registers. An operand and a result of the largest tile are taken to be live."""
ACCESSES: dict[str, Pipe] = {"load": "LOAD", "store": "STORE", "atomic": "ATOMIC"}


class TritonMeter(LaunchMeter):
    def __init__(self, name: str, batch: "Batch", candidate: Candidate) -> None:
        options = {**DEFAULT_OPTIONS, **{str(key): value for key, value in candidate.options.items()}}
        super().__init__(name, "ninetoothed", batch.site, candidate.grid, options["num_warps"] * WARP)
        self._name, self._batch = name, batch
        self._depth = max(options["num_stages"], 1)
        self._unused_loads: dict[Operation, int] = {}
        self._operands: dict[Site | None, int] = {}

    def _running(self) -> Array:
        return np.ones(1, np.int64) if self._batch.active is None else self._batch.active.astype(np.int64)

    def arithmetic(self, name: str, special: bool, flops: int, result: Lanes) -> None:
        size = math.prod(result.shape)
        self.register_bytes = max(self.register_bytes, size * result.data.itemsize * self._live())
        operation = Operation(self._batch.site, name, "SFU" if special else "FMA")
        self.count(operation, self._running() * size, flops=size * flops)

    def _live(self) -> int:
        """Beside a product, the largest tile is its accumulator, which is updated in place."""
        return 1 if self._operands else LIVE_TILES

    def fold(self, name: str, size: int, length: int, of_floats: bool) -> None:
        operation = Operation(self._batch.site, name, "REDUCE", shape=(size // length, length))
        self.count(operation, self._running() * size, flops=(size - size // length) * of_floats)

    def product(self, left: Lanes, right: Lanes, result: Lanes) -> None:
        """Its operands pass through shared memory, and their loads are the ones that Triton pipelines."""
        m, n, k = math.prod(left.shape[:-1]), right.shape[-1], left.shape[-1]
        site, itemsize = self._batch.site, left.data.itemsize
        sizes = [math.prod(each.shape) for each in (left, right)]
        self.pipelined |= {load: self._depth for load, size in self._unused_loads.items() if size in sizes}
        self._unused_loads.clear()
        self._operands[site] = sum(sizes) * itemsize
        self.shared_bytes = sum(self._operands.values()) * self._depth
        self.register_bytes = max(self.register_bytes, m * n * result.data.itemsize)
        running = self._running()
        for how in ("store", "load"):
            operation = Operation(site, f"shared_{how}", "SHARED")
            self.count(operation, running * sum(sizes), bytes=self._operands[site])
        operation = Operation(site, "dot", "TENSOR", shape=(m, n, k, itemsize))
        self.count(operation, running * m * n, flops=2 * m * n * k)

    def reach(self, how: str, pointers: Lanes, live: Array | None) -> None:
        """Triton lays its threads along the axis of the tile that is contiguous in memory."""
        batch, view = self._batch, pointers.tensor.view
        itemsize, rank = DTYPES[view.dtype].itemsize, len(pointers.shape)
        shape = (len(batch.blocks), *pointers.shape)
        places = np.broadcast_to(pointers.data, shape) if rank else per_block(pointers.data, 1)
        places = np.broadcast_to(places, shape if rank else (*shape, 1))
        steps = [
            abs(int(places[0].take(1, axis).flat[0] - places.flat[0])) if length > 1 else 0
            for axis, length in enumerate(places.shape[1:])
        ]
        order = sorted(range(len(steps)), key=lambda axis: -(steps[axis] or math.inf))
        addresses = places.astype(np.int64) * itemsize
        if live is not None:
            addresses = np.where(live.reshape(places.shape), addresses, IDLE)
        addresses = addresses.transpose(0, *(axis + 1 for axis in order))
        count = math.prod(pointers.shape)
        width = widest_run(addresses.shape[-1], count, self.threads, itemsize) if steps[order[-1]] == 1 else 1
        size = view.end_byte - view.offset * itemsize
        operation = Operation(batch.site, how, ACCESSES[how], pointers.tensor.name, size)
        if how == "load":
            self._unused_loads[operation] = count
        elements = lanes_by_block(shape, live)
        flops = elements * (how == "atomic" and is_float(view.dtype))
        addresses, schedule = addresses.reshape(len(addresses), -1), in_rotation(count, self.threads, width)
        self.access(operation, view.storage, itemsize, addresses, schedule, elements=elements, flops=flops)
        meter = batch.traffic.machine.meter
        if meter and meter.listener:
            mask = None if live is None else live.reshape(places.shape)
            meter.listener(
                Reach(
                    kernel=self._name,
                    grid=batch.grid,
                    blocks=batch.blocks,
                    site=batch.site,
                    how=how,
                    tensor=pointers.tensor.name,
                    view=view,
                    offsets=among_idle(places, mask, places.shape),
                    addresses=addresses,
                    schedule=schedule,
                    overhang=no_overhang(view) if mask is None else overhang_of_tiles(view, places, mask),
                )
            )
