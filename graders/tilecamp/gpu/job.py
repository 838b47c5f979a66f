"""The worker that holds the GPU. It serves one exercise of one hand-in, and never holds an expected value."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from tilecamp.gpu.launch_times import step_times
from tilecamp.gpu.peers import load_compiler
from tilecamp.gpu.replay import Kernels, Loaded, explain, host_bytes
from tilecamp.gpu.timing import compile_peer, sample
from tilecamp.languages.interface import Language, kernel_languages
from tilecamp.records.clues import Stop, clue
from tilecamp.records.outcome import Outcome, packed
from tilecamp.records.program import Program
from tilecamp.records.requests import Adopt, Clock, CompilePeer, Prepare, Replay, Sample, Time
from tilecamp.sandbox.calls import Reply, serve
from tilecamp.sandbox.channel import Channel


def preload() -> None:
    """For a fork server. Importing this module has imported PyTorch, which starts CUDA only when used."""


def _check(language: Language | None, channel: Channel) -> None:
    """For checks, where a print in a kernel must not count against it: every thread would repeat it."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    # A worker that was started ahead of need gets this done while it waits.
    _ = language and language.backend
    run(channel)


checks = SimpleNamespace(**{name: partial(_check, each) for name, each in kernel_languages().items()})
"""A job for each language, such as `checks.NAME`."""
checks.binaries = partial(_check, None)


def run(channel: Channel) -> None:
    serve_kernels(
        channel, {Adopt: _adopt, Replay: _replay, CompilePeer: _compile_peer, Time: _time, Clock: _clock}
    )


def serve_on_gpu(
    channel: Channel,
    handlers: Mapping[Any, Callable[..., Any]],
    prepare: Callable[[Sequence[Program]], object] = lambda _: None,
) -> None:
    """Serve a Cuda client, which first asks to prepare no Programs, to learn whether the GPU works."""

    def check_or_prepare(_: Prepare, *programs: Program) -> None:
        if programs:
            prepare(programs)
        elif int(torch.ones(8, device="cuda").sum()) != 8:
            raise RuntimeError("the GPU gives wrong results")

    serve(channel, {Prepare: check_or_prepare, **handlers})


def serve_kernels(channel: Channel, handlers: Mapping[Any, Callable[..., Any]]) -> None:
    """Serve a Cuda client with handlers that take the compiled Kernels first."""
    kernels = Kernels()
    serve_on_gpu(channel, {kind: partial(each, kernels) for kind, each in handlers.items()}, kernels.prepare)


@contextmanager
def running(program: Program) -> Iterator[None]:
    """Around a run of this Program: an error stops the request, with a Clue that says whose it is."""
    try:
        yield
    except Exception as error:
        raise Stop(explain(error, program.launches[-1].site)) from None


def require_unchanged(loaded: Loaded, originals: Sequence[Any]) -> None:
    program = loaded.program
    for each, storage, data in zip(program.inputs, loaded.storages, originals, strict=False):
        if not each.in_place and not torch.equal(storage[: len(data)].cpu(), data):
            raise Stop(clue("input_changed_by_torch", program.launches[-1].site, name=each.name))


def _adopt(kernels: Kernels, _: Adopt, program: Program, *frames: bytes) -> int:
    return kernels.adopt(program, frames)


def _replay(kernels: Kernels, request: Replay, program: Program, *inputs: bytearray) -> Reply[Outcome]:
    with running(program):
        loaded = Loaded(program, kernels)
        originals = loaded.upload(inputs)
        loaded.run_checked(request.choice)
        require_unchanged(loaded, originals)
        outputs = [host_bytes(output) for output in loaded.outputs]
        unwritten = packed(loaded.unwritten(partial(loaded.run_checked, request.choice)))
        return Reply(
            Outcome(finished=True, output_site=program.launches[-1].site, unwritten=unwritten), outputs
        )


def _compile_peer(kernels: Kernels, request: CompilePeer, *programs: Program) -> None:
    """An error here ends the worker, and so is ours and not the answer's."""
    load_compiler()
    if request.timing:
        compile_peer(Loaded(programs[0], kernels), request.timing)


def _time(kernels: Kernels, request: Time, program: Program, *frames: bytearray) -> Iterator[Reply[Sample]]:
    with running(program):
        positions = [np.frombuffer(frame, np.int64).reshape(request.samples, -1) for frame in frames]
        for timed, slices in sample(Loaded(program, kernels), request, positions):
            yield Reply(timed, slices)


def _clock(
    kernels: Kernels, request: Clock, program: Program, *inputs: bytearray
) -> Sequence[Sequence[float]]:
    with running(program):
        loaded = Loaded(program, kernels)
        loaded.upload(inputs)
        return step_times(loaded, request.samples)
