"""A run's prints and dumps, and how a terminal and a notebook show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.dtypes import Array
from tilecamp.records.program import Program
from tilecamp.records.report import Finding
from tilecamp.show.parts import Part, Rows, Verbatim, as_html, as_text
from tilecamp.simulator.client import Replayed
from tilecamp.simulator.probe_log import Recording
from tilecamp.tools.dump.files import DATA, PRINTED, Dump, lines_of

LINES_SHOWN = 40
DUMPS_SHOWN = 12
VALUES_SHOWN = 4
COLUMNS = ("core", "desc", "loop", "dtype", "count", "min", "max", "NaN")


@dataclass(frozen=True, kw_only=True)
class Dumped:
    """A run with its probes acting. `dumped[core, desc]` or `dumped[core, desc, loop]` gives elements."""

    name: str
    on_gpu: bool
    program: Program
    replayed: Replayed
    recording: Recording
    dumps: tuple[Dump, ...]
    findings: tuple[Finding, ...]
    """What stopped the run, if anything did, and what is missing from the dumps."""
    folder: Path | None
    output: str
    """The start of what the language's own prints wrote."""

    @property
    def finished(self) -> bool:
        """False if an assertion or a fault stopped the run, which then has no outputs."""
        return self.replayed.outcome.finished

    @property
    def lines(self) -> list[str]:
        return lines_of(self.recording.events)

    def __getitem__(self, key: tuple[int, ...]) -> Array:
        for each in self.dumps:
            if (each.event.core, each.event.desc, each.loop) == (*key, 0)[: max(len(key), 3)]:
                return each.values
        raise KeyError(key)

    def text(self, language: Language | None = None, details: bool = False) -> str:
        language = language or preferred_language()
        return as_text(parts(self, language), language, self.name, details)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        language = preferred_language()
        return as_html(parts(self, language), language)


def _brief(values: Array) -> list[str]:
    return [str(int(each)) if values.dtype.kind in "iub" else f"{float(each):.5g}" for each in values]


def _row(dump: Dump) -> list[str]:
    event, values = dump.event, dump.values
    numbers = values[~np.isnan(values)]
    ends = _brief(numbers[[numbers.argmin(), numbers.argmax()]]) if numbers.size else ["-", "-"]
    first = " ".join(_brief(values[:VALUES_SHOWN])) + (" …" if values.size > VALUES_SHOWN else "")
    cells = (
        event.core,
        event.desc,
        dump.loop,
        event.dtype,
        values.size,
        *ends,
        values.size - numbers.size,
        first,
    )
    return [str(cell) for cell in cells]


def _table(dumps: Sequence[Dump], language: Language) -> list[list[str]]:
    return [[*COLUMNS, say("dumps_first_values", language)], *map(_row, dumps[:DUMPS_SHOWN])]


def _lines(dumped: Dumped, language: Language) -> str:
    lines = dumped.lines
    if len(lines) <= LINES_SHOWN:
        return "\n".join(lines)
    where = dumped.folder / PRINTED if dumped.folder else "`.lines`"
    rest = say("dumps_more_lines", language, count=len(lines) - LINES_SHOWN, where=where)
    return "\n".join([*lines[:LINES_SHOWN], rest])


def _caption(dumped: Dumped, language: Language) -> str:
    count, cores = len(dumped.dumps), len({each.event.core for each in dumped.dumps})
    parts = [say("dumps_count", language, count=count, cores=cores)]
    if count > DUMPS_SHOWN:
        parts.append(say("dumps_some_shown", language, shown=DUMPS_SHOWN))
    if dumped.folder:
        parts.append(say("dumps_saved", language, folder=dumped.folder / DATA))
    return " ".join(parts)


def parts(dumped: Dumped, language: Language) -> list[Part]:
    shown: list[Part] = [Verbatim(text) for text in (dumped.output, _lines(dumped, language)) if text]
    if dumped.dumps:
        shown += [_caption(dumped, language), Rows(_table(dumped.dumps, language))]
    return [*shown, *dumped.findings] or [say("dumps_quiet", language)]
