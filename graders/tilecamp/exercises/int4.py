"""Weights of four bits: how they are packed into words, and scaled in groups.

A matrix of N rows and K columns becomes `packed`, N by K/8 in int32, and `scales`, N by K/128. A weight is
stored as a level from 0 to 15, and stands for `(level - 8) * scale`. Each function takes NumPy's arrays, or
PyTorch's tensors with `library=torch`.
"""

from functools import cache
from typing import Any

import numpy as np

PER_WORD = 8
GROUP = 128
"""So many neighbours in a row share one scale, unless `quantise` is told otherwise."""
OFFSET = 8
"""The level that stands for zero."""
MASK = 0xF
SHIFTS = (0, 16, 4, 20, 8, 24, 12, 28)
"""The lowest bit of each weight of a word.

Neighbours lie 16 bits apart. So one shift and one mask put two of them in the two halves of a register,
which is how a GPU holds a pair of 16-bit floats.
"""


def pack(levels: Any) -> Any:
    """Words from int32 levels, along the last axis."""
    return sum(levels[..., place::PER_WORD] << shift for place, shift in enumerate(SHIFTS))


def unpack(packed: Any, library: Any = np) -> Any:
    """Levels from words, along the last axis."""
    levels = library.stack([(packed >> shift) & MASK for shift in SHIFTS], -1)
    return levels.reshape(*packed.shape[:-1], -1)


def quantise(weights: Any, library: Any = np, group: int = GROUP) -> tuple[Any, Any]:
    """`packed` and `scales` for rows of whole groups. The scales have the weights' dtype."""
    if weights.shape[-1] % group:
        raise ValueError(f"a row of {weights.shape[-1]} weights is not whole groups of {group}")
    groups = library.asarray(weights, dtype=library.float32).reshape(*weights.shape[:-1], -1, group)
    # The largest weight of a group is then half a step from the level 15, or from the level 0.
    scales = library.asarray(library.amax(abs(groups), -1) / (OFFSET - 0.5), dtype=weights.dtype)
    steps = library.asarray(scales, dtype=library.float32)[..., None]
    levels = ((groups / (steps + (steps == 0))).round() + OFFSET).clip(0, MASK)
    return pack(library.asarray(levels, dtype=library.int32).reshape(weights.shape)), scales


def dequantise(packed: Any, scales: Any, library: Any = np) -> Any:
    """The weights, in the scales' dtype. The two shapes say how long a group is."""
    levels = library.asarray(unpack(packed, library) - OFFSET, dtype=scales.dtype)
    groups = levels.reshape(*scales.shape, -1) * scales[..., None]
    return groups.reshape(levels.shape)


def unpacked_beforehand(inputs: Any, packed: Any, scales: Any) -> Any:
    """A peer for the table of speeds: the time of PyTorch's product with weights that were never packed."""
    return inputs @ _any_weights(len(packed), inputs.shape[1], inputs.dtype, inputs.device).T


@cache
def _any_weights(rows: int, columns: int, dtype: Any, device: Any) -> Any:
    import torch

    return torch.randn(rows, columns, dtype=dtype, device=device)
