"""Timing a case on the GPU, with every timed output checked against the reference."""

import math
import secrets
import statistics
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tilecamp.clues import Stop, clue
from tilecamp.devices.clients import as_array
from tilecamp.devices.cuda.client import Cuda
from tilecamp.devices.protocol import Time
from tilecamp.dtypes import Array
from tilecamp.exercises.cases import scalar_values, shape_of
from tilecamp.exercises.spec import Benchmark, Case, Exercise
from tilecamp.judge.compare import Expectation
from tilecamp.program import Program
from tilecamp.workers.worker import GraderFault

SAMPLES = 40
PROBED_ELEMENTS = 1 << 17
"""About how much of each tensor comes back from each timed run."""
MOST_POSITIONS = 1 << 14
COUPLED_POSITIONS = 32
"""With a coupled axis, each run returns one slice of the inputs, and this many positions of its result."""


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
    widest = max(
        math.prod(shape_of(each, case)) for each in (*exercise.inputs, exercise.output) if axis in each.axes
    )
    return min(max(PROBED_ELEMENTS * case.sizes[axis] // widest, 4), MOST_POSITIONS)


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
    """The exercise, with a result at just these positions of its coupled axis."""
    return replace(
        exercise, reference=partial(exercise.reference, at=at), tolerance=partial(exercise.tolerance, at=at)
    )


def time_case(gpu: Cuda, exercise: Exercise, benchmark: Benchmark, case: Case, program: Program) -> Timing:
    """Raises Stop if the Program fails, or if any timed run gives a wrong result."""
    generator = np.random.default_rng()
    axes = (*benchmark.independent, benchmark.coupled) if benchmark.coupled else benchmark.independent
    positions = {
        axis: _positions(case.sizes[axis], _count(exercise, benchmark, case, axis), generator)
        for axis in axes
    }
    operands = (*exercise.inputs, exercise.output)
    cuts = [(each, axes if each is exercise.output else benchmark.independent) for each in operands]
    request = Time(
        peer=f"{benchmark.peer.__module__}:{benchmark.peer.__name__}",
        samples=SAMPLES,
        seed=secrets.randbits(62),
        probed=tuple(
            tuple(axes.index(axis) if axis in cut else None for axis in each.axes) for each, cut in cuts
        ),
        bounds={number: case.sizes[each.indexes] for number, each in enumerate(operands) if each.indexes},
        deterministic=exercise.deterministic,
        spec=exercise.source,
        scalars=scalar_values(case),
    )
    shapes = [
        shape_of(each, Case({**case.sizes, **{axis: positions[axis].shape[1] for axis in cut}}))
        for each, cut in cuts
    ]
    samples = gpu.time(program, request, list(positions.values()))
    largest = 0.0
    for number, (sample, frames) in enumerate(samples):
        if len(frames) != len(operands) or not (sample.microseconds > 0 and sample.peer_microseconds > 0):
            raise GraderFault("the GPU worker sent a sample that makes no sense")
        *inputs, output = (
            as_array(frame, each.dtype, shape)
            for frame, each, shape in zip(frames, operands, shapes, strict=True)
        )
        asked = _only_at(exercise, positions[benchmark.coupled][number]) if benchmark.coupled else exercise
        result = Expectation(asked, inputs, request.scalars).compare(output)
        if not result.right:
            site = program.launches[-1].site
            raise Stop(
                clue("timed_output_wrong", site, count=int(result.wrong.sum()), total=result.wrong.size)
            )
        largest = max(largest, result.max_error or 0)
    return Timing(
        tuple(round(sample.microseconds, 3) for sample, _ in samples),
        tuple(round(sample.peer_microseconds, 3) for sample, _ in samples),
        largest,
    )
