"""The worker that holds the model and the compiled kernels on the GPU. It never imports an answer."""

import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from msgspec.structs import replace

from tilecamp.capstone.agreement import Stock
from tilecamp.capstone.decoding import Decoder, Step
from tilecamp.capstone.generation import CheckedOperator, generate
from tilecamp.capstone.gpu_replay import DirectKernels, Resident
from tilecamp.capstone.llama_hooks import Operators, fits_a_graph, swapped
from tilecamp.capstone.models import random_model
from tilecamp.capstone.protocol import Build, Compile, Generate, Generation, Remark, Weight
from tilecamp.gpu.job import running, serve_on_gpu
from tilecamp.records.clues import Clue, clue
from tilecamp.records.llama_log import Mode, Speed
from tilecamp.records.program import Program
from tilecamp.sandbox.channel import Channel

ROUNDS = 5
"""Timed runs of each side in each mode, after one that is not timed."""


class Compiled:
    def __init__(self, names: Sequence[str], programs: Sequence[Program]) -> None:
        self.programs: dict[str, list[Program]] = {}
        for name, program in zip(names, programs, strict=True):
            self.programs.setdefault(name, []).append(program)
        kernels = DirectKernels()
        kernels.prepare(programs)
        self._resident = cache(lambda number: Resident(programs[number], kernels))
        self._numbers = {id(program): number for number, program in enumerate(programs)}

    def watched(self) -> dict[str, CheckedOperator]:
        return {
            name: CheckedOperator(name, programs, self.replay) for name, programs in self.programs.items()
        }

    def unwatched(self) -> Operators:
        return {name: self._operator(programs) for name, programs in self.programs.items()}

    def _operator(self, programs: Sequence[Program]) -> Callable[..., Any]:
        runs = {each.inputs[0].view.shape: self._resident(self._numbers[id(each)]).run for each in programs}
        tensors = len(programs[0].inputs)
        return lambda *arguments: runs[arguments[0].shape](arguments[:tensors])

    def replay(self, program: Program, tensors: Sequence[Any]) -> tuple[Any, Sequence[Clue]]:
        with running(program):
            output = self._resident(self._numbers[id(program)]).run(tensors, poisoned=True)
            torch.cuda.synchronize()
        return output, ()


class ModelJob:
    """The handlers of the requests, in the order in which those come."""

    def serve(self, channel: Channel) -> None:
        # Every thread would repeat a print in a kernel, at every call.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        serve_on_gpu(
            channel,
            {Build: self.build, Weight: self.set_weight, Compile: self.compile, Generate: self.generate},
        )

    def build(self, request: Build) -> None:
        self._model = random_model(request.config, "cuda")

    def set_weight(self, request: Weight, data: bytearray) -> None:
        parameter = self._model.get_parameter(request.name)
        parameter.copy_(torch.frombuffer(data, dtype=torch.bfloat16).view(parameter.shape))

    def compile(self, request: Compile, *programs: Program) -> None:
        self._compiled = Compiled(request.names, programs)

    def generate(self, request: Generate) -> Generation:
        return _generate(Decoder(self._model, request.prompt, request.count), self._compiled)


def run(channel: Channel) -> None:
    ModelJob().serve(channel)


@torch.inference_mode()
def _generate(decoder: Decoder, compiled: Compiled) -> Generation:
    generated, stock = generate(decoder, compiled.watched())
    # Wrong operators have no speed worth knowing.
    if stock is None or generated.remarks or not (generated.agreement and generated.agreement.holds):
        return generated
    operators = compiled.unwatched()
    modes: dict[Mode, tuple[Step, Step]] = {"eager": (decoder.step, decoder.step)}
    if fits_a_graph(decoder.model):
        with swapped(decoder.model, operators):
            recorded = decoder.recorded_step()
        modes["graph"] = recorded, decoder.recorded_step()
    else:
        generated = replace(generated, remarks=(Remark(clue("llama_no_graph")),))
    if remarks := _unlike_when_timed(decoder, operators, modes, stock, generated.tokens):
        return replace(generated, remarks=remarks)
    return replace(generated, speeds=tuple(_speed(decoder, operators, *each) for each in modes.items()))


def _sides(decoder: Decoder, operators: Operators) -> tuple[AbstractContextManager[None], ...]:
    """Ours, and then stock PyTorch's."""
    return swapped(decoder.model, operators), nullcontext()


def _unlike_when_timed(
    decoder: Decoder,
    operators: Operators,
    modes: Mapping[Mode, tuple[Step, Step]],
    stock: Stock,
    tokens: Sequence[int],
) -> tuple[Remark, ...]:
    """Each of the steps that will be timed must give the right logits too."""
    for mode, steps in modes.items():
        for side, step in zip(_sides(decoder, operators), steps, strict=True):
            with side:
                if not stock.agreement(decoder.decode(tokens, step)).holds:
                    return (Remark(clue("llama_timed_wrong", mode=mode)),)
    return ()


def _speed(decoder: Decoder, operators: Operators, mode: Mode, steps: tuple[Step, Step]) -> Speed:
    samples: tuple[list[float], list[float]] = [], []
    for _ in range(ROUNDS):
        for side, step, taken in zip(_sides(decoder, operators), steps, samples, strict=True):
            with side:
                taken.append(decoder.tokens_per_second(step))
    return Speed(mode, *(round(statistics.median(taken), 2) for taken in samples))
