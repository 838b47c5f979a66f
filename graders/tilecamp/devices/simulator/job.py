"""The worker that simulates Programs. It gets inputs, and never an expected value."""

import traceback

import numpy as np

from tilecamp import limits
from tilecamp.clues import clue
from tilecamp.devices.outcome import Outcome
from tilecamp.devices.protocol import Replay
from tilecamp.devices.simulator.replay import simulate
from tilecamp.program import read_program
from tilecamp.workers.channel import Channel


def run(channel: Channel) -> None:
    while True:
        request, (program, *inputs) = channel.receive(Replay)
        try:
            outcome, outputs = simulate(
                read_program(program), inputs, request.arch, request.choice, request.padding
            )  # type: ignore[arg-type]
        except MemoryError:
            reason = clue("simulator_memory", limit=limits.MEMORY_BYTES // limits.GIB)
            outcome, outputs = Outcome(finished=False, clues=(reason,)), []
        except Exception as error:
            reason = clue("simulator_failed", said=repr(error), detail=traceback.format_exc())
            outcome, outputs = Outcome(finished=False, clues=(reason,)), []
        channel.send(outcome, *(output.reshape(-1).view(np.uint8) for output in outputs))
