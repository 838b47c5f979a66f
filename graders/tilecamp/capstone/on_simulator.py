"""The model runs here, on the CPU, and sends each call of an operator to the simulator's workers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from tilecamp import limits
from tilecamp.capstone.answers import OperatorAnswer
from tilecamp.capstone.decoding import Decoder
from tilecamp.capstone.generation import CheckedOperator, Replay, generate
from tilecamp.capstone.protocol import Generate, Generation
from tilecamp.records.clues import Clue, Stop
from tilecamp.records.program import Program
from tilecamp.sandbox.pool import Pool
from tilecamp.simulator.client import Simulator
from tilecamp.simulator.emulator_client import Emulator
from tilecamp.simulator.gaps import compiling_is_on
from tilecamp.simulator.stand_in_client import BackedSimulator


@contextmanager
def simulators(pool: Pool, arch: str, progress: Callable[[], object]) -> Iterator[Callable[[str], Replay]]:
    """Gives a function that starts a simulator for a language. `progress` hears of each replay."""
    with ExitStack() as stack:
        # Between its own operations PyTorch's threads spin, on cores that the simulator needs.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(max(torch.get_num_threads() // 2, 1))

        def start(language: str) -> Replay:
            worker = (pool, language, arch)
            emulator = stack.enter_context(Emulator(*worker)) if compiling_is_on() else None
            return partial(_replay, stack.enter_context(BackedSimulator(*worker, emulator)), progress)

        yield start


def run_on_simulator(
    pool: Pool,
    arch: str,
    model: Any,
    answers: Mapping[str, OperatorAnswer],
    request: Generate,
    progress: Callable[[], object],
) -> Generation:
    with simulators(pool, arch, progress) as start:
        operators = {
            name: CheckedOperator(name, answer.programs, start(answer.exercise.language))
            for name, answer in answers.items()
        }
        return generate(Decoder(model, request.prompt, request.count), operators)[0]


def _replay(
    simulator: Simulator, progress: Callable[[], object], program: Program, tensors: Sequence[Any]
) -> tuple[Any, Sequence[Clue]]:
    # A worker's time limit is meant for one check, and a long text takes more.
    if simulator.worker().spent > limits.SIMULATE_SECONDS / 2:
        simulator.close()
    replayed = simulator.replay(program, [each.view(torch.uint8).numpy().tobytes() for each in tensors])
    if not replayed.outcome.finished:
        raise Stop(replayed.outcome.clues[-1])
    progress()
    output, *updated = (
        torch.from_numpy(values.view(np.uint8)).view(getattr(torch, view.dtype))
        for values, view in zip(replayed.outputs, program.outputs, strict=True)
    )
    in_place = (tensor for tensor, given in zip(tensors, program.inputs, strict=True) if given.in_place)
    for tensor, values in zip(in_place, updated, strict=True):
        tensor.copy_(values)
    return output, replayed.outcome.clues
