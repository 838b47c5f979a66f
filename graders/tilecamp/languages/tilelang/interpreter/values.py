"""What an expression gives: one number for each lane, and whether unwritten memory had a part in it.

Every array has RANK axes and relies on broadcasting. Axis 0 is the block, axis 1 is the thread, and the
rest belong to the T.Parallel loops and tiles that are open. An axis of length one means "the same in all".
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tilecamp.hardware.numerics import cuda_cast
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.simulator.provenance.flow import Origin, Traced

RANK = 8
BLOCK_AXIS, THREAD_AXIS, FIRST_TILE_AXIS = 0, 1, 2
UNIT = (1,) * RANK
WARP = 32

Mask = Array | None
"""The lanes that take part. None means all of them."""
Taint = Array | None
"""For each lane, zero or the code of a read of unwritten memory that reached it. None means all zero."""


class Value(NamedTuple):
    data: Array
    taint: Taint = None
    origin: Origin = None
    """In a run that is followed, the ids that its Flow has for a value that came from memory."""

    @property
    def traced(self) -> Traced:
        return Traced(self.data, self.origin)

    def moved(self, move: Callable[[Array], Array]) -> "Value":
        """Rearrange the lanes."""
        return Value(move(self.data), *(None if each is None else move(each) for each in self[1:]))


def uniform(number: Any, dtype: str) -> Array:
    return convert(np.asarray(number), dtype).reshape(UNIT)


def along(axis: int, items: Array) -> Array:
    return items.reshape(UNIT[:axis] + (-1,) + UNIT[axis + 1 :])


def both(one: Mask, other: Mask) -> Mask:
    if one is None or other is None:
        return other if one is None else one
    return one & other


def merge(*taints: Taint) -> Taint:
    merged = None
    for taint in taints:
        if taint is not None:
            merged = taint if merged is None else np.maximum(merged, taint)
    return merged


def restrict(taint: Taint, mask: Mask) -> Taint:
    """The taint of the lanes in the mask, or None if they have none."""
    if taint is None:
        return None
    kept = taint if mask is None else np.where(mask, taint, 0)
    return kept if kept.any() else None


def choose(condition: Array, one: Value, other: Value) -> Value:
    data = np.where(condition, one.data, other.data)
    taint = restrict(_chosen(condition, one.taint, other.taint), None)
    return Value(data, taint, _chosen(condition, one.origin, other.origin))


def _chosen(condition: Array, one: Array | None, other: Array | None) -> Array | None:
    if one is None and other is None:
        return None
    return np.where(condition, 0 if one is None else one, 0 if other is None else other)


def joint_shape(*arrays: Array | None) -> tuple[int, ...]:
    return tuple(map(max, UNIT, *(array.shape for array in arrays if array is not None)))


def gather(array: Array, shape: tuple[int, ...], mask: Mask) -> Array:
    """The items of the lanes that take part, as a flat array."""
    full = array if array.shape == shape else np.broadcast_to(array, shape)
    return full.ravel() if mask is None else full[np.broadcast_to(mask, shape)]


def scatter(items: Array, shape: tuple[int, ...], mask: Mask) -> Array:
    """Undo `gather`. The other lanes get zero."""
    if mask is None:
        return items.reshape(shape)
    full = np.zeros(shape, items.dtype)
    full[np.broadcast_to(mask, shape)] = items
    return full


def first_lane(where: Array) -> tuple[int, ...]:
    return tuple(int(index) for index in np.unravel_index(int(where.argmax()), where.shape))


def at(array: Array, lane: tuple[int, ...]) -> Any:
    return array[tuple(index if length > 1 else 0 for index, length in zip(lane, array.shape, strict=True))]


def convert(data: Array, dtype: str) -> Array:
    return cuda_cast(data, DTYPES[dtype])
