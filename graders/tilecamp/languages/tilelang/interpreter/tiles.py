"""Operations on whole tiles: copy, fill, transpose, reductions, scans and matrix products.

T.copy tests its own bounds, even with the compiler's guards turned off. T.transpose pads with zeros, whatever
the safe value. A reduction works in the dtype of its result.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from tilecamp.hardware.numerics import has_tensor_cores_for, multiply_add
from tilecamp.languages.tilelang.interpreter import rounding
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.budget import spend
from tilecamp.languages.tilelang.interpreter.expressions import (
    Address,
    certain,
    compiler_guards,
    evaluate,
    literal,
    operation,
)
from tilecamp.languages.tilelang.interpreter.fragments import first_thread
from tilecamp.languages.tilelang.interpreter.lanes import open_axes, shared_out
from tilecamp.languages.tilelang.interpreter.nan_origins import note_trouble
from tilecamp.languages.tilelang.interpreter.races import EVERY_THREAD
from tilecamp.languages.tilelang.interpreter.values import (
    FIRST_TILE_AXIS,
    UNIT,
    Value,
    choose,
    merge,
    uniform,
)
from tilecamp.languages.tilelang.syntax import Call, Constant, Expression, Region
from tilecamp.records.clues import Stop
from tilecamp.records.dtypes import Array, is_float

NEARNESS = {"global": 0, "var": 0, "shared": 1, "fragment": 2, "local": 2, "reducer": 2}
"""A copy takes its extents from whichever side is nearer to the threads, and from the source in a tie."""
MULTIPLY_ADDS_PER_UNIT = 16


def as_region(batch: BlockBatch, expression: Expression) -> Region:
    if not isinstance(expression, Region) or len(expression.extents) != len(expression.starts):
        batch.refuse("a tile operation on something other than a tile")
    return expression


def _is_one(extent: Expression) -> bool:
    return isinstance(extent, Constant) and extent.value == 1


def long_extents(region: Region) -> list[Expression]:
    """Axes of extent one are dropped, and the rest of two tiles are paired in order."""
    return [extent for extent in region.extents if not _is_one(extent)]


@contextmanager
def over(batch: BlockBatch, call: Call, extents: Sequence[Expression]) -> Iterator[list[Array] | None]:
    """Open an axis for each extent. Gives each one's positions, or None if there is nothing to do."""
    lengths = [certain(batch, extent) for extent in extents]
    tiles = [part.buffer.memory for part in call.arguments if isinstance(part, Region)]
    own = any(memory.scope in ("local", "var") for memory in tiles)
    replicated = any(batch.copies(memory) > 1 for memory in tiles)
    if own or replicated or batch.iterations is not None:
        # Each thread works through its own tile. Of a fragment that all hold, the first copy is stored.
        mask = batch.mask
        if replicated and not own and any(memory.scope in ("global", "shared") for memory in call.writes):
            mask = batch.active(first_thread(batch))
        with batch.changed(mask=mask), open_axes(batch, lengths) as positions:
            yield positions
    else:
        with shared_out(batch, call, lengths) as positions:
            yield positions


def address(batch: BlockBatch, region: Region, positions: Sequence[Array], clips: bool = False) -> Address:
    """`clips` is for an operation that itself tests the long axes against the buffer's shape."""
    remaining = iter(positions)
    indices, guarded = [], []
    clipped = [clips and not _is_one(extent) for extent in region.extents]
    for start, extent in zip(region.starts, region.extents, strict=True):
        index = evaluate(batch, start)
        if _is_one(extent):
            guarded.append(compiler_guards(batch, region.buffer, start))
        else:
            index = index._replace(data=index.data + next(remaining))
            guarded.append(clips or compiler_guards(batch, region.buffer, region))
        indices.append(index)
    return Address(batch, region.buffer, indices, guarded, clipped)


def paired_extents(batch: BlockBatch, source: Region, target: Region) -> list[Expression]:
    nearer = NEARNESS[source.buffer.memory.scope] >= NEARNESS[target.buffer.memory.scope]
    extents = long_extents(source if nearer else target)
    if len(long_extents(source)) != len(long_extents(target)):
        shapes = [[int(certain(batch, n).max()) for n in side.extents] for side in (source, target)]
        raise Stop(batch.clue("tile_shapes_differ", source=shapes[0], target=shapes[1]))
    return extents


@operation("tileop.copy")
def copy(batch: BlockBatch, call: Call, a: Expression, b: Expression) -> None:
    source, target = as_region(batch, a), as_region(batch, b)
    with over(batch, call, paired_extents(batch, source, target)) as positions:
        if positions is not None:
            destination = address(batch, target, positions, clips=True)
            with batch.changed(mask=destination.mask):
                origin = address(batch, source, positions, clips=True)
                destination.store(origin.load(copied_to=target.buffer.memory))


@operation("tileop.transpose")
def transpose(batch: BlockBatch, call: Call, a: Expression, b: Expression) -> None:
    source, target = as_region(batch, a), as_region(batch, b)
    if len(long_extents(source)) != 2 or len(long_extents(target)) != 2 or _is_one(source.extents[-1]):
        batch.refuse("T.transpose of a tile that is not a matrix")
    with over(batch, call, long_extents(source)) as positions:
        if positions is not None:
            value = address(batch, source, positions, clips=True).load()
            address(batch, target, positions[::-1], clips=True).store(value)


@operation("tileop.fill")
def fill(batch: BlockBatch, call: Call, a: Expression, value: Expression) -> None:
    target = as_region(batch, a)
    with over(batch, call, long_extents(target)) as positions:
        if positions is not None:
            address(batch, target, positions).store(evaluate(batch, value))


def _reshaped(value: Value, lanes: tuple[int, ...], shape: tuple[int, ...]) -> Value:
    def change(array: Array) -> Array:
        return np.broadcast_to(array, array.shape[:FIRST_TILE_AXIS] + lanes).reshape(
            array.shape[:FIRST_TILE_AXIS] + shape
        )

    return value.moved(change)


def _tile_shape(batch: BlockBatch, region: Region) -> tuple[int, ...]:
    if batch.iterations is not None:
        batch.refuse("a reduction, scan or T.gemm inside T.Parallel")
    lengths = [certain(batch, extent) for extent in region.extents]
    if any(length.size > 1 or length.min() < 1 for length in lengths):
        batch.refuse(f"a part of {region.buffer.name} whose size varies")
    return tuple(int(length.item()) for length in lengths)


def read_tile(batch: BlockBatch, call: Call, region: Region, by_all: bool = False) -> Value:
    """The tile as an array of (block, thread, *extents). `by_all` is for one that every warp reads."""
    shape = _tile_shape(batch, region)
    with over(batch, call, long_extents(region)) as positions:
        assert positions is not None
        with batch.changed(iterations=EVERY_THREAD if by_all else batch.iterations):
            value = address(batch, region, positions).load()
        return _reshaped(value, batch.shape[FIRST_TILE_AXIS:], shape)


def write_tile(batch: BlockBatch, call: Call, region: Region, value: Value) -> None:
    with over(batch, call, long_extents(region)) as positions:
        assert positions is not None
        lanes = batch.shape[FIRST_TILE_AXIS:]
        address(batch, region, positions).store(_reshaped(value, value.data.shape[FIRST_TILE_AXIS:], lanes))


def _as_lanes(array: Array) -> Array:
    flat = array.reshape(*array.shape[:FIRST_TILE_AXIS], -1)
    return flat.reshape(flat.shape + UNIT[flat.ndim :])


def _note_trouble(batch: BlockBatch, call: Call, result: Value, worst: Callable[[], list[Array]]) -> None:
    """`worst` gives, for each operand, the largest magnitude that went into each element of the result."""
    if is_float(result.data.dtype.name) and not np.isfinite(result.data).all():
        shape = result.data.shape
        operands = [
            _as_lanes(np.broadcast_to(each, np.broadcast_shapes(shape, each.shape))) for each in worst()
        ]
        taint = None if result.taint is None else _as_lanes(np.broadcast_to(result.taint, shape))
        note_trouble(batch, call.operation, Value(_as_lanes(result.data), taint), operands)
    batch.run.float_trouble = False


def _largest(data: Array, axis: int) -> Array:
    return np.abs(data.astype(np.float64)).max(axis=axis, keepdims=True)


@operation("tileop.reduce")
def reduce(
    batch: BlockBatch,
    call: Call,
    a: Expression,
    b: Expression,
    kind: Expression,
    dim: Expression,
    clear: Expression,
    nan_propagate: Expression,
) -> None:
    """It works in the dtype of the result. Without `clear`, what the result held is one more operand."""
    source, target = as_region(batch, a), as_region(batch, b)
    name, axis = literal(batch, kind), FIRST_TILE_AXIS + literal(batch, dim)
    if name not in rounding.REDUCTIONS:
        batch.refuse(f"T.reduce({name!r})")
    if target.buffer.memory.scope == "fragment":
        _require_whole(batch, source, target)
        batch.races.barrier()
    tile = read_tile(batch, call, source)
    threads = 1 if source.buffer.memory.scope == "local" else batch.threads.size
    keeps_nan = bool(literal(batch, nan_propagate))
    data = rounding.reduce(name, tile.data, axis, target.buffer.dtype, threads, keeps_nan)
    result = Value(data, None if tile.taint is None else tile.taint.max(axis=axis, keepdims=True))
    _note_trouble(batch, call, result, lambda: [_largest(tile.data, axis)])
    combine = rounding.combiner(name, keeps_nan)
    if batch.follower:
        terms = (
            batch.made(Value(np.abs(tile.data)), "abs", np.abs, [tile]) if name.startswith("abs") else tile
        )
        terms = terms.moved(lambda array: array[..., None].swapaxes(axis, -1))
        origin = batch.follower.flow.folded(batch.site, f"reduce_{name}", data, terms.traced, combine)
        result = result._replace(origin=origin)
    if not literal(batch, clear):
        held = read_tile(batch, call, target)
        held = _reshaped(held, held.data.shape[FIRST_TILE_AXIS:], data.shape[FIRST_TILE_AXIS:])
        joined = Value(combine(held.data, data), merge(held.taint, result.taint))
        result = batch.made(joined, f"reduce_{name}", combine, [held, result])
    write_tile(batch, call, target, result)


def _require_whole(batch: BlockBatch, *regions: Region) -> None:
    for region in regions:
        if math.prod(_tile_shape(batch, region)) != math.prod(batch.run.geometries[region.buffer].shape):
            batch.refuse(f"a reduction over a slice of the fragment {region.buffer.name}")


@operation("tileop.cumsum", "tileop.cummax")
def scan(
    batch: BlockBatch, call: Call, a: Expression, b: Expression, dim: Expression, reverse: Expression
) -> None:
    source, target = as_region(batch, a), as_region(batch, b)
    axis = FIRST_TILE_AXIS + literal(batch, dim)
    tile = read_tile(batch, call, source)

    def turned(array: Array) -> Array:
        return np.flip(array, axis) if literal(batch, reverse) else array

    forward = turned(tile.data)
    combine = np.add if call.operation == "tileop.cumsum" else np.fmax
    data = rounding.cumsum(forward, axis) if combine is np.add else np.fmax.accumulate(forward, axis)
    taint = None if tile.taint is None else turned(np.maximum.accumulate(turned(tile.taint), axis))
    result = Value(turned(data), taint)
    if batch.follower:
        terms = tile.moved(lambda array: turned(array).swapaxes(axis, -1)).traced
        origin = batch.follower.flow.scanned(batch.site, "scan", data.swapaxes(axis, -1), terms, combine)
        result = result._replace(origin=None if origin is None else turned(origin.swapaxes(axis, -1)))
    _note_trouble(batch, call, result, lambda: [_largest(tile.data, axis)])
    batch.races.barrier()
    write_tile(batch, call, target, result)


def _matrix(
    batch: BlockBatch, call: Call, operand: Expression, transposed: bool, by_all: bool = True
) -> Value:
    region = as_region(batch, operand)
    tile = read_tile(batch, call, region, by_all and region.buffer.memory.scope == "shared")
    matrix = _reshaped(tile, tile.data.shape[FIRST_TILE_AXIS:], tile.data.shape[-2:])
    return matrix.moved(lambda array: array.swapaxes(-1, -2)) if transposed else matrix


@operation("tileop.gemm")
def gemm(
    batch: BlockBatch, call: Call, a: Expression, b: Expression, c: Expression, *settings: Expression
) -> None:
    transpose_a, transpose_b, _m, _n, _k, _policy, clear_accum, barrier, *_ = settings
    if not isinstance(barrier, Constant):
        batch.refuse("T.gemm(mbar=...)")
    left = _matrix(batch, call, a, literal(batch, transpose_a))
    right = _matrix(batch, call, b, literal(batch, transpose_b))
    target = as_region(batch, c)
    cleared = certain(batch, clear_accum).astype(bool)
    if cleared.shape[1] > 1:
        batch.refuse("T.gemm(clear_accum=...) that differs between threads")
    held = Value(uniform(0, target.buffer.dtype).reshape(1, 1, 1, 1))
    if not cleared.all():
        old = _matrix(batch, call, c, transposed=False, by_all=False)
        held = choose(cleared.reshape(-1, 1, 1, 1), held, old) if cleared.any() else old
    spend(batch, left.data.size * right.data.shape[-1] // MULTIPLY_ADDS_PER_UNIT)
    on_tensor_cores = has_tensor_cores_for(batch.machine.arch, left.data.dtype)
    data = multiply_add(left.data, right.data, held.data, on_tensor_cores)
    taint = merge(
        held.taint,
        None if left.taint is None else left.taint.max(axis=-1, keepdims=True),
        None if right.taint is None else right.taint.max(axis=-2, keepdims=True),
    )
    result = Value(data, taint)
    if batch.follower:
        origin = batch.follower.flow.multiplied(batch.site, data, left.traced, right.traced, held.traced)
        result = result._replace(origin=origin)
    _note_trouble(batch, call, result, lambda: [_largest(left.data, -1), _largest(right.data, -2), held.data])
    write_tile(batch, call, target, result)
