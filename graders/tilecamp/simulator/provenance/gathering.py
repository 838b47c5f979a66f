"""Follows one run, and gives the Evidence on some elements of a result. It sees no expected value."""

import io
import math
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from itertools import islice

import numpy as np

from tilecamp import limits
from tilecamp.languages.interface import language_of
from tilecamp.records.clues import Clue, Site, Stop, clue
from tilecamp.records.evidence import Evidence, Repair, as_numbers, as_positions
from tilecamp.records.program import Program, View
from tilecamp.records.requests import Follow
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.observers import GlobalAccess, Observer, RunningLaunch
from tilecamp.simulator.provenance.flow import Flow
from tilecamp.simulator.provenance.nodes import NOTHING
from tilecamp.simulator.provenance.order import earlier_reads, unused_result
from tilecamp.simulator.provenance.padding import entering, other_fills, without_padding
from tilecamp.simulator.provenance.precision import first_overflow, worst_rounding
from tilecamp.simulator.provenance.reads import InputReads
from tilecamp.simulator.provenance.slices import Slice, id_at
from tilecamp.simulator.provenance.torch_steps import NO_BLOCK
from tilecamp.simulator.provenance.what_if import Change, Rework
from tilecamp.simulator.replay import input_storages, simulate_on

MOST_ELEMENTS = 3
"""A repair must mend this many, so that it is not right by chance."""


class _Limited(Flow):
    def when_full(self) -> None:
        raise Stop(clue("cause_not_followed"))


class _Writers(Observer):
    """Finds the blocks of each launch that write one element."""

    needs_order = False

    def __init__(self, view: View, index: tuple[int, ...]) -> None:
        self.blocks: list[set[int]] = []
        self._storage = view.storage
        self._offset = view.offset + sum(at * step for at, step in zip(index, view.strides, strict=True))
        self._batch = range(0)

    def launch_began(self, launch: RunningLaunch) -> None:
        self.blocks.append(set())

    def batch_began(self, blocks: range) -> None:
        self._batch = blocks

    def access(self, access: GlobalAccess) -> None:
        if access.operation.name != "load" and access.view.storage == self._storage:
            rows = np.broadcast_to((access.offsets() == self._offset).any(axis=1), len(self._batch))
            self.blocks[-1].update(self._batch[row] for row in np.flatnonzero(rows))


class _UpToWriters(Machine):
    """Of the last launch, only the blocks that write the element need to run."""

    writers: Sequence[set[int]] = ()

    def blocks_to_run(self, grid: Sequence[int]) -> range:
        last = self.writers[-1] if len(self.launches) == len(self.writers) - 1 else None
        return range(min(last), max(last) + 1) if last else range(math.prod(grid))


def evidence_on(request: Follow, program: Program, inputs: Sequence[bytes]) -> Evidence:
    view = program.outputs[request.output]
    indices = [tuple(map(int, np.unravel_index(at, view.shape))) for at in request.elements]
    # What the kernel prints has been shown already.
    with redirect_stdout(io.StringIO()):
        machine = _followed(request, program, inputs, view, indices[0])
    if machine is None or machine.flow is None:
        return Evidence()
    flow, ids = machine.flow, np.array([id_at(machine, view, index) for index in indices])
    reads, first = InputReads(flow, program.inputs), Slice(machine.flow, ids[:1])
    if ids[0] == NOTHING:
        return Evidence(reads=tuple(reads.by_line(first)))
    followed = np.flatnonzero(ids)
    chosen = np.unique(followed[np.linspace(0, len(followed) - 1, MOST_ELEMENTS).astype(int)])
    rework = Rework(Slice(flow, ids[chosen]))
    tries = max(limits.REWORKED_VALUES // max(rework.work, 1), 1)
    unrounded = rework.result()
    is_rounded = not np.array_equal(unrounded.astype(first.strands[-1].node.dtype), flow.values[ids[chosen]])
    entered, zeros = entering(first), language_of(program.kernels[0]).padding_message

    def repairs(causes: Iterable[tuple[Clue, Change]]) -> tuple[Repair, ...]:
        return tuple(
            Repair(cause, as_numbers(rework.result(change))) for cause, change in islice(causes, tries)
        )

    return Evidence(
        elements=tuple(chosen.tolist()),
        is_whole=first.is_whole and reads.are_plain,
        values=as_numbers(flow.values[ids[chosen]]),
        unrounded=as_numbers(unrounded),
        rounding=worst_rounding(rework, unrounded, tries) if is_rounded else None,
        overflow=first_overflow(first),
        without_padding=repairs([(entered, without_padding(rework.made))] if entered else []),
        other_fills=repairs((clue(zeros, site), change) for site, change in other_fills(rework.made)),
        earlier_reads=repairs(earlier_reads(rework.made)),
        reads=tuple(reads.by_line(first)),
        steering={number: as_positions(mask) for number, mask in reads.behind(flow.steered).items()},
        overwritten=tuple(reads.overwritten(first)),
        maker=_maker(first),
        unused=unused_result(flow) if flow.is_exact else None,
    )


def _followed(
    request: Follow, program: Program, inputs: Sequence[bytes], view: View, index: tuple[int, ...]
) -> Machine | None:
    """A launch that writes the element is followed in the blocks that do. Any other is followed whole."""
    writers = _Writers(view, index)
    if request.by_blocks:
        simulate_on(
            Machine(input_storages(program, inputs), request.arch, observers=[writers]),
            program,
            request.choice,
        )

    def wants(launch: int, block: int) -> bool:
        chosen = writers.blocks[launch] if launch < len(writers.blocks) else None
        return not chosen or block in chosen or block == NO_BLOCK

    machine = _UpToWriters(input_storages(program, inputs), request.arch, flow=_Limited(wants=wants))
    machine.writers = writers.blocks
    return machine if simulate_on(machine, program, request.choice)[0].finished else None


def _maker(first: Slice) -> Site | None:
    source, site = first.ends[0], None
    for strand in reversed(first.strands):
        if source in strand.ids:
            site = strand.node.site or site
            if not strand.node.is_copy:
                break
            source = strand.operands[0][strand.ids == source][0, 0]
    return site
