"""T.Parallel."""

from tilecamp.adapters.tilelang.syntax import Parallel
from tilecamp.devices.simulator.tile.batch import Batch
from tilecamp.devices.simulator.tile.expressions import certain
from tilecamp.devices.simulator.tile.lanes import shared_out
from tilecamp.devices.simulator.tile.statements import STATEMENTS, execute
from tilecamp.devices.simulator.tile.values import Value


def parallel(batch: Batch, loop: Parallel) -> None:
    if batch.iterations is not None or any(memory.scope in ("local", "var") for memory in loop.writes):
        batch.refuse("this T.Parallel")
    starts = [certain(batch, start) for start in loop.starts]
    with shared_out(batch, loop, [certain(batch, extent) for extent in loop.extents]) as positions:
        if positions is not None:
            for axis, start, position in zip(loop.axes, starts, positions, strict=True):
                batch.variables[axis] = Value(start + position)
            with batch.changed(skipping=None, broken=None):
                execute(batch, loop.body)


STATEMENTS[Parallel] = parallel
