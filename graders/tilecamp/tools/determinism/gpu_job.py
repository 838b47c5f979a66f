"""The GPU worker of the determinism report: it runs a Program many times on the same inputs."""

import time
from collections.abc import Sequence

import numpy as np
import torch

from tilecamp.clues import Stop, clue
from tilecamp.devices.cuda.replay import Kernels, Loaded, explain
from tilecamp.devices.cuda.timing import FEWEST_SAMPLES, WARM_UP_RUNS, Stopwatch, fastest, host_bytes
from tilecamp.devices.protocol import Answer, Prepare
from tilecamp.dtypes import DTYPES, Array
from tilecamp.program import read_program
from tilecamp.tools.determinism.gpu import Repeat, Repeated
from tilecamp.tools.determinism.tally import Tally
from tilecamp.workers.channel import Channel

SAMPLES = 30
SECONDS = 10
"""For the timed runs, and again for the compared ones. The report says how many there were."""


def run(channel: Channel) -> None:
    kernels = Kernels()
    while True:
        request, frames = channel.receive(Prepare | Repeat)
        if isinstance(request, Prepare):
            torch.cuda.synchronize()
            kernels.prepare([read_program(bytes(frame)) for frame in frames])
            channel.send(Answer())
            continue
        program = read_program(bytes(frames[0]))
        outputs: Sequence[Array] = ()
        try:
            reply, outputs = _repeat(Loaded(program, kernels), frames[1:], request.runs)
        except Exception as error:
            reply = Repeated(failure=explain(error, program.launches[-1].site))
        channel.send(reply, *(output.view(np.uint8) for output in outputs))


def _repeat(loaded: Loaded, inputs: Sequence[bytearray], runs: int) -> tuple[Repeated, Sequence[Array]]:
    originals = loaded.upload(inputs)
    watch = Stopwatch(loaded)
    actions = fastest(loaded, watch.elapsed)

    def outputs() -> list[Array]:
        views = zip(loaded.outputs, loaded.program.outputs, strict=True)
        return [host_bytes(tensor).view(DTYPES[view.dtype]) for tensor, view in views]

    times: list[float] = []
    deadline = time.monotonic() + SECONDS
    while len(times) < WARM_UP_RUNS + (SAMPLES if time.monotonic() < deadline else FEWEST_SAMPLES):
        times.append(watch.elapsed(actions))
    tally, deadline = Tally(outputs()), time.monotonic() + SECONDS
    tally.add(tally.first)
    for _ in range(runs - 1):
        watch.elapsed(actions)
        tally.add(outputs())
        if time.monotonic() > deadline:
            break
    for given, storage, original in zip(loaded.program.inputs, loaded.storages, originals, strict=False):
        if not torch.equal(storage[: len(original)].cpu(), original):
            raise Stop(clue("input_changed_by_torch", loaded.program.launches[-1].site, name=given.name))
    return Repeated(tally.repeats, tuple(times[WARM_UP_RUNS:])), tally.first
