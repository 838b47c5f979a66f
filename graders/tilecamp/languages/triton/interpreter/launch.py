"""Simulate one launch of a Triton kernel, a batch of blocks at a time."""

import ast
import math
from collections.abc import Iterator

import triton.language as tl

from tilecamp.hardware.gpus import MAX_GRID
from tilecamp.languages.interface import language_of
from tilecamp.languages.triton import compiler, vocabulary
from tilecamp.languages.triton.guard import Checked
from tilecamp.languages.triton.interpreter import locks, metering
from tilecamp.languages.triton.interpreter.batch import OPERATION_WORK, ProgramBatch
from tilecamp.languages.triton.interpreter.lanes import AddressCast, Unsupported
from tilecamp.languages.triton.interpreter.probing import Prober
from tilecamp.languages.triton.interpreter.reporter import Reporter, running_launch
from tilecamp.languages.triton.interpreter.walker import Walker
from tilecamp.languages.triton.signature import Parameter, bind
from tilecamp.languages.triton.wording import worded
from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.outcome import LaunchShape
from tilecamp.records.program import Candidate, View
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.observers import Observer

BATCH_ELEMENTS = 1 << 19
"""The elements of the largest tile, over all blocks of a batch. It bounds the memory in use."""
BATCH_BLOCKS = 512
"""In case later blocks take a branch with larger tiles than any seen so far."""


def simulate(checked: Checked, candidate: Candidate, machine: Machine, site: Site | None) -> None:
    parameters = bind(checked.entry, candidate, site)
    if refusal := grid_refusal(candidate.grid, site):
        raise Stop(refusal)
    batch = ProgramBatch(checked, machine, candidate.grid, site)
    walker, launch = Walker(checked, batch), running_launch(checked.kernel, batch, candidate)
    if machine.hears(Observer.operation, Observer.access):
        reporter = Reporter(launch, batch, candidate)
        batch.report_access = reporter.access
        metering.watch(walker, reporter)
    if machine.hears(Observer.probe):
        walker.replacements[tl.device_print] = Prober(batch, walker.semantic)
    machine.begin_launch(launch)
    try:
        _run_blocks(checked, parameters, batch, walker)
    except (Stop, MemoryError):
        raise
    except AddressCast:
        raise Stop(clue("nt_refused", batch.site, what=compiler.ADDRESS_CAST_WORDS)) from None
    except Exception as error:
        # Only the compiler may call a kernel wrong. If it has no complaint, the gap is the simulator's.
        compiler.check_types(checked, parameters, machine.arch, site)
        what = error if isinstance(error, Unsupported) else "this statement"
        raise Stop(clue("nt_unsupported", batch.site, what=what, detail=repr(error))) from None
    batch.traffic.finish()
    machine.end_launch(launch, LaunchShape(candidate.grid, site, batch.largest_store))
    is_arranged = language_of(checked.kernel).arranges
    for note in (stores_nothing(checked, site), batch.tiles_differ() if is_arranged else None):
        if note:
            machine.notice(worded(checked.kernel, note))


def grid_refusal(grid: tuple[int, ...], site: Site | None) -> Clue | None:
    for size, limit in zip(grid, MAX_GRID, strict=False):
        if size > limit:
            return clue("nt_out_of_resources", site, what="blocks", needed=size, limit=limit)
    return None


def _run_blocks(checked: Checked, parameters: list[Parameter], batch: ProgramBatch, walker: Walker) -> None:
    names = checked.kernel.tensor_names
    tensors = {
        each.name: batch.traffic.tensor(names.get(each.name, each.name), each.value)
        for each in parameters
        if isinstance(each.value, View)
    }
    for chosen in _batches(batch, names_pointers=vocabulary.POINTER_TYPE in checked.kernel.source):
        for blocks in batch.traffic.machine.parted(chosen):
            batch.begin(blocks)
            walker.run(parameters, tensors)


def _batches(batch: ProgramBatch, names_pointers: bool) -> Iterator[range]:
    """The first block runs alone. It shows how large the tiles are, and what the rest will cost."""
    machine = batch.traffic.machine
    numbers = machine.blocks_to_run(batch.grid)
    if batch.traffic.turns:
        batch.foresee(len(numbers) * OPERATION_WORK)
        yield from locks.one_at_a_time(numbers, machine.shuffler)
        return
    before, done, size = batch.work, 0, 1
    while done < len(numbers):
        chosen = numbers[done : done + size]
        yield chosen
        size = min(max(1, BATCH_ELEMENTS // batch.largest_tile), BATCH_BLOCKS)
        if machine.addresses and (names_pointers or batch.casts.tensors):
            # Each block's addresses may lie in another tensor, and a batch's pointers have only one.
            size = 1
        if done == 0:
            fixed = batch.operations * OPERATION_WORK
            rest = len(numbers) - 1
            batch.foresee(fixed * math.ceil(rest / size) + (batch.work - before - fixed) * rest)
        done += len(chosen)


def stores_nothing(checked: Checked, site: Site | None) -> Clue | None:
    nodes = [node for function in checked.functions.values() for node in ast.walk(function)]
    if any(isinstance(node, ast.Attribute) and node.attr.startswith(("store", "atomic_")) for node in nodes):
        return None
    output = next(reversed(checked.kernel.tensor_names.values()), "output")
    if line := checked.returning_line:
        return clue("nt_returns", checked.site(line) or site, name=output)
    return clue("nt_stores_nothing", checked.site(checked.entry.body[-1].lineno) or site, name=output)
