"""The worker that counts what a Program does."""

import gc
from collections.abc import Iterator, Sequence

import numpy as np

from tilecamp import limits
from tilecamp.records.clues import Clue
from tilecamp.records.counts import Count, Counted
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.program import Copy, Fill, Program, View, operands
from tilecamp.sandbox.calls import serve
from tilecamp.sandbox.channel import Channel
from tilecamp.simulator.counting.meter import Meter
from tilecamp.simulator.job import why_not
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Zeros
from tilecamp.simulator.replay import input_storages, launch_on, simulate_on

WORKING_BYTES = 128 * limits.MIB
"""The address space that tensors must leave. With less, the compiler's libraries crash."""


def count(program: Program, inputs: Sequence[bytes], request: Count, emulates: bool = False) -> Counted:
    meter = Meter(request.by_warp, request.ordered)
    if request.sampling:
        zeros = [Zeros(size) for size in program.storage_bytes]
        machine = Machine(zeros, request.arch, observers=[meter], sampling=True)
        with np.errstate(all="ignore"):
            for launch in program.launches:
                launch_on(machine, program, launch, request.choice)
        finished, clues, workspace = True, tuple[Clue, ...](), 0
    else:
        machine = Machine(input_storages(program, inputs), request.arch, observers=[meter], emulates=emulates)
        outcome, _ = simulate_on(machine, program, request.choice)
        finished, clues, workspace = outcome.finished, outcome.clues, machine.workspace_bytes
    torch_bytes = tuple(
        sum(each.size * DTYPES[each.dtype].itemsize for each in operands(step) if isinstance(each, View))
        for step in program.steps
        if isinstance(step, Fill | Copy)
    )
    return Counted(
        launches=tuple(meter.launches),
        torch_bytes=torch_bytes,
        workspace_bytes=workspace,
        emulated=machine.emulated,
        clues=clues,
        finished=finished,
    )


def _count(request: Count, program: Program, *inputs: bytes) -> Iterator[Counted]:
    try:
        if sum(program.storage_bytes) > limits.MEMORY_BYTES - WORKING_BYTES:
            raise MemoryError
        yield count(program, inputs, request)
    except Exception as error:
        yield Counted(clues=(why_not(error),), finished=False)
    # A batch refers to itself, and would hold its tensors' address space against the next request.
    gc.collect()


def run(channel: Channel) -> None:
    gc.freeze()
    serve(channel, {Count: _count})
