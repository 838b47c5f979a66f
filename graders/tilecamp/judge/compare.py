"""An answer's results against the reference's."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilecamp.exercises.results import Reference, distance
from tilecamp.exercises.spec import Operand
from tilecamp.records.base import Record
from tilecamp.records.dtypes import Array
from tilecamp.records.evidence import Numbers, as_numbers
from tilecamp.records.outcome import Outcome

NOTHING_KNOWN = Outcome(finished=True)
SAMPLED = 48


class WrongElements(Record, frozen=True):
    """A few of one result. The first is the one that a finding shows."""

    result: int
    positions: tuple[int, ...]
    """With the last axis fastest."""
    right: Numbers
    allowed: Numbers


class Comparison:
    """Result number `number` of an exercise. `output` is as it came back, and `exact` is what is right."""

    def __init__(
        self, reference: Reference, number: int, output: Array, exact: Array, outcome: Outcome
    ) -> None:
        self.number, self.output, self.exact = number, output, exact
        self.operand: Operand = reference.exercise.results[number]
        self._allowed = reference.allowed[number]
        error, self.max_error = self._error(output)
        """None when an element is not a number, or infinite where it should not be."""
        self.wrong = ~(error <= self._allowed)
        self._outcome = outcome
        if number in outcome.unwritten:
            # An integer that was never written may happen to hold the right value.
            self.wrong = self.wrong | self.unwritten

    @property
    def right(self) -> bool:
        return not self.wrong.any()

    @cached_property
    def unwritten(self) -> Array:
        return self._outcome.never_written(self.number, self.output)

    @cached_property
    def actual(self) -> Array:
        """`output` in float64."""
        with np.errstate(all="ignore"):
            return self.output.astype(np.float64)

    @cached_property
    def expected(self) -> Array:
        """`exact` in float64."""
        return np.asarray(self.exact, np.float64)

    def sample(self) -> WrongElements:
        """The first that are wrong, or unwritten if any is. One block is likely to have them all."""
        missing = self.wrong & self.unwritten
        positions = np.flatnonzero(missing if missing.any() else self.wrong)[:SAMPLED]
        # Equal right values, such as a clamp's zeros, would let a wrong guess at the cause fit them all.
        positions = positions[np.sort(np.unique(self.exact.flat[positions], return_index=True)[1])]
        right, allowed = (
            np.broadcast_to(each, self.wrong.shape).flat[positions] for each in (self.exact, self._allowed)
        )
        return WrongElements(self.number, tuple(positions.tolist()), as_numbers(right), as_numbers(allowed))

    def would_accept(self, values: Array) -> bool:
        return values.shape == self.exact.shape and bool((self._error(values)[0] <= self._allowed).all())

    def _error(self, values: Array) -> tuple[Array, float | None]:
        with np.errstate(all="ignore"):
            error = distance(values, self.exact)
            largest = float(error.max(initial=0))
            if not np.isfinite(largest):
                error[values.astype(np.float64) == self.exact] = 0
                error[np.isinf(error)] = np.nan
                largest = float(error.max(initial=0))
        return error, largest if np.isfinite(largest) else None


@dataclass(frozen=True)
class Comparisons:
    """One Comparison for each of an exercise's results."""

    each: tuple[Comparison, ...]

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.each)

    @property
    def right(self) -> bool:
        return all(result.right for result in self)

    @property
    def max_error(self) -> float | None:
        errors = [result.max_error for result in self if result.max_error is not None]
        return max(errors) if len(errors) == len(self.each) else None


class Expectation(Reference):
    def compare(self, *outputs: Array, outcome: Outcome = NOTHING_KNOWN) -> Comparisons:
        """`outcome` is that of the replay behind the outputs, and tells which integers were never written."""
        pairs = enumerate(zip(outputs, self.nearest(outputs), strict=True))
        return Comparisons(tuple(Comparison(self, number, *pair, outcome) for number, pair in pairs))
