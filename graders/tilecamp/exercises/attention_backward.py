"""Attention's backward pass, from the output and the logsumexp that the forward pass saved.

With `at`, each result has only those positions, and no more of the scores is made than they need.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tilecamp.exercises import attention, softmax
from tilecamp.exercises.tolerance import epsilon, rounding, summation
from tilecamp.records.dtypes import Array

Gradients = tuple[Array, Array, Array]
"""For the queries, the keys and the values."""
SMALLEST = float(np.finfo(np.float16).smallest_subnormal)


def _dots(left: Array, right: Array) -> Array:
    return np.asarray(left @ right.swapaxes(-1, -2))


def saved(queries: Array, keys: Array, values: Array, *others: Array) -> tuple[Array, Array]:
    scores = _dots(queries, keys) / np.sqrt(keys.shape[-1])
    return attention.reference(queries, keys, values), softmax.logsumexp(scores)


@dataclass(frozen=True)
class Pairs:
    """Some queries against some keys. Each matrix here has a row for each query."""

    queries: Array
    keys: Array
    values: Array
    grads: Array
    output: Array
    logsumexp: Array

    def of_queries(self, at: Array | None) -> Self:
        if at is None:
            return self
        queries, grads, output = (each[..., at, :] for each in (self.queries, self.grads, self.output))
        return type(self)(queries, self.keys, self.values, grads, output, self.logsumexp[..., at])

    def of_keys(self, at: Array | None) -> Self:
        if at is None:
            return self
        keys, values = self.keys[..., at, :], self.values[..., at, :]
        return type(self)(self.queries, keys, values, self.grads, self.output, self.logsumexp)

    def terms(self) -> tuple[Array, Array]:
        """The weights, and the gradient for the dot products of queries and keys."""
        scale = self.keys.shape[-1] ** -0.5
        weights = np.exp(_dots(self.queries, self.keys) * scale - self.logsumexp[..., None])
        delta = (self.grads * self.output).sum(-1, keepdims=True)
        return weights, weights * (_dots(self.grads, self.values) - delta) * scale

    def errors(self, length: int) -> tuple[Array, Array]:
        """What each of `terms` may be off by, as one term of a float32 sum over `length` positions.

        Both may be rounded to float16, where a tiny one is lost, and so may the scaled queries. An answer
        may find delta from the weights, and so without the rounding that the saved output has had.
        """
        (weights, grad_dots), width, half = self.terms(), self.keys.shape[-1], epsilon("float16")
        spread = np.sqrt(_dots(self.queries**2, self.keys**2) / width)
        in_exponent = (half + summation(width) * np.sqrt(width)) * spread
        in_exponent += 4 * epsilon("float32") * np.abs(self.logsumexp[..., None])
        relative = in_exponent + 1.5 * half + summation(length)
        delta_size = np.abs(self.grads * self.output).sum(-1, keepdims=True)
        size = _dots(np.abs(self.grads), np.abs(self.values)) + delta_size
        lost = np.minimum(weights, SMALLEST)
        in_difference = weights * (summation(width) * size + half * delta_size) + lost * size
        in_grad_dots = np.abs(grad_dots) * relative + np.minimum(np.abs(grad_dots), SMALLEST)
        return weights * relative + lost, in_grad_dots + in_difference / np.sqrt(width)


def reference(*inputs: Array, at: Array | None = None) -> Gradients:
    pairs = Pairs(*inputs)
    weights, grad_dots = (each.swapaxes(-1, -2) for each in pairs.of_keys(at).terms())
    return pairs.of_queries(at).terms()[1] @ pairs.keys, grad_dots @ pairs.queries, weights @ pairs.grads


def allowed_error(expected: Gradients, *inputs: Array, at: Array | None = None) -> Gradients:
    """The same three products, of the terms' errors and the sizes of what they multiply."""
    pairs = Pairs(*inputs)
    length = pairs.keys.shape[-2]
    weights, grad_dots = (each.swapaxes(-1, -2) for each in pairs.of_keys(at).errors(length))
    return (
        rounding(expected[0], "float16") + pairs.of_queries(at).errors(length)[1] @ np.abs(pairs.keys),
        rounding(expected[1], "float16") + grad_dots @ np.abs(pairs.queries),
        rounding(expected[2], "float16") + weights @ np.abs(pairs.grads),
    )


def saved_by_torch(queries: Any, keys: Any, values: Any, *others: Any) -> Any:
    import torch

    if not queries.is_cuda:
        return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(queries, keys, values)
    return torch.ops.aten._scaled_dot_product_flash_attention(queries, keys, values)[:2]


def flash(queries: Any, keys: Any, values: Any, grads: Any, output: Any, logsumexp: Any) -> Any:
    """What autograd calls for PyTorch's flash back end. Through autograd, the forward pass would be timed."""
    import torch

    aten, tensors = torch.ops.aten, (grads, queries, keys, values, output, logsumexp)
    if not queries.is_cuda:
        return aten._scaled_dot_product_flash_attention_for_cpu_backward(*tensors, 0.0, False)
    # Without dropout, the state of the random numbers is never read.
    state, length = queries.new_empty(2, dtype=torch.uint64), queries.shape[2]
    return aten._scaled_dot_product_flash_attention_backward(
        *tensors, None, None, length, length, 0.0, False, state, state[0]
    )


def cudnn(queries: Any, keys: Any, values: Any, grads: Any, output: Any, logsumexp: Any) -> Any:
    """A second peer, for the table of reference speeds."""
    import torch

    tensors = (grads, queries, keys, values, output, logsumexp[..., None])
    state, length = queries.new_empty((), dtype=torch.int64), queries.shape[2]
    return torch.ops.aten._scaled_dot_product_cudnn_attention_backward(
        *tensors, state, state, None, None, None, length, length, 0.0, False
    )
