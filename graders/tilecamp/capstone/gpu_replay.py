"""Replays a Program on tensors that are already on the GPU, with as little work on the host as can be.

A decoding step makes dozens of calls that each keep the GPU busy for a few microseconds, so all that can
be settled once is settled here. A call allocates, makes any views, and starts the compiled functions.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch

from tilecamp.gpu.replay import Kernels
from tilecamp.languages.interface import Launcher, backend
from tilecamp.records.clues import Site, Stop
from tilecamp.records.dtypes import DTYPES, POISON
from tilecamp.records.program import (
    WIDEST_ACCESS,
    Candidate,
    Copy,
    Fill,
    Launch,
    Program,
    Scalar,
    View,
    contiguous_strides,
    operands,
)

Getter = Callable[[list[Any]], Any]
"""From a tensor for each storage to one argument."""


class DirectKernels(Kernels):
    def _compile(self, kernel: Any, candidate: Candidate, site: Site | None) -> Launcher:
        return backend(kernel).build_direct(kernel, candidate, site)


class Resident:
    """A Program that is ready to run. Raises Stop if a launch has no candidate that compiled.

    Its inputs must start where their storages do. Those that it updates in place are updated.
    """

    def __init__(self, program: Program, kernels: Kernels) -> None:
        self._wholes = [given.view for given in program.inputs]
        self._wholes += [
            _whole(program, storage) for storage in range(len(self._wholes), len(program.storage_bytes))
        ]
        self._made = [
            (view.shape, getattr(torch, view.dtype)) for view in self._wholes[len(program.inputs) :]
        ]
        self._steps: list[tuple[Launcher, list[Getter]]] = []
        for step in program.steps:
            match step:
                case Fill():
                    self._add(lambda pair: pair[0].fill_(pair[1]), (step.target, step.value))
                case Copy():
                    self._add(lambda pair: pair[0].copy_(pair[1]), (step.target, step.source))
                case Launch():
                    self._add(*_first_built(program, step, kernels))
        self._output = self._getter(program.outputs[0])

    def run(self, inputs: Sequence[Any], poisoned: bool = False) -> Any:
        device = inputs[0].device
        made = [torch.empty(shape, dtype=dtype, device=device) for shape, dtype in self._made]
        if poisoned:
            for tensor in made:
                tensor.view(-1).view(torch.uint8).fill_(POISON)
        storages = [*inputs, *made]
        for start, getters in self._steps:
            start([get(storages) for get in getters])
        return self._output(storages)

    def _add(self, start: Launcher, arguments: Sequence[View | Scalar]) -> None:
        self._steps.append((start, [self._getter(each) for each in arguments]))

    def _getter(self, argument: View | Scalar) -> Getter:
        if isinstance(argument, Scalar):
            value = argument.value
            return lambda storages: value
        number, whole = argument.storage, self._wholes[argument.storage]
        layout = argument.shape, argument.strides, argument.offset if argument.size else 0
        if argument == whole:
            return itemgetter(number)
        if argument.dtype == whole.dtype:
            return lambda storages: storages[number].as_strided(*layout)
        dtype = getattr(torch, argument.dtype)
        usable = argument.end_byte
        return lambda storages: (
            storages[number].view(-1).view(torch.uint8)[:usable].view(dtype).as_strided(*layout)
        )


def _whole(program: Program, storage: int) -> View:
    """What to allocate a storage as. If a step uses all of it as one tensor, that step needs no view."""
    nbytes = program.storage_bytes[storage]
    for view in (each for step in program.steps for each in operands(step) if isinstance(each, View)):
        if view == View(storage, view.dtype, view.shape, contiguous_strides(view.shape)) and (
            view.size * DTYPES[view.dtype].itemsize == nbytes > 0
        ):
            return view
    return View(storage, "uint8", (nbytes + WIDEST_ACCESS,), (1,))


def _first_built(
    program: Program, launch: Launch, kernels: Kernels
) -> tuple[Launcher, Sequence[View | Scalar]]:
    """Like an autotuner, pass over a candidate that does not compile."""
    for candidate in launch.candidates[:-1]:
        try:
            return kernels.launcher(program, candidate), candidate.arguments
        except Stop:
            continue
    return kernels.launcher(program, launch.candidates[-1]), launch.candidates[-1].arguments
