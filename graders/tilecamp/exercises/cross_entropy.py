"""Cross-entropy with its gradient: each row's loss, and how `scale` times their sum changes with the logits.

A row with a negative target is ignored, as padding is in training.
"""

from typing import Any

import numpy as np

from tilecamp.exercises import softmax
from tilecamp.exercises.tolerance import epsilon, rounding, summation
from tilecamp.records.dtypes import Array


def _one_hot(logits: Array, targets: Array) -> Array:
    return np.asarray(np.arange(logits.shape[1]) == targets[:, None])


def reference(logits: Array, targets: Array, scale: float) -> tuple[Array, Array]:
    wanted, counted = _one_hot(logits, targets), targets >= 0
    losses = softmax.logsumexp(logits) - logits.sum(1, where=wanted)
    return losses * counted, (softmax.reference(logits) - wanted) * scale * counted[:, None]


def allowed_error(
    expected: tuple[Array, Array], logits: Array, targets: Array, scale: float
) -> tuple[Array, Array]:
    """A softmax in float32, and one rounding to bfloat16 at the end. An ignored row gets exactly zero."""
    wanted, counted = _one_hot(logits, targets), targets >= 0
    size = np.abs(logits.max(1)) + np.abs(logits.sum(1, where=wanted))
    in_loss = summation(logits.shape[1]) + epsilon("float32") * (16 + 4 * size)
    in_softmax = softmax.allowed_error(softmax.reference(logits), logits) + epsilon("float32") * wanted
    # Fast math turns what is below float32's normal range into zero.
    in_gradient = rounding(expected[1], "bfloat16") + abs(scale) * in_softmax + np.finfo(np.float32).tiny
    return in_loss * counted, in_gradient * counted[:, None]


def peer(logits: Any, targets: Any, scale: float) -> tuple[Any, Any]:
    """Both passes in one graph, so that PyTorch's compiler can fuse them."""
    import torch

    log_probabilities, counted = logits.float().log_softmax(1), targets >= 0
    losses = -log_probabilities.gather(1, targets.clamp(min=0).long()[:, None])[:, 0]
    wanted = torch.arange(logits.shape[1], device=logits.device) == targets[:, None]
    gradient = (log_probabilities.exp() - wanted.float()) * (counted * scale)[:, None]
    return losses * counted, gradient.to(logits.dtype)
