"""LayerNorm's backward pass, from the mean and the reciprocal standard deviation that the forward pass saved.

With `at`, each result has only those columns.
"""

from typing import Any

import numpy as np

from tilecamp.exercises.tolerance import epsilon, rounding, summation
from tilecamp.records.dtypes import Array

EPS = 1e-5
Gradients = tuple[Array, Array, Array]
"""For the input, the weight and the bias."""


def saved(values: Array, *others: Array) -> tuple[Array, Array]:
    return values.mean(1), (values.var(1) + EPS) ** -0.5


def _row_means(grads: Array, unit: Array, weight: Array) -> tuple[Array, Array]:
    """Of `grads * weight` and of that times `unit`, with no temporary as large as the inputs."""
    sums = grads @ weight, np.einsum("ij,ij,j->i", grads, unit, weight)
    return sums[0][:, None] / len(weight), sums[1][:, None] / len(weight)


def reference(
    values: Array, weight: Array, grads: Array, mean: Array, rstd: Array, *, at: Array | None = None
) -> Gradients:
    unit = values - mean[:, None]
    unit *= rstd[:, None]
    through_mean, through_variance = _row_means(grads, unit, weight)
    if at is not None:
        unit, weight, grads = unit[:, at], weight[at], grads[:, at]
    grad_input = (grads * weight - through_mean - unit * through_variance) * rstd[:, None]
    return grad_input, (grads * unit).sum(0), grads.sum(0)


def allowed_error(
    expected: Gradients,
    values: Array,
    weight: Array,
    grads: Array,
    mean: Array,
    rstd: Array,
    *,
    at: Array | None = None,
) -> Gradients:
    """Sums in float32, in any order. `grads * weight` may be rounded to bfloat16, as PyTorch's is unfused."""
    (rows, columns), weight, grads = values.shape, np.abs(weight), np.abs(grads)
    unit = np.abs(values - mean[:, None])
    unit *= rstd[:, None]
    unit += 1  # A normalised value near zero has an error too.
    through_mean, through_variance = _row_means(grads, unit, weight)
    if at is not None:
        unit, weight, grads = unit[:, at], weight[at], grads[:, at]
    # An answer may scale a value and the mean apart, and then subtract.
    offset = 4 * epsilon("float32") * np.abs(mean * rstd)[:, None]
    relative = epsilon("bfloat16") / 2 + summation(columns) + offset
    terms = (grads * weight + through_mean + unit * through_variance) * rstd[:, None]
    return (
        rounding(expected[0], "bfloat16") + relative * terms,
        (grads * unit * (summation(rows) + offset)).sum(0),
        summation(rows) * grads.sum(0),
    )


def saved_by_torch(values: Any, *others: Any) -> tuple[Any, Any]:
    values = values.float()
    return values.mean(1), (values.var(1, correction=0) + EPS).rsqrt()


def peer(values: Any, weight: Any, grads: Any, mean: Any, rstd: Any) -> tuple[Any, Any, Any]:
    """The steps that PyTorch's compiler makes of LayerNorm's backward pass."""
    unit, grads = (values.float() - mean[:, None]) * rstd[:, None], grads.float()
    weighted = grads * weight
    centred = weighted - weighted.mean(1, keepdim=True) - unit * (weighted * unit).mean(1, keepdim=True)
    return (centred * rstd[:, None]).to(values.dtype), (grads * unit).sum(0), grads.sum(0)
