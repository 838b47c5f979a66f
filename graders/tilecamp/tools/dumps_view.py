"""A run's prints and dumps, for a terminal and for a notebook."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.messages import Language, say
from tilecamp.tools.dumps_files import DATA, PRINTED, Dump
from tilecamp.tools.sections import Part, Rows, Verbatim

if TYPE_CHECKING:
    from tilecamp.tools.dumps import Dumped

LINES_SHOWN = 40
DUMPS_SHOWN = 12
VALUES_SHOWN = 4
COLUMNS = ("core", "desc", "loop", "dtype", "count", "min", "max", "NaN")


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


def _lines(dumped: "Dumped", language: Language) -> str:
    lines = dumped.lines
    if len(lines) <= LINES_SHOWN:
        return "\n".join(lines)
    where = dumped.folder / PRINTED if dumped.folder else "`.lines`"
    rest = say("dumps_more_lines", language, count=len(lines) - LINES_SHOWN, where=where)
    return "\n".join([*lines[:LINES_SHOWN], rest])


def _caption(dumped: "Dumped", language: Language) -> str:
    count, cores = len(dumped.dumps), len({each.event.core for each in dumped.dumps})
    parts = [say("dumps_count", language, count=count, cores=cores)]
    if count > DUMPS_SHOWN:
        parts.append(say("dumps_some_shown", language, shown=DUMPS_SHOWN))
    if dumped.folder:
        parts.append(say("dumps_saved", language, folder=dumped.folder / DATA))
    return " ".join(parts)


def parts(dumped: "Dumped", language: Language) -> list[Part]:
    shown: list[Part] = [Verbatim(text) for text in (dumped.output, _lines(dumped, language)) if text]
    if dumped.dumps:
        shown += [_caption(dumped, language), Rows(_table(dumped.dumps, language))]
    return [*shown, *dumped.findings] or [say("dumps_quiet", language)]
