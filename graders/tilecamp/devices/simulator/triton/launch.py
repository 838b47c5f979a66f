"""Simulate one launch of a Triton kernel, a batch of blocks at a time."""

import ast
import math
from contextlib import nullcontext

import numpy as np

from tilecamp.adapters.gpus import MAX_GRID
from tilecamp.adapters.triton import compiler, metering
from tilecamp.adapters.triton.guard import Checked
from tilecamp.adapters.triton.lanes import AddressCast, Unsupported
from tilecamp.adapters.triton.signature import Parameter, bind
from tilecamp.adapters.triton.walker import Walker
from tilecamp.clues import Clue, Site, Stop, clue
from tilecamp.devices.outcome import LaunchShape
from tilecamp.devices.profiling.triton_meter import TritonMeter
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.triton.batch import OPERATION_WORK, Batch
from tilecamp.program import Candidate, View

BATCH_ELEMENTS = 1 << 19
"""The elements of the largest tile, over all blocks of a batch. It bounds the memory in use."""
BATCH_BLOCKS = 512
"""In case later blocks take a branch with larger tiles than any seen so far."""


def simulate(checked: Checked, candidate: Candidate, machine: Machine, site: Site | None) -> None:
    parameters = bind(checked.entry, candidate, site)
    if refusal := grid_refusal(candidate.grid, site):
        raise Stop(refusal)
    batch = Batch(checked, machine, candidate.grid, site)
    numbers = range(math.prod(candidate.grid))
    if machine.meter:
        numbers = machine.meter.blocks_to_run(candidate.grid)
        batch.meter = TritonMeter(checked.kernel.name, batch, candidate)
    try:
        _run_blocks(checked, parameters, batch, numbers)
    except (Stop, MemoryError):
        raise
    except AddressCast:
        raise Stop(clue("nt_refused", batch.site, what=compiler.ADDRESS_CAST_WORDS)) from None
    except Exception as error:
        # Only the compiler may call a kernel wrong. If it has no complaint, the gap is the simulator's.
        compiler.check_types(checked, parameters, machine.arch, site)
        what = error if isinstance(error, Unsupported) else "this statement"
        raise Stop(clue("nt_unsupported", batch.site, what=what, detail=repr(error))) from None
    if machine.meter and batch.meter:
        machine.meter.launches.append(batch.meter.finish())
    machine.launches.append(LaunchShape(candidate.grid, site, batch.largest_store))
    for note in (stores_nothing(checked, site), batch.tiles_differ()):
        if note:
            machine.notice(note)


def grid_refusal(grid: tuple[int, ...], site: Site | None) -> Clue | None:
    for size, limit in zip(grid, MAX_GRID, strict=False):
        if size > limit:
            return clue("nt_out_of_resources", site, what="blocks", needed=size, limit=limit)
    return None


def _run_blocks(checked: Checked, parameters: list[Parameter], batch: Batch, numbers: range) -> None:
    """The first block runs alone. It shows how large the tiles are, and what the rest will cost."""
    names = checked.kernel.tensor_names
    tensors = {
        each.name: batch.traffic.tensor(names.get(each.name, each.name), each.value)
        for each in parameters
        if isinstance(each.value, View)
    }
    walker = Walker(checked, batch)
    if batch.meter:
        metering.watch(walker, batch.meter)
    total = len(numbers)
    done, size = 0, 1
    while done < total:
        before = batch.work
        chosen = numbers[done : done + size]
        batch.blocks = np.arange(chosen.start, chosen.stop, chosen.step, dtype=np.int64)
        with batch.meter.batch(len(chosen)) if batch.meter else nullcontext():
            walker.run(parameters, tensors)
        size = min(max(1, BATCH_ELEMENTS // batch.largest_tile), BATCH_BLOCKS)
        if done == 0:
            fixed = batch.operations * OPERATION_WORK
            rest = total - 1
            batch.foresee(fixed * math.ceil(rest / size) + (batch.work - before - fixed) * rest)
        done += len(batch.blocks)


def stores_nothing(checked: Checked, site: Site | None) -> Clue | None:
    nodes = [node for function in checked.functions.values() for node in ast.walk(function)]
    if any(isinstance(node, ast.Attribute) and node.attr.startswith(("store", "atomic_")) for node in nodes):
        return None
    output = next(reversed(checked.kernel.tensor_names.values()), "output")
    if line := checked.returning_line:
        return clue("nt_returns", checked.site(line) or site, name=output)
    return clue("nt_stores_nothing", checked.site(checked.entry.body[-1].lineno) or site, name=output)
