"""Sums and products that lose precision where a GPU's do."""

import numpy as np

from tilecamp.devices.simulator.tile.values import FIRST_TILE_AXIS, NARROW, WARP, convert, widen
from tilecamp.dtypes import Array

REDUCTIONS: dict[str, np.ufunc] = {
    "sum": np.add,
    "abssum": np.add,
    "max": np.fmax,
    "absmax": np.fmax,
    "min": np.fmin,
    "bitand": np.bitwise_and,
    "bitor": np.bitwise_or,
    "bitxor": np.bitwise_xor,
}
MMA_DEPTH = 16
"""A tensor core adds this many products exactly before it rounds to the accumulator's dtype."""
TF32_BITS = np.uint32(0xFFFFE000)


def reduce(kind: str, tile: Array, axis: int, dtype: str, threads: int) -> Array:
    """Reduce in `dtype`, keeping the axis with length one."""
    data = convert(tile, dtype)
    if kind.startswith("abs"):
        data = np.abs(data)
    combine = REDUCTIONS[kind]
    if combine is np.add and data.dtype in NARROW:
        each = -(-int(np.prod(tile.shape[FIRST_TILE_AXIS:])) // threads)
        return np.moveaxis(_narrow_sum(np.moveaxis(data, axis, 0), each), 0, axis)
    wide = widen(data)
    result = combine.reduce(wide, axis=axis, keepdims=True, dtype=wide.dtype)
    if wide.dtype.kind == "f" and combine is not np.add:
        # Each thread starts from the identity, which is all that is left if every element is NaN.
        identity = {"max": -np.inf, "absmax": 0.0, "min": np.inf}[kind]
        result = combine(result, identity)
    return convert(result, dtype)


def _narrow_sum(data: Array, per_thread: int) -> Array:
    """Each thread adds up its own elements in turn, and then the threads add in a tree."""
    length = len(data)
    sharing = min(length, WARP) if per_thread >= length else length // per_thread
    width = 1 << (max(sharing, 1) - 1).bit_length()
    partial = np.zeros((width, *data.shape[1:]), data.dtype)
    for start in range(0, length, width):
        piece = data[start : start + width]
        partial[: len(piece)] += piece
    while len(partial) > 1:
        partial = partial[: len(partial) // 2] + partial[len(partial) // 2 :]
    return partial


def cumsum(tile: Array, axis: int) -> Array:
    """A warp scans 32 elements by doubling, and carries their total into the next 32."""
    if tile.dtype not in NARROW:
        return np.cumsum(tile, axis, dtype=tile.dtype)
    data = np.moveaxis(tile, axis, 0).copy()
    for start in range(0, len(data), WARP):
        segment = data[start : start + WARP]
        for distance in (1, 2, 4, 8, 16):
            segment[distance:] = segment[distance:] + segment[:-distance]
        if start:
            segment += data[start - 1]
    return np.moveaxis(data, 0, axis)


def _operand(matrix: Array) -> Array:
    if matrix.dtype == np.float32:
        return (matrix.view(np.uint32) & TF32_BITS).view(np.float32)
    return widen(matrix) if matrix.dtype in NARROW else matrix.astype(np.float64)


def multiply_add(left: Array, right: Array, accumulator: Array) -> Array:
    """`accumulator + left @ right` on tensor cores, which keep 10 bits of a float32 operand's fraction."""
    a, b, dtype = _operand(left), _operand(right), accumulator.dtype
    if dtype.kind in "iu":
        return ((a @ b).astype(np.int64) + accumulator).astype(dtype)
    if dtype not in NARROW:
        return (a @ b + accumulator).astype(dtype, copy=False)
    for start in range(0, a.shape[-1], MMA_DEPTH):
        step = slice(start, start + MMA_DEPTH)
        accumulator = (a[..., step] @ b[..., step, :] + widen(accumulator)).astype(dtype)
    return accumulator
