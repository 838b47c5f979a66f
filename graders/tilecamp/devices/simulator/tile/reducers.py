"""T.alloc_reducer: a fragment into which every iteration of a T.Parallel may fold a value."""

import numpy as np

from tilecamp.adapters.tilelang.syntax import Call, Expression, Region
from tilecamp.devices.simulator.tile.batch import Batch
from tilecamp.devices.simulator.tile.expressions import Address, evaluate, operation
from tilecamp.devices.simulator.tile.tiles import (
    address,
    as_region,
    long_extents,
    over,
    read_tile,
    write_tile,
)
from tilecamp.devices.simulator.tile.values import NARROW, Value, convert, uniform
from tilecamp.dtypes import DTYPES, is_float

COMBINES = {"sum": "add", "max": "max", "min": "min", "bitor": "or"}


def _combine(batch: Batch, reducer: Region) -> str:
    name, dtype = reducer.buffer.memory.combine, reducer.buffer.dtype
    if name not in COMBINES or (name == "sum" and DTYPES[dtype] in NARROW):
        batch.refuse(f"T.alloc_reducer({dtype!r}, op={name!r})")
    return COMBINES[name]


def _identity(combine: str, dtype: str) -> Value:
    lowest, highest = (-np.inf, np.inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return Value(uniform({"max": lowest, "min": highest}.get(combine, 0), dtype))


@operation("tileop.reducer_init")
def start(batch: Batch, call: Call, a: Expression, seed: Expression | None = None) -> None:
    reducer = as_region(batch, a)
    value = (
        _identity(_combine(batch, reducer), reducer.buffer.dtype) if seed is None else evaluate(batch, seed)
    )
    with over(batch, call, long_extents(reducer)) as positions:
        if positions is not None:
            address(batch, reducer, positions).store(value)


@operation("reducer_update")
def update(batch: Batch, call: Call, element: Expression, x: Expression) -> None:
    if not isinstance(element, Region) or batch.iterations is None or batch.by_thread:
        batch.refuse("T.reducer_update outside a plain T.Parallel")
    Address.of(batch, element.buffer, element.starts).atomic(evaluate(batch, x), _combine(batch, element))


@operation("tileop.finalize_reducer_v2")
def finish(batch: Batch, call: Call, a: Expression, b: Expression) -> None:
    target = as_region(batch, b)
    batch.races.barrier()
    result = read_tile(batch, call, as_region(batch, a))
    write_tile(batch, call, target, Value(convert(result.data, target.buffer.dtype), result.taint))
