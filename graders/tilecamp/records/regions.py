"""A set of a tensor's elements, written as a student would index them."""

import math

import numpy as np

from tilecamp.records.dtypes import Array

MOST_RANGES = 3


def spelled(name: str, shape: tuple[int, ...], positions: Array) -> str:
    """As in `A[0, 1:33]`, or `A[0, 0:4], A[1, 8]`. Positions count with the last axis fastest."""
    positions = np.unique(positions)
    if not shape or not positions.size:
        return name
    boxes = _boxes(np.stack(np.unravel_index(positions, shape), axis=1))
    shown = [f"{name}[{', '.join(box)}]" for box in boxes[:MOST_RANGES]]
    return ", ".join(shown + ["…"] * (len(boxes) > MOST_RANGES))


def _boxes(indices: Array) -> list[list[str]]:
    """From sorted rows of indices. It stops once there are more than can be shown."""
    axes = [np.unique(column) for column in indices.T]
    if math.prod(map(len, axes)) == len(indices):
        boxes: list[list[str]] = [[]]
        for axis in axes:
            boxes = [[*box, each] for box in boxes for each in _ranges(axis)][: MOST_RANGES + 1]
        return boxes
    boxes = []
    for first in axes[0][: MOST_RANGES + 1]:
        boxes += [[str(first), *rest] for rest in _boxes(indices[indices[:, 0] == first, 1:])]
    return boxes


def _ranges(values: Array) -> list[str]:
    steps = np.unique(np.diff(values))
    if len(values) > 2 and len(steps) == 1 and steps[0] > 1:
        return [f"{values[0]}:{values[-1] + 1}:{steps[0]}"]
    runs = np.split(values, np.flatnonzero(np.diff(values) > 1)[: MOST_RANGES + 1] + 1)[: MOST_RANGES + 1]
    return [str(run[0]) if len(run) == 1 else f"{run[0]}:{run[-1] + 1}" for run in runs]
