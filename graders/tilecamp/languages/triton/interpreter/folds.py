"""Reductions and scans, as trees of calls of their combining function.

Triton states a sum, a maximum or an argmax as a jit function of two scalars. Each level of the tree
calls it once, with every pair of elements posing as a block of its own. Partial results are thus
rounded to the tile's type at every level, as they are between the threads of a GPU.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import triton.language as tl

from tilecamp.languages.triton.interpreter.expressions import Expressions, plain
from tilecamp.languages.triton.interpreter.lanes import Lanes, combined
from tilecamp.records.dtypes import Array


def reduce(walker: Expressions, input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False) -> Any:
    tiles = _tiles(input)
    shape = tiles[0].handle.shape
    axes = range(len(shape)) if plain(axis) is None else [_axis(axis, shape)]
    level = [tile.handle if len(axes) == 1 else _flat(tile.handle) for tile in tiles]
    level = [_move_axis(lanes, axes[0], -1) for lanes in level]
    while level[0].shape[-1] > 1:
        evens, odds = _part(level, slice(0, None, 2)), _part(level, slice(1, None, 2))
        level = _combine(walker, combine_fn, tiles, evens, odds)
    sizes = [
        1 if axis in axes else size for axis, size in enumerate(shape) if plain(keep_dims) or axis not in axes
    ]
    results = [
        lanes.moved(lambda data: data.reshape(-1, *sizes), tuple(sizes), whole=True) for lanes in level
    ]
    return _like(input, results)


def reduce_with_indices(
    walker: Expressions, input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False
) -> Any:
    shape = input.handle.shape
    if plain(axis) is None:
        places = np.arange(np.prod(shape), dtype=np.int32).reshape(1, *shape)
    else:
        places = np.indices(shape, np.int32, sparse=True)[_axis(axis, shape)][None]
    indices = tl.tensor(Lanes(places, shape), tl.block_type(tl.int32, list(shape)))
    return reduce(walker, tl.tuple([input, indices]), axis, combine_fn, keep_dims)


def scan(walker: Expressions, input: Any, axis: Any, combine_fn: Any, reverse: Any = False) -> Any:
    tiles = _tiles(input)
    along = _axis(axis, tiles[0].handle.shape)
    order = slice(None, None, -1 if plain(reverse) else 1)
    level = _part([_move_axis(tile.handle, along, -1) for tile in tiles], order)
    distance = 1
    while distance < level[0].shape[-1]:
        earlier, later = _part(level, slice(None, -distance)), _part(level, slice(distance, None))
        pairs = zip(
            _part(level, slice(None, distance)),
            _combine(walker, combine_fn, tiles, earlier, later),
            strict=True,
        )
        level = [combined(lambda *parts: np.concatenate(parts, axis=-1), *pair) for pair in pairs]
        distance *= 2
    return _like(input, [_move_axis(lanes, -1, along) for lanes in _part(level, order)])


def _tiles(input: Any) -> list[Any]:
    tiles = [input] if isinstance(input, tl.tensor) else list(input)
    if not tiles[0].shape or any(tile.handle.shape != tiles[0].handle.shape for tile in tiles):
        raise TypeError("a reduction or scan needs tiles of one shape")
    return tiles


def _axis(axis: Any, shape: tuple[int, ...]) -> int:
    return range(len(shape))[plain(axis)]


def _like(input: Any, results: Sequence[Lanes]) -> Any:
    tensors = [
        tl.tensor(lanes, tl.block_type(tile.dtype, list(lanes.shape)) if lanes.shape else tile.dtype)
        for tile, lanes in zip(_tiles(input), results, strict=True)
    ]
    return tensors[0] if isinstance(input, tl.tensor) else tl.tuple(tensors)


def _moved(lanes: Lanes, move: Callable[[Array], Array]) -> Lanes:
    result = lanes.moved(move, (), whole=True)
    result.shape = result.data.shape[1:]
    return result


def _flat(lanes: Lanes) -> Lanes:
    return _moved(lanes, lambda data: data.reshape(len(data), -1))


def _move_axis(lanes: Lanes, source: int, target: int) -> Lanes:
    return _moved(lanes, lambda data: np.moveaxis(data, source + (source >= 0), target + (target >= 0)))


def _part(level: Sequence[Lanes], part: slice) -> list[Lanes]:
    return [_moved(lanes, lambda data: data[..., part]) for lanes in level]


def _combine(
    walker: Expressions, function: Any, tiles: Sequence[Any], left: Sequence[Lanes], right: Sequence[Lanes]
) -> list[Lanes]:
    operands = [*left, *right]
    shape = left[0].shape
    arrays = [each.data for each in operands] + [each.taint.where for each in operands if each.taint]
    arrays += [each.origin for each in operands if each.origin is not None]
    whole = (max(map(len, arrays)), *shape)

    def spread(array: Array) -> Array:
        return np.broadcast_to(array, whole).ravel()

    def gathered(array: Array) -> Array:
        return np.broadcast_to(array, math.prod(whole)).reshape(whole)

    scalars = [
        tl.tensor(each.moved(spread, ()), tile.dtype)
        for each, tile in zip(operands, [*tiles, *tiles], strict=True)
    ]
    with walker.only(None):
        results = walker.call(function, scalars)
    results = [results] if isinstance(results, tl.tensor) else list(results)
    if [result.type for result in results] != [tile.dtype for tile in tiles]:
        raise TypeError("a combining function that changes the type")
    return [result.handle.moved(gathered, shape) for result in results]
