"""Inputs of whole numbers span their dtype, as far as the result has room for them."""

import numpy as np
import pytest

from tilecamp.authoring import Case, Exercise, Operand
from tilecamp.exercises.cases import input_values
from tilecamp.exercises.values import COMMON
from tilecamp.judge.compare import Expectation

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def drawn(reference, inputs, result, family="normal", **fields):
    case = Case({"N": 2000, "V": 37}, values=family, seed=5)
    exercise = Exercise(
        id="own",
        task="extra",
        file="own.py",
        function="own",
        language="tilelang",
        inputs=tuple(each if isinstance(each, Operand) else Operand("A", ("N",), each) for each in inputs),
        output=Operand("B", ("N",), result),
        reference=reference,
        tolerance=lambda expected, *given: np.zeros_like(expected),
        listed=(case,),
        **fields,
    )
    values = input_values(exercise, case)
    return values, Expectation(exercise, values).values[0]


@pytest.mark.parametrize("family", ["normal", "mixed"])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_reach_both_ends_of_their_dtype(dtype, family):
    (values,), _ = drawn(np.copy, [dtype], dtype, family)
    assert (values.dtype, values.min(), values.max()) == (dtype, np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert len(np.unique(values)) > 150


@pytest.mark.parametrize(
    ("family", "ends"), [("positive", (1, 127)), ("large", (96, 127)), ("negative", (-128, -97))]
)
def test_a_family_keeps_to_its_part_of_the_range(family, ends):
    (values,), _ = drawn(np.copy, ["int8"], "int8", family)
    assert (values.min(), values.max()) == ends


def test_booleans_are_of_both_kinds():
    (values,), _ = drawn(np.copy, ["bool"], "bool")
    assert 0.4 < values.mean() < 0.6


def test_a_reference_does_not_overflow_before_a_wider_result():
    (left, right), expected = drawn(np.multiply, ["int8", "int8"], "int32")
    assert (left.min(), left.max()) == (-128, 127)
    assert (expected == left.astype(int) * right).all()


def test_the_range_narrows_until_the_result_fits():
    (values,), expected = drawn(np.cumsum, ["int32"], "int32")
    assert values.max() >= 2**15 - 1
    assert np.abs(expected).max() < 2**31


def test_indices_span_their_axis():
    inputs = [Operand("table", ("V",), "float32"), Operand("at", ("N",), "int32", indexes="V")]
    (_, indices), _ = drawn(np.take, inputs, "float32")
    assert set(indices) == set(range(37))


def test_indices_that_a_spec_does_not_declare_stay_usable():
    (_, indices), _ = drawn(np.take, [Operand("table", ("V",), "float32"), "int32"], "float32")
    assert -37 <= indices.min() < indices.max() < 37


def test_a_specs_own_family_is_left_as_it_is():
    (values,), _ = drawn(np.copy, ["int8"], "int8", values={"normal": COMMON["normal"]})
    assert np.abs(values).max() < 6
