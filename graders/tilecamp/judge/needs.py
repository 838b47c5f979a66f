"""Which elements of its inputs the reference needs for one element of a result.

A spec says nothing of this. So parts of an input are changed, and the reference is run to see if the element
moves. What is needed is taken to be a set of indices along each axis, which is tested before it is believed.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from tilecamp import limits
from tilecamp.exercises.results import Reference
from tilecamp.records.dtypes import Array

CALL_WORK = 20_000
"""What a run of the reference costs whatever its size, where a unit is an element of an input or a result."""
NOISE = 1e-9
"""Of the size of the result. A change in an element that is not needed may still move its last bits."""
SMALL, HUGE = 0.01, 1e30
FAR, FARTHER = 4, 10_000
"""Changes, as multiples of the largest value in an input."""


class Unknowable(Exception):
    """The limit of work is reached, or the reference does not take the changed inputs."""


class Needs:
    """With `in_general`, zeros in the inputs are made small numbers, so that they hide no other factor."""

    def __init__(self, reference: Reference, result: int, index: tuple[int, ...]) -> None:
        self._reference, self._result, self._index = reference, result, index
        values = reference.values[result]
        self._noise = NOISE * float(np.abs(values[np.isfinite(values)]).max(initial=0))
        work = CALL_WORK + sum(each.size for each in (*reference.inputs, *reference.values))
        self._runs_left = limits.PROBED_VALUES // work
        self._others: dict[int, list[Array]] = {}
        self._as_given = reference.inputs, float(values[index])

    @cached_property
    def _in_general(self) -> tuple[list[Array], float]:
        given = self._reference.inputs
        if not any(map(_has_chance_zeros, given)):
            return self._as_given
        inputs = [np.where(each == 0, SMALL, each) if _has_chance_zeros(each) else each for each in given]
        return inputs, self._value(inputs)

    def can_change(self, number: int) -> bool:
        """Indices must stay in their range, and a private exercise has no reference to run."""
        exercise = self._reference.exercise
        operand = exercise.inputs[number]
        return not (exercise.stored or operand.indexes or operand.only_shape) and self._input(number).size > 0

    def any_of(self, number: int, mask: Array, in_general: bool = True) -> bool:
        """Whether the element moves when these elements of an input change."""
        others = self._changed(number) if mask.any() else []
        return any(self._moves(number, mask, other, in_general) for other in others)

    def none_of(self, number: int, mask: Array, in_general: bool = False) -> bool:
        """Surer than `not any_of`: a weight may be tiny, and still not zero."""
        if self._input(number).dtype.kind != "f":
            return not self.any_of(number, mask, in_general)
        signs = np.random.default_rng(0).choice([-HUGE, HUGE], mask.shape)
        return not (
            mask.any() and any(self._moves(number, mask, each, in_general) for each in (signs, -signs))
        )

    def any_element_needs(self, number: int, mask: Array) -> bool:
        """Whether any element of the result moves. A minimum or a clamp may hide an input from just one."""
        inputs, before = self._reference.inputs, self._reference.values[self._result]
        others = self._changed(number) if mask.any() else []
        results = (self._whole_result(_with(inputs, number, mask, other)) for other in others)
        return not all(np.allclose(each, before, 0, self._noise, equal_nan=True) for each in results)

    def box(self, number: int) -> Array:
        """A mask of the input that holds all that is needed, and is the same along each axis."""
        found = self._box(number)
        if self.none_of(number, ~found, in_general=True):
            return found
        # A clamp or a maximum has hidden some changes. Larger ones are not the rule, since they upset sums.
        self._others[number] = self._changes(self._input(number), FARTHER)
        return self._box(number)

    def _box(self, number: int) -> Array:
        shape = self._input(number).shape
        axes = [np.ones(size, bool) for size in shape]
        if not self.any_of(number, _product(axes)):
            return np.zeros(shape, bool)
        for axis, size in enumerate(shape):
            found = list(self._indices(number, axes, axis)) if size > 1 else [0]
            axes[axis] = np.isin(np.arange(size), found)
        return _product(axes)

    def _indices(self, number: int, axes: list[Array], axis: int) -> Iterator[int]:
        size = len(axes[axis])

        def needed(start: int, stop: int) -> bool:
            part = (np.arange(size) >= start) & (np.arange(size) < stop)
            return self.any_of(number, _product([*axes[:axis], part, *axes[axis + 1 :]]))

        def within(start: int, stop: int) -> Iterator[int]:
            if start < stop and needed(start, stop):
                middle = (start + stop) // 2
                yield from [start] if middle == start else (*within(start, middle), *within(middle, stop))

        first = 0 if needed(0, 1) else bisect_left(range(size - 1), True, key=lambda at: needed(0, at + 1))
        last = size - 1
        if not needed(first + 1, size):
            last = first
        elif not needed(last, size):
            last = bisect_left(range(last), True, first + 1, key=lambda at: not needed(at + 1, size))
        samples = {at for at in (first + 1, (first + last) // 2, last - 1) if first < at < last}
        if all(needed(at, at + 1) for at in sorted(samples)):
            yield from range(first, last + 1)
        else:
            yield from (first, *within(first + 1, last), last)

    def _input(self, number: int) -> Array:
        return self._reference.inputs[number]

    def _changed(self, number: int) -> list[Array]:
        if number not in self._others:
            self._others[number] = self._changes(self._input(number), FAR)
        return self._others[number]

    @staticmethod
    def _changes(values: Array, times: float) -> list[Array]:
        """Floats go far up and far down, to pass a maximum or a clamp. Integers keep their range."""
        if values.dtype.kind != "f":
            low, high = values.min(), values.max()
            return [np.where(values == high, low, high), np.where(values == low, high, low)]
        scale = times * (np.abs(values[np.isfinite(values)]).max(initial=0) + 1)
        step = scale * (1 + np.random.default_rng(0).random(values.shape))
        return [values + step, values - step]

    def _moves(self, number: int, mask: Array, other: Array | float, in_general: bool) -> bool:
        inputs, before = self._in_general if in_general else self._as_given
        after = self._value(_with(inputs, number, mask, other))
        return after != before and not abs(after - before) <= self._noise

    def _value(self, inputs: list[Array]) -> float:
        return float(self._whole_result(inputs)[self._index])

    def _whole_result(self, inputs: list[Array]) -> Array:
        self._runs_left -= 1
        if self._runs_left < 0:
            raise Unknowable
        try:
            return self._reference.on(inputs)[self._result]
        except Exception as error:
            raise Unknowable from error


def _with(inputs: list[Array], number: int, mask: Array, other: Array | float) -> list[Array]:
    return [*inputs[:number], np.where(mask, other, inputs[number]), *inputs[number + 1 :]]


def _has_chance_zeros(values: Array) -> bool:
    """Zeros beside one other value are likely to be a mask, whose meaning must stay."""
    if values.dtype.kind != "f" or values.all():
        return False
    return np.unique(values).size != 2


def _product(axes: list[Array]) -> Array:
    return np.asarray(reduce(np.logical_and.outer, axes, np.array(True)))
