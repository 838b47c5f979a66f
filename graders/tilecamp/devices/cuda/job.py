"""The worker that holds the GPU. It serves one exercise of one hand-in, and never holds an expected value."""

import importlib
import os
from collections.abc import Sequence

import numpy as np
import torch

from tilecamp.clues import Stop, clue
from tilecamp.devices.cuda.launch_times import step_times
from tilecamp.devices.cuda.replay import Kernels, Loaded, explain
from tilecamp.devices.cuda.timing import host_bytes, sample
from tilecamp.devices.outcome import Outcome
from tilecamp.devices.protocol import Answer, Clock, Clocked, Prepare, Replay, Sample, Time
from tilecamp.dtypes import Array
from tilecamp.program import Program, read_program
from tilecamp.workers.channel import Channel, Closed


def check_tilelang(channel: Channel) -> None:
    _check(channel, "tilecamp.devices.tile_backend")


def check_ninetoothed(channel: Channel) -> None:
    _check(channel, "tilecamp.devices.triton_backend")


def _check(channel: Channel, backend: str) -> None:
    """For checks, where a print in a kernel must not count against it: every thread would repeat it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    # A worker that was started ahead of need gets this done while it waits.
    importlib.import_module(backend)
    run(channel)


def run(channel: Channel) -> None:
    kernels = Kernels()
    started = False
    while True:
        request, frames = channel.receive(Prepare | Replay | Time | Clock)
        if isinstance(request, Prepare):
            if not started and int(torch.ones(8, device="cuda").sum()) != 8:
                raise RuntimeError("the GPU gives wrong results")
            started = True
            kernels.prepare([read_program(bytes(frame)) for frame in frames])
            channel.send(Answer())
            continue
        program = read_program(bytes(frames[0]))
        try:
            if isinstance(request, Replay):
                outcome, outputs = _replay(program, frames[1:], kernels, request.choice)
                channel.send(outcome, *outputs)
            elif isinstance(request, Clock):
                loaded = Loaded(program, kernels)
                loaded.upload(frames[1:])
                channel.send(Clocked(step_times(loaded, request.samples)))
            else:
                positions = [
                    np.frombuffer(frame, np.int64).reshape(request.samples, -1) for frame in frames[1:]
                ]
                for timed, slices in sample(Loaded(program, kernels), request, positions):
                    channel.send(timed, *slices)
        except Closed:
            raise
        except Exception as error:
            reason = explain(error, program.launches[-1].site)
            if isinstance(request, Replay):
                channel.send(Outcome(finished=False, clues=(reason,)))
            else:
                channel.send(
                    Clocked(failure=reason) if isinstance(request, Clock) else Sample(failure=reason)
                )


def _replay(
    program: Program, inputs: Sequence[bytearray], kernels: Kernels, choice: int
) -> tuple[Outcome, list[Array]]:
    loaded = Loaded(program, kernels)
    given = loaded.upload(inputs)
    loaded.run_checked(choice)
    site = program.launches[-1].site
    for each, storage, data in zip(program.inputs, loaded.storages, given, strict=False):
        if not torch.equal(storage[: len(data)].cpu(), data):
            raise Stop(clue("input_changed_by_torch", site, name=each.name))
    return Outcome(finished=True, output_site=site), [host_bytes(output) for output in loaded.outputs]
