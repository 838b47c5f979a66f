"""Run one launch of a compiled kernel."""

import importlib
import math
import pkgutil
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from tilecamp import limits
from tilecamp.records.clues import Stop, clue
from tilecamp.records.compiled import CompiledLaunch
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.ptx import instructions
from tilecamp.simulator.ptx.batch import WARP, BlockBatch, Listener
from tilecamp.simulator.ptx.loading import LoadedLaunch
from tilecamp.simulator.ptx.machine_code import overwritten_operand
from tilecamp.simulator.ptx.parser import parse
from tilecamp.simulator.ptx.scheduler import DecodedKernel, ThreadScheduler, work_limit

BATCH_THREADS = 8192
BATCH_BYTES = 64 * limits.MIB

for _module in pkgutil.iter_modules(instructions.__path__):
    importlib.import_module(f"{instructions.__name__}.{_module.name}")


def run(
    launch: CompiledLaunch,
    machine: Machine,
    blocks: Sequence[int] | None = None,
    listener: Listener | None = None,
) -> None:
    """Run a launch on the Machine's storages. A fault, or a gap in the emulator, raises Stop.

    `blocks` are numbered with x fastest, and None means all. Each brings the rest of its cluster with it.
    """
    try:
        with np.errstate(all="ignore"):
            kernel = _decoded(launch.ptx, launch.entry)
            loaded = LoadedLaunch(launch, kernel.listing, machine)
            if product := overwritten_operand(kernel.listing, launch.cubin, launch.entry):
                raise Stop(clue("assembler_loses_operand", loaded.site(product)))
            _run(kernel, loaded, blocks, listener)
    except Stop as stop:
        raise Stop(replace(stop.clue, site=stop.clue.site or launch.site)) from None


@lru_cache(maxsize=8)
def _decoded(ptx: str, entry: str) -> DecodedKernel:
    return DecodedKernel(parse(ptx, entry))


def _run(
    kernel: DecodedKernel, loaded: LoadedLaunch, blocks: Sequence[int] | None, listener: Listener | None
) -> None:
    launch, machine = loaded.launch, loaded.machine
    everything = range(math.prod(launch.grid) // math.prod(launch.cluster))
    clusters = everything if blocks is None else sorted({_cluster_of(launch, block) for block in blocks})
    if machine.shuffler:
        clusters = machine.shuffler.permutation(clusters).tolist()
    cluster_bytes = _block_bytes(loaded) * math.prod(launch.cluster)
    cluster_threads = math.prod(launch.cluster) * max(math.prod(launch.block), WARP)
    count = max(min(BATCH_THREADS // cluster_threads, BATCH_BYTES // cluster_bytes), 1)
    starts = range(0, len(clusters), count)
    stuck: list[ThreadScheduler] = []
    before = machine.work
    for done, start in enumerate(starts, 1):
        if (len(stuck) + 1) * count * cluster_bytes > limits.SIMULATED_BYTES:
            raise Stop(clue("ptx_memory_limit", limit=limits.SIMULATED_BYTES // limits.MIB))
        members = [block for each in clusters[start : start + count] for block in _blocks_of(launch, each)]
        stuck = _advance([ThreadScheduler(kernel, BlockBatch(loaded, members, listener)), *stuck], loaded)
        # Batches differ, so only a forecast far past the limit is believed.
        if (machine.work - before) * len(starts) > 2 * limits.EMULATED_WORK * done:
            raise work_limit()
    if stuck and len(clusters) < len(everything):
        raise Stop(clue("ptx_needs_every_block"))
    if stuck:
        raise Stop(stuck[-1].deadlock())


def _advance(schedulers: list[ThreadScheduler], loaded: LoadedLaunch) -> list[ThreadScheduler]:
    """Run batches in turn while they help each other. Those that are left poll for blocks yet to start."""
    changes = None
    while schedulers and changes != loaded.changes:
        changes = loaded.changes
        schedulers = [each for each in schedulers if not each.advance()]
    for each in schedulers:
        if not each.spinning:
            raise Stop(each.deadlock())
    return schedulers


def _block_bytes(loaded: LoadedLaunch) -> int:
    """About what a block takes: most instructions write one new register of four bytes."""
    listing = loaded.listing
    thread = 4 * len(listing.statements) + listing.sizes["local"]
    return loaded.shared_bytes + max(math.prod(loaded.launch.block), WARP) * thread


def _clusters_along(launch: CompiledLaunch) -> list[int]:
    return [blocks // size for blocks, size in zip(launch.grid, launch.cluster, strict=True)]


def _cluster_of(launch: CompiledLaunch, block: int) -> int:
    place = np.array(np.unravel_index(block, launch.grid, order="F")) // launch.cluster
    return int(np.ravel_multi_index(tuple(place), _clusters_along(launch), order="F"))


def _blocks_of(launch: CompiledLaunch, cluster: int) -> list[int]:
    """The blocks of a cluster, in the order of their ranks."""
    if launch.cluster == (1, 1, 1):
        return [cluster]
    corner = np.array(np.unravel_index(cluster, _clusters_along(launch), order="F")) * launch.cluster
    within = np.array(np.unravel_index(range(math.prod(launch.cluster)), launch.cluster, order="F"))
    return np.ravel_multi_index(tuple(corner[:, None] + within), launch.grid, order="F").tolist()
