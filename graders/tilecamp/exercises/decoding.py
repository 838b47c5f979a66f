"""What the matrix-vector products of a decoding step share: their inputs, tolerances and budgets."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tilecamp.exercises import rms_norm
from tilecamp.exercises.spec import Budget, BudgetRule, Case, Exercise, Operand, Values
from tilecamp.exercises.tolerance import epsilon, rounding, summation
from tilecamp.records.dtypes import Array

Maker = Callable[[np.random.Generator, tuple[int, ...]], Array]

GROUP = 64
"""Weights of four bits that share a scale. It divides the widths of small models too."""
X = Operand("x", ("K",), "bfloat16")
GAIN = Operand("gain", ("K",), "bfloat16")
MATRIX = Operand("W", ("N", "K"), "bfloat16")
RESIDUAL = Operand("residual", ("N",), "bfloat16")
Y = Operand("y", ("N",), "bfloat16")


def between(low: float, high: float) -> Maker:
    return lambda generator, shape: generator.uniform(low, high, shape)


def around(mean: float, spread: float) -> Maker:
    return lambda generator, shape: mean + spread * generator.standard_normal(shape, np.float32)


USUAL: dict[str, Maker] = {
    "x": around(0, 3),
    "gain": between(0.5, 2),
    "W": lambda generator, shape: around(0, shape[-1] ** -0.5)(generator, shape),
    "packed": lambda generator, shape: generator.integers(-(2**31), 2**31, shape),
    "scales": between(0.002, 0.02),
    "sin_table": between(-1, 1),
    "cos_table": between(-1, 1),
    "position": between(0.2, 0.8),
    "positions": between(0.1, 0.9),
}
"""By an input's name. Any other input is a normal variable."""
FAMILIES: dict[str, Mapping[str, Maker]] = {
    "normal": {},
    # Terms that never cancel, so that a narrow accumulator shows.
    "positive": {"x": between(0.5, 1.5), "W": between(0, 0.004)},
    # The mean square is near a usual eps.
    "faint": {"x": around(0, 0.002)},
}


def families(inputs: tuple[Operand, ...], **more: Mapping[str, Maker]) -> dict[str, Values]:
    """The families of values for these inputs. Each of `more` names the inputs that it makes otherwise."""

    def make(
        makers: Mapping[str, Maker], generator: np.random.Generator, shape: tuple[int, ...], position: int
    ) -> Array:
        return {**USUAL, **makers}.get(inputs[position].name, around(0, 1))(generator, shape)

    return {name: partial(make, makers) for name, makers in {**FAMILIES, **more}.items()}


def exercise(id: str, inputs: tuple[Operand, ...], **rest: Any) -> Exercise:
    usual: dict[str, Any] = {
        "file": f"{id.removeprefix('tl_')}.py",
        "values": families(inputs),
        "permits_copies": False,
    }
    return Exercise(id=id, task="task15", language="tilelang", inputs=inputs, **(usual | rest))


def case(rows: int, columns: int, group: str, values: str = "normal", **scalars: float) -> Case:
    return Case({"N": rows, "K": columns}, values=values, group=group, scalars=scalars)


def drawn_width(generator: np.random.Generator, low: int, high: int) -> int:
    """A model's widths are multiples of 64, and seldom powers of two."""
    return GROUP * (int(generator.integers(low // GROUP, high // GROUP)) | 1)


def draw(generator: np.random.Generator, full: bool, *, values: str, **scalars: float) -> list[Case]:
    """An odd number of rows, and then a case for the budget."""
    few, many = (int(each) | 1 for each in generator.integers((3, 129), (20, 160)))
    return [
        case(few, drawn_width(generator, 2100, 4000), "drawn", values, **scalars),
        case(many, drawn_width(generator, 1600, 2048), "budget", "normal", **scalars),
    ]


def streaming(traffic: float, rows: Callable[[Case], int] = lambda case: case.sizes["N"]) -> BudgetRule:
    """One launch, with a block for each 32 rows at least, whose warps read along the rows.

    A thread with a wide chunk of its own may use half of each sector. A thread for each row uses less.
    """
    budget = Budget(launches=1, traffic=traffic, coalescing=0.45, idle=2)
    return lambda case: replace(budget, blocks=max(rows(case) // 32, 1))


def sum_error(x: Array, weights: Array) -> Array:
    """Of `weights @ x` in float32, where a product of two bfloat16 values is exact."""
    return np.asarray(summation(len(x)) * (np.abs(weights) @ np.abs(x)))


def rounded_terms_error(x: Array, weights: Array) -> Array:
    """The same, if each term was rounded to bfloat16 up to three times. Such errors mostly cancel."""
    return np.asarray(sum_error(x, weights) + 3 * epsilon("bfloat16") * np.sqrt(weights**2 @ x**2))


def norm_gemv(x: Array, gain: Array, weights: Array, eps: float) -> Array:
    return np.asarray(weights @ rms_norm.reference(x, gain, eps))


def norm_gemv_error(expected: Array, x: Array, gain: Array, weights: Array, eps: float) -> Array:
    """The normalised x may be rounded, as a model's own code rounds it, and so may the norm's scale."""
    normalised = rms_norm.reference(x, gain, eps)
    return np.asarray(1.5 * rounding(expected, "bfloat16") + rounded_terms_error(normalised, weights))
