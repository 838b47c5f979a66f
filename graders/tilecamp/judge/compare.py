"""An output against the float64 reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilecamp.dtypes import Array, is_float
from tilecamp.exercises.spec import Exercise


@dataclass(frozen=True)
class Comparison:
    output: Array
    """As it came back, in its own dtype."""
    actual: Array
    expected: Array
    wrong: Array
    max_error: float | None
    """None when an element is not a number, or infinite where it should not be."""

    @property
    def right(self) -> bool:
        return not self.wrong.any()


class Expectation:
    def __init__(self, exercise: Exercise, inputs: Sequence[Array], scalars: Sequence[float] = ()) -> None:
        self.scalars = scalars
        self.inputs = [
            values.astype(np.float64) if is_float(operand.dtype) else values
            for operand, values in zip(exercise.inputs, inputs, strict=True)
        ]
        with np.errstate(all="ignore"):
            self.expected = np.asarray(exercise.reference(*self.inputs, *scalars), np.float64)
            self.allowed = exercise.tolerance(self.expected, *self.inputs, *scalars)

    def compare(self, output: Array) -> Comparison:
        with np.errstate(all="ignore"):
            actual = output.astype(np.float64)
            error = np.asarray(actual - self.expected)
            np.abs(error, out=error)
            largest = float(error.max(initial=0))
            if not np.isfinite(largest):
                error[actual == self.expected] = 0
                error[np.isinf(error)] = np.nan
                largest = float(error.max(initial=0))
            wrong = ~(error <= self.allowed)
        return Comparison(output, actual, self.expected, wrong, largest if np.isfinite(largest) else None)
