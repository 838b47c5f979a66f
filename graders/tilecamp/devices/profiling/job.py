"""The worker that counts what a Program does."""

import gc
import traceback
from collections.abc import Sequence

import numpy as np

from tilecamp import limits
from tilecamp.clues import Clue, Stop, clue
from tilecamp.devices.profiling.counts import Count, Counted, write_counts
from tilecamp.devices.profiling.meter import Meter
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import WIDEST_ELEMENT, Storage
from tilecamp.devices.simulator.replay import input_storages, launch_on, simulate_on
from tilecamp.dtypes import DTYPES, Array
from tilecamp.program import Copy, Fill, Program, View, operands, read_program
from tilecamp.workers.channel import Channel


class Zeros(Storage):
    """Stands for a tensor of any size. The system gives it pages only where blocks touch it."""

    def __init__(self, nbytes: int) -> None:
        super().__init__(0, b"")
        self.nbytes = nbytes
        self.data = np.zeros(nbytes + -nbytes % WIDEST_ELEMENT + WIDEST_ELEMENT, np.uint8)

    def marks(self, dtype: str) -> Array:
        """Every element counts as written, so all share one mark."""
        shape = self.elements(dtype).shape
        mark = np.full(1, -1, f"i{DTYPES[dtype].itemsize}")
        return np.lib.stride_tricks.as_strided(mark, shape, (0,))


def count(program: Program, inputs: Sequence[bytes], request: Count) -> Counted:
    if request.sampling:
        machine = Machine([Zeros(size) for size in program.storage_bytes], request.arch)
        machine.meter = meter = Meter(sampling=True)
        with np.errstate(all="ignore"):
            for launch in program.launches:
                launch_on(machine, program, launch, request.choice)
        finished, clues = True, tuple[Clue, ...]()
    else:
        machine = Machine(input_storages(program, inputs), request.arch)
        machine.meter = meter = Meter()
        outcome, _ = simulate_on(machine, program, request.choice)
        finished, clues = outcome.finished, outcome.clues
    torch_bytes = tuple(
        sum(each.size * DTYPES[each.dtype].itemsize for each in operands(step) if isinstance(each, View))
        for step in program.steps
        if isinstance(step, Fill | Copy)
    )
    return Counted(launches=tuple(meter.launches), torch_bytes=torch_bytes, clues=clues, finished=finished)


def why_not(error: Exception) -> Clue:
    if isinstance(error, Stop):
        return error.clue
    if isinstance(error, MemoryError):
        return clue("simulator_memory", limit=limits.MEMORY_BYTES // limits.GIB)
    return clue("simulator_failed", said=repr(error), detail="".join(traceback.format_exception(error)))


def run(channel: Channel) -> None:
    gc.freeze()
    while True:
        request, (program, *inputs) = channel.receive(Count)
        try:
            counted = count(read_program(bytes(program)), inputs, request)  # type: ignore[arg-type]
        except Exception as error:
            counted = Counted(clues=(why_not(error),), finished=False)
        channel.send(None, write_counts(counted))
        # A batch refers to itself, and would hold its tensors' address space against the next request.
        gc.collect()
