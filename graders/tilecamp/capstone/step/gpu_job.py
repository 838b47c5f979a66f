"""The GPU's worker for a whole step: it checks the step, records it as a graph, and times it."""

import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from msgspec.structs import replace

from tilecamp.capstone.decoding import recorded
from tilecamp.capstone.gpu_job import ROUNDS, ModelJob
from tilecamp.capstone.protocol import Generate, Generation, Remark, StageTime
from tilecamp.capstone.step.generation import CheckedStep, calls_of_a_step, operators_of
from tilecamp.records.clues import clue
from tilecamp.records.llama_log import Speed
from tilecamp.sandbox.channel import Channel

REPLAYS = 10
"""Of one graph between two readings of the clock."""
COPIED_BYTES = 1 << 28


class StepJob(ModelJob):
    @torch.inference_mode()
    def generate(self, request: Generate) -> Generation:
        programs = {name: program for name, (program,) in self._compiled.programs.items()}
        step = CheckedStep(self._model, request, programs, self._compiled.replay)
        generated, stock = step.generate()
        # Wrong kernels have no speed worth knowing.
        if stock is None or not (generated.agreement and generated.agreement.holds):
            return generated
        step.decoder.operators = operators = operators_of(step.stages, self._compiled.unwatched())
        sides = [(decoder, decoder.recorded_step()) for decoder in (step.decoder, step.stock_decoder)]
        # Launches may overlap only in the graph, so its results are checked too.
        if not all(stock.agreement(each.decode(generated.tokens, graph)).holds for each, graph in sides):
            return replace(generated, remarks=(Remark(clue("decode_timed_wrong")),))
        rounds = [[decoder.tokens_per_second(graph) for decoder, graph in sides] for _ in range(ROUNDS)]
        speed = Speed("graph", *(round(statistics.median(side), 2) for side in zip(*rounds, strict=True)))
        # In order: timing the last stage moves the position past the end of the cache.
        times = {
            name: StageTime(
                _microseconds(partial(_call_each, operators[name], calls)),
                _microseconds(partial(_call_each, step.stages[name].stock, calls)),
            )
            for name, calls in calls_of_a_step(step.decoder, operators).items()
        }
        source = torch.empty(COPIED_BYTES, dtype=torch.uint8, device="cuda").random_()
        copy_gbps = 2 * COPIED_BYTES / _microseconds(source.clone) / 1000
        return replace(generated, speeds=(speed,), times=times, copy_gbps=copy_gbps)


def _call_each(operator: Callable[..., Any], calls: Sequence[Sequence[Any]]) -> None:
    for arguments in calls:
        operator(*arguments)


def _microseconds(work: Callable[[], object]) -> float:
    """As a graph of its own, on the GPU's clock."""
    replay, samples = recorded(work), []
    for _ in range(ROUNDS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        replay()
        start.record()
        for _ in range(REPLAYS):
            replay()
        end.record()
        end.synchronize()
        samples.append(1000 * start.elapsed_time(end) / REPLAYS)
    return float(statistics.median(samples))


def run(channel: Channel) -> None:
    StepJob().serve(channel)
