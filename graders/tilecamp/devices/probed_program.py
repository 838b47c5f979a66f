"""A TileLang Program with its probes turned into what each device runs, and the reading of a GPU's log."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from tilecamp.adapters import probes
from tilecamp.adapters.tilelang import ir, probe_code, probe_places
from tilecamp.adapters.tilelang.probe_code import NO_ROOM, ROW_WORDS, ROWS, WORD_BYTES, ZONE_ROWS, LogWriter
from tilecamp.adapters.tilelang.probe_places import Probed, Spot
from tilecamp.clues import Stop, clue
from tilecamp.devices.probe_log import Event, ProbeLog, Recording, tile_event
from tilecamp.dtypes import DTYPES, Array, is_float
from tilecamp.program import Launch, Program, Scalar, TileKernel, View

Rewrite = Callable[[TileKernel, Probed], tuple[TileKernel, Sequence[View]]]
"""Gives the new kernel, and the tensors that it takes after the launch's number."""

CURSOR_BYTES = 4 * len(probe_code.CURSORS)


def _rewritten(program: Program, rewrite: Rewrite) -> Program:
    kernels, added = list(program.kernels), {}
    for number, kernel in enumerate(kernels):
        assert isinstance(kernel, TileKernel)
        function = ir.load(kernel)
        try:
            probed = Probed(function)
        except (ValueError, IndexError, AttributeError, StopIteration) as error:
            raise Stop(clue("program_invalid", reason=f"a damaged probe ({error!r})")) from None
        if probed.places:
            kernels[number], added[number] = rewrite(kernel, probed)
    steps = list(program.steps)
    for position, step in enumerate(steps):
        if isinstance(step, Launch):
            candidates = [
                replace(each, arguments=(*each.arguments, Scalar("int", str(position)), *added[each.kernel]))
                if each.kernel in added
                else each
                for each in step.candidates
            ]
            steps[position] = replace(step, candidates=tuple(candidates))
    return replace(program, kernels=tuple(kernels), steps=tuple(steps))


def _saved(function: Any, configs: dict[str, Any], flags: Sequence[str]) -> TileKernel:
    return ir.save(function, configs, flags, lambda file, line: None)


def for_simulator(program: Program) -> Program:
    def rewrite(kernel: TileKernel, probed: Probed) -> tuple[TileKernel, Sequence[View]]:
        function = probed.rewritten(probe_places.for_simulator)
        return _saved(function, kernel.pass_configs, kernel.compile_flags), ()

    return _rewritten(program, rewrite)


def for_gpu(program: Program) -> tuple[Program, list[Spot]]:
    """The Program uses two storages after its own, both zeroed: the cursors, and the log."""
    spots: list[Spot] = []
    first = len(program.storage_bytes)

    def view(storage: int, buffer: Any) -> View:
        return View(storage, str(buffer.dtype), (int(buffer.shape[0]),), (1,))

    def rewrite(kernel: TileKernel, probed: Probed) -> tuple[TileKernel, Sequence[View]]:
        writer = LogWriter(spots, list(probed.places.values()))
        logs = list(writer.views.values())
        function = probed.rewritten(writer, [writer.cursors, *logs], in_order=True)
        flags = [flag for flag in kernel.compile_flags if flag != "-DNDEBUG"]
        views = [view(first, writer.cursors), *(view(first + 1, each) for each in logs)]
        return _saved(function, kernel.pass_configs | probe_code.PASS_CONFIGS, flags), views

    return _rewritten(program, rewrite), spots


def read_log(contents: Array, spots: Sequence[Spot]) -> tuple[Recording, Event | None]:
    """What the log's bytes hold, and the first of the assertions that failed."""
    rows = contents[: ROWS * ROW_WORDS * WORD_BYTES].view(np.int64).reshape(ROWS, ROW_WORDS)
    log, failures = ProbeLog(), []
    last_rows = dict(zip(ZONE_ROWS, np.cumsum(list(ZONE_ROWS.values())) - 1, strict=True))
    events = sorted(_events(rows, contents[rows.nbytes :], spots), key=lambda found: found[0].key)
    for event, has_room in events:
        if event.kind == "assert":
            failures.append(event)
        elif event.kind == "print":
            log.add_line(event)
        elif has_room:
            log.add_dump(event)
    log.lines_lost |= bool(rows[last_rows["print"], 0])
    log.dumps_lost |= bool(rows[last_rows["dump"], 0]) or not all(has_room for _, has_room in events)
    return log.recording(), next(iter(failures), None)


def _events(rows: Array, data: Array, spots: Sequence[Spot]) -> Iterator[tuple[Event, bool]]:
    for row in rows[(rows[:, 0] > 0) & (rows[:, 0] <= len(spots))]:
        spot, words = spots[row[0] - 1], row[1:]
        count = 3 + spot.axes + len(spot.names)
        if spot.probe.kind == "dump":
            start, kept = words[count + 1 : count + 3].tolist()
            size = min(kept * DTYPES[spot.dtypes[0]].itemsize, probes.CORE_BYTES)
            elements = data[start * WORD_BYTES :][:size].tobytes()
            yield tile_event(spot, words[: count + 1].tolist(), elements), start != NO_ROOM
        else:
            types = [
                "f8" if is_float(dtype) else "u8" if dtype == "uint64" else "i8" for dtype in spot.dtypes
            ]
            values = [word.view(kind).item() for word, kind in zip(words[count:], types, strict=False)]
            yield tile_event(spot, words[:count].tolist() + values), True
