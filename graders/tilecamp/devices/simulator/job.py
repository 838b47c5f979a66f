"""The worker that simulates Programs. It gets inputs, and never an expected value."""

import traceback
from collections.abc import Sequence

import numpy as np

from tilecamp import limits
from tilecamp.clues import clue
from tilecamp.devices.outcome import Outcome
from tilecamp.devices.protocol import Replay
from tilecamp.devices.simulator.replay import input_storages, simulate, simulate_on
from tilecamp.devices.simulator.shuffle import ShuffledMachine
from tilecamp.dtypes import Array
from tilecamp.program import Program, read_program
from tilecamp.workers.channel import Channel


def _replay(request: Replay, program: Program, inputs: Sequence[bytes]) -> tuple[Outcome, list[Array]]:
    if request.shuffle is None:
        return simulate(program, inputs, request.arch, request.choice, request.padding)
    machine = ShuffledMachine(input_storages(program, inputs), request.arch, request.shuffle)
    return simulate_on(machine, program, request.choice)


def run(channel: Channel) -> None:
    while True:
        request, (program, *inputs) = channel.receive(Replay)
        try:
            outcome, outputs = _replay(request, read_program(program), inputs)  # type: ignore[arg-type]
        except MemoryError:
            reason = clue("simulator_memory", limit=limits.MEMORY_BYTES // limits.GIB)
            outcome, outputs = Outcome(finished=False, clues=(reason,)), []
        except Exception as error:
            reason = clue("simulator_failed", said=repr(error), detail=traceback.format_exc())
            outcome, outputs = Outcome(finished=False, clues=(reason,)), []
        channel.send(outcome, *(output.reshape(-1).view(np.uint8) for output in outputs))
