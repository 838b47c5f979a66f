"""Generates text with a student's kernels in the stages that have them, checking every call."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch

from tilecamp.capstone.agreement import Stock
from tilecamp.capstone.decoding import Decoder
from tilecamp.capstone.generation import Replay
from tilecamp.capstone.llama_hooks import Operators
from tilecamp.capstone.protocol import Generate, Generation, Remark
from tilecamp.capstone.step.model import StageDecoder
from tilecamp.capstone.step.stages import PRODUCT, StepStage, product_key, stages_of
from tilecamp.exercises import decoding_stock
from tilecamp.exercises.spec import Exercise
from tilecamp.judge.trial import severity
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.llama_log import Usage
from tilecamp.records.program import Program

ALLOWED = 2**-5
"""A call's error, as a share of its result's length. Rounding to bfloat16 causes about a tenth of it."""


def operators_of(stages: Mapping[str, StepStage], kernels: Operators) -> Operators:
    """For each stage: the student's kernel, or else stock PyTorch, around their product if they have one."""

    def operator(name: str, stage: StepStage) -> Callable[..., Any]:
        product = kernels.get(product_key(name))
        return kernels.get(name) or (partial(stage.stock, product=product) if product else stage.stock)

    return {name: operator(name, stage) for name, stage in stages.items()}


def _in_float32(argument: Any) -> Any:
    if not torch.is_tensor(argument):
        return argument
    return argument.float() if argument.is_floating_point() else argument.clone()


class CheckedStep:
    """Holds each call of a student's Program to stock PyTorch in float32, and stops at the first fault."""

    def __init__(
        self, model: Any, request: Generate, programs: Mapping[str, Program], replay: Replay
    ) -> None:
        """`programs` are named after their stages, or by `product_key`."""
        self.stages = stages_of(model.config.to_dict(), request.cache_length, request.weights)
        self.decoder = StageDecoder(model, request)
        self.stock_decoder = Decoder(model, request.prompt, request.count)
        self._programs, self._replay = programs, replay
        self._calls = Counter[str]()
        self._running = ""

    def generate(self) -> tuple[Generation, Stock | None]:
        """The result, and the stock model's logits for further comparisons."""
        kernels = {name: partial(self._call, name) for name in self._programs}
        self.decoder.operators = operators_of(self.stages, kernels)
        try:
            ours = self.decoder.decode()
        except Stop as stop:
            shape = self._programs[self._running].inputs[0].view.shape
            return Generation(remarks=(Remark(stop.clue, self._running, shape),)), None
        stock = Stock(self.stock_decoder, ours.tokens)
        unforced = stock.decoded if stock.decoded.tokens == ours.tokens else self.stock_decoder.decode()
        generated = Generation(
            agreement=stock.agreement(ours),
            tokens=tuple(ours.tokens),
            stock_tokens=tuple(unforced.tokens),
            usage={
                name: Usage(calls, calls * len(self._programs[name].launches), 0)
                for name, calls in self._calls.items()
            },
        )
        return generated, stock

    def _stock_of(self, name: str) -> tuple[Exercise, Callable[..., Any]]:
        stage = self.stages.get(name)
        return (stage.exercise, stage.stock) if stage else (PRODUCT, decoding_stock.gemv)

    def _call(self, name: str, *arguments: Any) -> Any:
        self._running = name
        self._calls[name] += 1
        program, (exercise, stock) = self._programs[name], self._stock_of(name)
        updated = [at for at, operand in enumerate(exercise.inputs) if operand.in_place]
        before = [torch.zeros(()), *(arguments[at].clone() for at in updated)]
        wide = [*map(_in_float32, arguments)]
        wanted = [stock(*wide), *(wide[at] for at in updated)]
        output, clues = self._replay(program, arguments[: len(program.inputs)])
        for seen in (seen for seen in clues if severity(seen) in ("error", "not_graded")):
            raise Stop(seen)
        actual = [output, *(arguments[at] for at in updated)]
        for operand, ours, stocks, old in zip(exercise.results, actual, wanted, before, strict=True):
            about = {"name": exercise.function, "call": self._calls[name], "result": operand.name}
            _require_close(ours, stocks, old, program.launches[-1].site, about)
        return output


def _require_close(actual: Any, wanted: Any, before: Any, site: Site | None, about: dict[str, Any]) -> None:
    """An updated tensor's error is measured against what should have changed. Raises Stop."""
    if not actual.is_floating_point():
        if (got := actual.tolist()) != wanted.tolist():
            raise Stop(clue("decode_wrong_number", site, got=got, wanted=wanted.tolist(), **about))
    elif count := int((~actual.isfinite()).sum()):
        raise Stop(clue("decode_not_finite", site, count=count, **about))
    elif (error := (actual - wanted).norm()) > ALLOWED * (length := (wanted - before).norm()):
        share = f"{float(error / length):.0%}"
        raise Stop(clue("decode_wrong_call", site, error=share, allowed=f"{ALLOWED:.0%}", **about))


def calls_of_a_step(decoder: StageDecoder, operators: Operators) -> dict[str, list[Sequence[Any]]]:
    """Run the first step, and give the arguments of each stage's calls."""
    calls: dict[str, list[Sequence[Any]]] = {name: [] for name in operators}

    def noting(name: str, *arguments: Any) -> Any:
        calls[name].append(arguments)
        return operators[name](*arguments)

    decoder.operators = {name: partial(noting, name) for name in operators}
    decoder.start()
    decoder.operators = operators
    return calls
