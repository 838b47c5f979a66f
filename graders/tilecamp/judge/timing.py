"""Timing a case on the GPU, with every timed output checked against the reference."""

import math
import secrets
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from tilecamp import limits
from tilecamp.exercises.cases import input_values, scalar_values, shape_of
from tilecamp.exercises.spec import Benchmark, Case, Exercise
from tilecamp.gpu.client import Cuda
from tilecamp.judge.compare import Expectation
from tilecamp.judge.patterns import naming
from tilecamp.records.clues import Site, Stop, clue
from tilecamp.records.dtypes import DTYPES, Array, is_float
from tilecamp.records.program import Program
from tilecamp.records.requests import Sample, Time
from tilecamp.sandbox.worker import GraderFault
from tilecamp.simulator.client import as_array

SAMPLES = 40
FEWEST_SAMPLES = 5
KEPT_BYTES = limits.GIB
"""For what comes back from all runs. Results that cannot be checked in slices get fewer runs."""
LARGEST_INTEGER = 2**63 - 1
SPOT_CHECKED_ELEMENTS = 1 << 17
"""About how much of each tensor comes back from each timed run."""
MOST_POSITIONS = 1 << 14
COUPLED_POSITIONS = 32
"""With a coupled axis, each run returns one slice of the inputs, and this many positions of its result."""

Sampler = Callable[[Time, Sequence[Array]], Sequence[tuple[Sample, Sequence[bytearray]]]]
"""Makes the timed runs that a `Time` asks for, given the positions to spot-check."""


@dataclass(frozen=True)
class Timing:
    samples: tuple[float, ...]
    peer_samples: tuple[float, ...]
    max_error: float

    @property
    def microseconds(self) -> float:
        return statistics.median(self.samples)

    @property
    def peer_microseconds(self) -> float:
        return statistics.median(self.peer_samples)


def _count(exercise: Exercise, benchmark: Benchmark, case: Case, axis: str) -> int:
    """How many positions along an axis come back from each run."""
    if benchmark.coupled:
        return COUPLED_POSITIONS if axis == benchmark.coupled else 1
    widest = max(math.prod(shape_of(each, case)) for each in exercise.operands if axis in each.axes)
    return min(max(SPOT_CHECKED_ELEMENTS * case.sizes[axis] // widest, 4), MOST_POSITIONS)


def _positions(extent: int, count: int, generator: np.random.Generator) -> Array:
    """For each sample, where along an axis to look: both ends, and places that the kernel cannot foresee."""
    if count >= extent:
        return np.tile(np.arange(extent, dtype=np.int64), (SAMPLES, 1))
    positions = generator.integers(extent, size=(SAMPLES, count), dtype=np.int64)
    if count == 1:
        positions[:2, 0] = 0, extent - 1
    else:
        positions[:, :2] = 0, extent - 1
    return positions


def _only_at(exercise: Exercise, at: Array) -> Exercise:
    """The exercise, with results at just these positions of its coupled axis."""
    functions = {name: getattr(exercise, name) for name in ("reference", "tolerance", "ties")}
    bound: dict[str, Any] = {name: partial(each, at=at) for name, each in functions.items() if each}
    return replace(exercise, **bound)


def _bounds(exercise: Exercise, case: Case, sliced: Case) -> dict[int, tuple[int, int]]:
    """The range of each input of integers: its axis for indices, and else what is drawn for a slice."""
    bounds, drawn = {}, cache(partial(input_values, exercise, sliced))
    for number, each in enumerate(exercise.inputs):
        if each.indexes and not each.as_shares:
            bounds[number] = 0, case.sizes[each.indexes]
        elif not is_float(each.dtype):
            low, high = int(drawn()[number].min()), int(drawn()[number].max())
            bounds[number] = min(low, LARGEST_INTEGER - 1), min(high + 1, LARGEST_INTEGER)
    return bounds


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__name__}"


def time_case(gpu: Cuda, exercise: Exercise, benchmark: Benchmark, case: Case, program: Program) -> Timing:
    """Raises Stop if the Program fails, or if any timed run gives a wrong result."""
    return checked_timing(partial(gpu.time, program), exercise, benchmark, case, program.launches[-1].site)


def checked_timing(
    sampler: Sampler, exercise: Exercise, benchmark: Benchmark, case: Case, site: Site | None
) -> Timing:
    """`site` is blamed for a wrong result."""
    generator = np.random.default_rng()
    axes = (*benchmark.independent, benchmark.coupled) if benchmark.coupled else benchmark.independent
    positions = {
        axis: _positions(case.sizes[axis], _count(exercise, benchmark, case, axis), generator)
        for axis in axes
    }
    operands, inputs = (*exercise.inputs, *exercise.results), len(exercise.inputs)
    cuts = [benchmark.independent] * inputs + [axes] * len(exercise.results)
    slices = [
        replace(case, sizes={**case.sizes, **{axis: positions[axis].shape[1] for axis in cut}})
        for cut in cuts
    ]
    shapes = list(map(shape_of, operands, slices))
    size = sum(
        math.prod(shape) * DTYPES[each.dtype].itemsize for each, shape in zip(operands, shapes, strict=True)
    )
    count = min(max(KEPT_BYTES // size, FEWEST_SAMPLES), SAMPLES)
    request = Time(
        peer=_name(benchmark.peer),
        saved=_name(benchmark.saved) if benchmark.saved else "",
        samples=count,
        seed=secrets.randbits(62),
        spot_checked=tuple(
            tuple(axes.index(axis) if axis in cut else None for axis in each.axes)
            for each, cut in zip(operands, cuts, strict=True)
        ),
        bounds=_bounds(exercise, case, slices[0]),
        deterministic=exercise.deterministic,
        spec=exercise.text,
        scalars=scalar_values(case),
        compiled=benchmark.compiled,
    )
    samples = sampler(request, [each[:count] for each in positions.values()])
    largest = 0.0
    for number, (sample, frames) in enumerate(samples):
        if len(frames) != len(operands) or not (sample.microseconds > 0 and sample.peer_microseconds > 0):
            raise GraderFault("the GPU worker sent a sample that makes no sense")
        arrays = list(map(as_array, frames, (each.dtype for each in operands), shapes))
        asked = _only_at(exercise, positions[benchmark.coupled][number]) if benchmark.coupled else exercise
        results = Expectation(asked, arrays[:inputs], request.scalars).compare(*arrays[inputs:])
        for result in results:
            if not result.right:
                wrong = result.wrong
                seen = clue("timed_output_wrong", site, count=int(wrong.sum()), total=wrong.size)
                raise Stop(naming(exercise, result.operand, seen))
        largest = max(largest, results.max_error or 0)
    return Timing(
        tuple(round(sample.microseconds, 3) for sample, _ in samples),
        tuple(round(sample.peer_microseconds, 3) for sample, _ in samples),
        largest,
    )
