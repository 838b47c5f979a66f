"""The calls of `tilecamp.probes`. They only look: no race is blamed on them, and unwritten memory is shown."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from tilecamp.adapters import probes
from tilecamp.adapters.tilelang.probe_places import Spot
from tilecamp.adapters.tilelang.syntax import Expression, Variable
from tilecamp.clues import Stop
from tilecamp.devices.probe_log import ProbeLog, failure, tile_event
from tilecamp.devices.simulator.tile.batch import Batch
from tilecamp.devices.simulator.tile.budget import spend
from tilecamp.devices.simulator.tile.expressions import certain, evaluate
from tilecamp.devices.simulator.tile.races import RaceWatch
from tilecamp.devices.simulator.tile.values import FIRST_TILE_AXIS, UNIT, Value, along, at, joint_shape, widen
from tilecamp.dtypes import DTYPES, Array

Lane = tuple[int, ...]


@lru_cache(maxsize=256)
def _spot(mark: str) -> Spot:
    return probes.unmarked(mark, Spot, None)


def run_probe(batch: Batch, log: ProbeLog, mark: str, operands: Sequence[Expression]) -> None:
    spot = _spot(mark)
    unwatched = RaceWatch(batch.threads.size, True, lambda race: None)
    with batch.changed(races=unwatched, placed=batch.placed or spot.by_block):
        if spot.probe.kind == "dump":
            _dump(batch, log, spot, operands)
        elif spot.probe.kind == "assert":
            failed = certain(batch, operands[-1]).astype(bool)
            for _, fields in _calls(batch, spot, operands[:-1], failed):
                raise Stop(failure(tile_event(spot, fields)))
        elif not log.lines_lost:
            for _, fields in _calls(batch, spot, operands):
                log.add_line(tile_event(spot, fields))
                if log.lines_lost:
                    break


def _calls(
    batch: Batch, spot: Spot, operands: Sequence[Expression], where: Array | None = None
) -> Iterator[tuple[Lane, list[int | float]]]:
    """The fields of each lane that makes the call. The first thread speaks for a block."""
    calling = batch.active(np.ones(UNIT, bool) if where is None else where)
    if not calling.any():
        return
    arrays = [widen(evaluate(batch, each).data) for each in operands]
    calling = np.broadcast_to(calling, joint_shape(batch.blocks, calling, *arrays))
    for position in np.argwhere(calling[:, :1] if spot.by_block else calling):
        lane = tuple(position.tolist())
        yield lane, [at(array, lane).item() for array in arrays]


def _dump(batch: Batch, log: ProbeLog, spot: Spot, operands: Sequence[Expression]) -> None:
    *described, number, element = operands
    assert isinstance(number, Variable)
    calls = [
        (lane, fields) for lane, fields in _calls(batch, spot, described) if log.takes_dumps(int(fields[1]))
    ]
    if not calls:
        return
    found = certain(batch, described[-1])[:, :1]
    length = min(int(found.max()), probes.CORE_BYTES // DTYPES[spot.dtypes[0]].itemsize)
    numbers = along(FIRST_TILE_AXIS, np.arange(max(length, 1), dtype=np.int32))
    batch.variables[number] = Value(numbers)
    spend(batch, length * batch.blocks.size)
    with batch.changed(mask=batch.active(numbers < found), extents=(numbers.size,)):
        value = evaluate(batch, element)
    for lane, fields in calls:
        count = min(int(fields[-1]), length)
        taint = 0 if value.taint is None else np.count_nonzero(_row(value.taint, lane, length)[:count])
        log.add_dump(tile_event(spot, fields, _row(value.data, lane, length)[:count].tobytes(), int(taint)))


def _row(array: Array, lane: Lane, length: int) -> Array:
    return np.broadcast_to(array[lane[0] if len(array) > 1 else 0, 0].ravel(), max(length, 1))
