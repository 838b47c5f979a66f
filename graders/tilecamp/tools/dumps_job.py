"""The workers that run a Program with its probes acting: one on the simulator, and one on the GPU."""

import contextlib
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from tilecamp.clues import Stop, clue
from tilecamp.devices.outcome import Outcome
from tilecamp.devices.probe_log import ProbedMachine, Recording
from tilecamp.devices.protocol import Answer, Prepare, Replay
from tilecamp.devices.simulator.replay import input_storages, simulate_on
from tilecamp.dtypes import Array
from tilecamp.program import Program, TileKernel, read_program
from tilecamp.workers.channel import Channel

Recorded = tuple[Outcome, Recording, list[Array]]


def simulate(program: Program, inputs: Sequence[Any], arch: str, choice: int = 0) -> Recorded:
    machine = ProbedMachine(input_storages(program, inputs), arch)
    with contextlib.ExitStack() as stack:
        if all(isinstance(kernel, TileKernel) for kernel in program.kernels):
            from tilecamp.devices.probed_program import for_simulator

            program = for_simulator(program)
        else:
            from tilecamp.adapters.triton.probe_marks import listening
            from tilecamp.devices.simulator.triton.probing import Prober

            stack.enter_context(listening(Prober(machine)))
        outcome, outputs = simulate_on(machine, program, choice)
    return outcome, machine.probes.recording(), outputs


def _reply(channel: Channel, run: Callable[[], Recorded], fault_key: str) -> None:
    try:
        outcome, recording, outputs = run()
    except Exception as error:
        fault = clue(fault_key, said=repr(error), detail=traceback.format_exc())
        reason = error.clue if isinstance(error, Stop) else fault
        outcome, recording, outputs = Outcome(finished=False, clues=(reason,)), Recording(), []
    frames = [output.reshape(-1).view(np.uint8) for output in outputs]
    channel.send(outcome, msgspec.msgpack.encode(recording), *frames)


def on_simulator(channel: Channel) -> None:
    request, (data, *inputs) = channel.receive(Replay)
    program = read_program(bytes(data))
    _reply(channel, lambda: simulate(program, inputs, request.arch, request.choice), "simulator_failed")


def on_gpu(channel: Channel) -> None:
    """It compiles first, so that the caller need hold the GPU only for the run."""
    from tilecamp.devices.cuda.probing import ProbedRun

    _, (data,) = channel.receive(Prepare)
    try:
        prepared = ProbedRun(read_program(bytes(data)))
    except Stop as stop:
        channel.send(Answer((stop.clue,)))
        return
    channel.send(Answer())
    request, (_, *inputs) = channel.receive(Replay)
    _reply(channel, lambda: prepared.run(inputs, request.choice), "gpu_failed")
