"""What an exercise's results should be: the one caller of a spec's `reference`, `tolerance` and `ties`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilecamp.exercises.spec import Exercise
from tilecamp.records.dtypes import DTYPES, Array, is_float
from tilecamp.records.errors import UsageError


def for_reference(exercise: Exercise, inputs: Sequence[Array]) -> list[Array]:
    """The inputs as a reference gets them: floats in float64, and integers in int64, so that sums fit.

    An integer stays as it is if a result has its dtype, since the result is then meant to wrap. So it
    does in a spec with families of its own, whose reference may rely on the bits.
    """
    kept = {"bool", "uint64", *(each.dtype for each in exercise.results)}

    def wide(dtype: str) -> str:
        if is_float(dtype):
            return "float64"
        return dtype if exercise.values or dtype in kept else "int64"

    return [values.astype(wide(each.dtype)) for each, values in zip(exercise.inputs, inputs, strict=True)]


class Reference:
    """The right values, and the error allowed in each element, for each of `exercise.results`."""

    def __init__(self, exercise: Exercise, inputs: Sequence[Array], scalars: Sequence[float] = ()) -> None:
        self.exercise = exercise
        self.scalars = scalars
        self.inputs = for_reference(exercise, inputs)
        self.values: list[Array]
        """In float64, unless the result and what the reference gives are both integers."""
        self.allowed: list[Array | float]
        if exercise.stored:
            stored = exercise.stored.given(inputs)
            self.values, self.allowed = [*stored.expected], [*stored.allowed]
            return
        with np.errstate(all="ignore"):
            given = self._run(self.inputs)
            # With one result, a list or tuple of numbers is that result.
            self._in_tuples = isinstance(given, tuple | list) and (
                len(exercise.results) > 1
                or (len(given) == 1 and np.ndim(given[0]) == len(exercise.results[0].axes))
            )
            self.values = self._arrays("reference", given)
            self.allowed = self._allowed()

    def nearest(self, actual: Sequence[Array]) -> list[Array]:
        """The right values, with ties broken as an answer with these results broke them."""
        if self.exercise.ties is None:
            return self.values
        return self._arrays("ties", self._ask(self.exercise.ties, self.values, actual))

    def fits(self) -> bool:
        """Whether each result's dtype can hold its right values."""
        with np.errstate(all="ignore"):
            return all(
                (distance(values.astype(DTYPES[operand.dtype]), values) <= allowed).all()
                for operand, values, allowed in zip(
                    self.exercise.results, self.values, self.allowed, strict=True
                )
            )

    def before(self, number: int) -> Array | None:
        """What a result held before the call, if it is an input that is updated in place."""
        operand = self.exercise.results[number]
        return self.inputs[self.exercise.inputs.index(operand)] if operand.in_place else None

    def on(self, inputs: Sequence[Array]) -> list[Array]:
        """The right values for other inputs, which are like `self.inputs`."""
        with np.errstate(all="ignore"):
            return self._arrays("reference", self._run(inputs))

    def _run(self, inputs: Sequence[Array]) -> Any:
        """The reference gets copies of the inputs that are updated in place, so that it may write to them."""
        pairs = zip(self.exercise.inputs, inputs, strict=True)
        return self.exercise.reference(
            *(values.copy() if each.in_place else values for each, values in pairs), *self.scalars
        )

    def _ask(self, function: Callable[..., Any], *results: Sequence[Array]) -> Any:
        """Call a function of the spec with results in the form that its reference gives them."""
        packed = (tuple(each) if self._in_tuples else each[0] for each in results)
        return function(*packed, *self.inputs, *self.scalars)

    def _each(self, function: str, given: Any) -> list[Any]:
        parts = list(given) if self._in_tuples and isinstance(given, tuple | list) else [given]
        if len(parts) != len(self.exercise.results):
            names = ", ".join(each.name for each in self.exercise.results)
            raise UsageError("spec_result_count", name=function, count=len(parts), names=names)
        return parts

    def _arrays(self, function: str, given: Any) -> list[Array]:
        arrays = map(np.asarray, self._each(function, given))
        return [
            values if _whole(values) and not is_float(operand.dtype) else np.asarray(values, np.float64)
            for operand, values in zip(self.exercise.results, arrays, strict=True)
        ]

    def _allowed(self) -> list[Array | float]:
        if self.exercise.tolerance is None:
            return [0.0] * len(self.values)
        given = self._ask(self.exercise.tolerance, [np.asarray(each, np.float64) for each in self.values])
        allowed = [0.0 if each is None else each for each in self._each("tolerance", given)]
        for number, operand in enumerate(self.exercise.results):
            if operand.in_place and np.any(allowed[number]):
                allowed[number] = np.where(self.left_alone(number), 0, allowed[number])
        return allowed

    def left_alone(self, number: int) -> Array:
        """The elements of an updated input that the reference does not change.

        A computed value may equal the old one by chance, so the reference runs again on other old values.
        """
        operand = self.exercise.results[number]
        same = np.asarray(self.values[number] == self.before(number))
        if self.exercise.stored:
            same &= self.allowed[number] == 0
        elif same.any() and is_float(operand.dtype):
            inputs, at = list(self.inputs), self.exercise.inputs.index(operand)
            inputs[at] = inputs[at] * (1 + 2.0**-20) + 2.0**-20
            same &= self._arrays("reference", self._run(inputs))[number] == inputs[at]
        return same


def _whole(values: Array) -> bool:
    return values.dtype.kind in "biu"


def distance(actual: Array, expected: Array) -> Array:
    """`abs(actual - expected)` in float64. Between integers it is zero only if they are equal."""
    if _whole(actual) and _whole(expected):
        # float64 holds 53 bits, so the upper and the lower 32 are subtracted apart.
        (high, low), (other_high, other_low) = _halves(actual), _halves(expected)
        error = np.asarray((high - other_high) * 2**32 + (low - other_low))
    else:
        error = np.asarray(np.asarray(actual, np.float64) - expected)
    return np.abs(error, out=error)


def _halves(values: Array) -> list[Array]:
    wide = values if values.dtype == np.uint64 else values.astype(np.int64)
    return [np.asarray(half, np.float64) for half in np.divmod(wide, 2**32)]


def tied_indices(expected: Array, actual: Array, scores: Array, axis: int = -1) -> Array:
    """For a spec's `ties`: the expected indices into `scores`, or the answer's where they do as well.

    An answer's index does as well if it points at an equal score, and occurs only once along the axis.
    The indices have the axes of `scores`, as in a top-k, or lack that one, as in an argmax.
    """
    if expected.ndim < scores.ndim:
        widened = (np.expand_dims(each, axis) for each in (expected, actual))
        return tied_indices(next(widened), next(widened), scores, axis).squeeze(axis)
    scores, right, given = (np.moveaxis(each, axis, -1) for each in (scores, expected, actual))
    right, given = right.astype(np.int64), given.astype(np.int64)
    inside = (given >= 0) & (given < scores.shape[-1])
    equal = np.take_along_axis(scores, given * inside, -1) == np.take_along_axis(scores, right, -1)
    order = np.argsort(given, -1)
    steps = np.diff(np.take_along_axis(given, order, -1), prepend=-1, append=-1) != 0
    once = np.empty_like(inside)
    np.put_along_axis(once, order, steps[..., :-1] & steps[..., 1:], -1)
    return np.moveaxis(np.where(inside & equal & once, given, right), -1, axis)
