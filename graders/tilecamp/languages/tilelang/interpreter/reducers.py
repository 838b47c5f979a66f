"""T.alloc_reducer: a fragment into which every iteration of a T.Parallel may fold a value."""

import numpy as np

from tilecamp.hardware.numerics import HALF_PRECISION
from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.expressions import Address, evaluate, operation
from tilecamp.languages.tilelang.interpreter.tiles import (
    address,
    as_region,
    long_extents,
    over,
    read_tile,
    write_tile,
)
from tilecamp.languages.tilelang.interpreter.values import Value, convert, uniform
from tilecamp.languages.tilelang.syntax import Call, Expression, Region
from tilecamp.records.dtypes import DTYPES, is_float

COMBINES = {"sum": "add", "max": "max", "min": "min", "bitor": "or"}


def _combine(batch: BlockBatch, reducer: Region) -> str:
    name, dtype = reducer.buffer.memory.combine, reducer.buffer.dtype
    if name not in COMBINES or (name == "sum" and DTYPES[dtype] in HALF_PRECISION):
        batch.refuse(f"T.alloc_reducer({dtype!r}, op={name!r})")
    return COMBINES[name]


def _identity(combine: str, dtype: str) -> Value:
    lowest, highest = (-np.inf, np.inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return Value(uniform({"max": lowest, "min": highest}.get(combine, 0), dtype))


@operation("tileop.reducer_init")
def start(batch: BlockBatch, call: Call, a: Expression, seed: Expression | None = None) -> None:
    reducer = as_region(batch, a)
    value = (
        _identity(_combine(batch, reducer), reducer.buffer.dtype) if seed is None else evaluate(batch, seed)
    )
    with over(batch, call, long_extents(reducer)) as positions:
        if positions is not None:
            address(batch, reducer, positions).store(value)


@operation("reducer_update")
def update(batch: BlockBatch, call: Call, element: Expression, x: Expression) -> None:
    if not isinstance(element, Region) or batch.iterations is None or batch.by_thread:
        batch.refuse("T.reducer_update outside a plain T.Parallel")
    Address.of(batch, element.buffer, element.starts).atomic(evaluate(batch, x), _combine(batch, element))


@operation("tileop.finalize_reducer_v2")
def finish(batch: BlockBatch, call: Call, a: Expression, b: Expression) -> None:
    target = as_region(batch, b)
    batch.races.barrier()
    result = read_tile(batch, call, as_region(batch, a))
    write_tile(batch, call, target, result._replace(data=convert(result.data, target.buffer.dtype)))
