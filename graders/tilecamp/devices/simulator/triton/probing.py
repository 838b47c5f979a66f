"""The calls of `tilecamp.probes` in a NineToothed kernel, for each block that is running."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilecamp.adapters import probes
from tilecamp.adapters.triton.builder import numpy_type
from tilecamp.clues import Stop, clue
from tilecamp.devices.probe_log import Event, ProbedMachine, failure
from tilecamp.devices.simulator.triton.batch import Batch
from tilecamp.dtypes import Array


class Prober:
    def __init__(self, machine: ProbedMachine) -> None:
        self._machine = machine
        self._steps = itertools.count()

    def __call__(self, batch: Any, probe: probes.Probe, operands: Sequence[Any]) -> None:
        log = self._machine.probes
        if any(each.dtype.is_ptr() for each in operands):
            raise Stop(clue("probe_not_tensor" if probe.kind == "dump" else "probe_not_scalar", batch.site))
        scalars = operands if probe.kind == "print" else operands[1:]
        if any(math.prod(each.handle.shape) > 1 for each in scalars):
            raise Stop(clue("probe_not_scalar", batch.site))
        if probe.kind != "print":
            batch.use(operands[0 if probe.kind == "assert" else 1].handle)
        if probe.kind == "dump" and not operands[1].dtype.is_int():
            raise Stop(clue("probe_number", batch.site, name="dump_checkpoint", parameter="offset", least=0))
        running = np.broadcast_to(True if batch.active is None else batch.active, len(batch.blocks))
        for row in np.flatnonzero(running).tolist():
            values = [_number(_elements(each, row)[0]) for each in scalars]
            if probe.kind == "dump" and log.takes_dumps(int(batch.blocks[row])):
                log.add_dump(self._dump(batch, row, probe, operands[0], int(values[0])))
            elif probe.kind == "print" and not log.lines_lost:
                log.add_line(self._event(batch, row, probe, text=probes.formatted(probe.format, values)))
            elif probe.kind == "assert" and not (holds := _elements(operands[0], row) != 0).all():
                place = np.unravel_index(int(holds.argmin()), operands[0].handle.shape or (1,))
                who = f"element={[int(index) for index in place]}" if holds.size > 1 else ""
                text = probes.formatted(probe.format, values)
                raise Stop(failure(self._event(batch, row, probe, text=text, who=who)))

    def _event(self, batch: Batch, row: int, probe: probes.Probe, **fields: Any) -> Event:
        core = int(batch.blocks[row])
        return Event(
            kind=probe.kind,
            site=batch.site,
            launch=len(self._machine.launches),
            core=core,
            block=batch.traffic.block_name(core),
            order=(next(self._steps),),
            **fields,
        )

    def _dump(self, batch: Batch, row: int, probe: probes.Probe, tile: Any, offset: int) -> Event:
        taken = slice(offset, offset + probe.count if probe.count else None) if offset >= 0 else slice(0)
        elements, taint = _elements(tile, row)[taken], tile.handle.taint
        unwritten = 0 if taint is None else int(_flat(taint.where, tile, row)[taken].sum())
        sizes = {"asked": probe.count, "found": elements.size, "unwritten": unwritten}
        return self._event(
            batch, row, probe, desc=probe.desc, dtype=elements.dtype.name, data=elements.tobytes(), **sizes
        )


def _flat(array: Array, tile: Any, row: int) -> Array:
    return np.broadcast_to(array[row if len(array) > 1 else 0], tile.handle.shape).ravel()


def _elements(tile: Any, row: int) -> Array:
    """The simulator keeps every integer signed, whatever its type."""
    return _flat(tile.handle.data, tile, row).astype(numpy_type(tile.dtype), copy=False)


def _number(element: Any) -> int | float:
    return int(element) if element.dtype.kind in "iub" else float(element)
