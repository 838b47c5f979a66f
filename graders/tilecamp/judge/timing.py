"""Timing a case on the GPU, with every timed output checked against the reference."""

import math
import secrets
import statistics
from dataclasses import dataclass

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


def _positions(exercise: Exercise, case: Case, axis: str, generator: np.random.Generator) -> Array:
    """For each sample, where along an axis to look: both ends, and places that the kernel cannot foresee."""
    extent = case.sizes[axis]
    widest = max(
        math.prod(shape_of(each, case)) for each in (*exercise.inputs, exercise.output) if axis in each.axes
    )
    count = min(max(PROBED_ELEMENTS * extent // widest, 4), MOST_POSITIONS)
    if count >= extent:
        return np.tile(np.arange(extent, dtype=np.int64), (SAMPLES, 1))
    positions = generator.integers(extent, size=(SAMPLES, count), dtype=np.int64)
    positions[:, :2] = 0, extent - 1
    return positions


def time_case(gpu: Cuda, exercise: Exercise, benchmark: Benchmark, case: Case, program: Program) -> Timing:
    """Raises Stop if the Program fails, or if any timed run gives a wrong result."""
    generator = np.random.default_rng()
    axes = benchmark.independent
    positions = [_positions(exercise, case, axis, generator) for axis in axes]
    operands = (*exercise.inputs, exercise.output)
    request = Time(
        peer=f"{benchmark.peer.__module__}:{benchmark.peer.__name__}",
        samples=SAMPLES,
        seed=secrets.randbits(62),
        probed=tuple(
            tuple(axes.index(axis) if axis in axes else None for axis in each.axes) for each in operands
        ),
        bounds={number: case.sizes[each.indexes] for number, each in enumerate(operands) if each.indexes},
        deterministic=exercise.deterministic,
        scalars=scalar_values(case),
    )
    probed = Case(
        {**case.sizes, **{axis: chosen.shape[1] for axis, chosen in zip(axes, positions, strict=True)}}
    )
    samples = gpu.time(program, request, positions)
    largest = 0.0
    for sample, frames in samples:
        if len(frames) != len(operands) or not (sample.microseconds > 0 and sample.peer_microseconds > 0):
            raise GraderFault("the GPU worker sent a sample that makes no sense")
        *inputs, output = (
            as_array(frame, each.dtype, shape_of(each, probed))
            for frame, each in zip(frames, operands, strict=True)
        )
        result = Expectation(exercise, inputs, request.scalars).compare(output)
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
