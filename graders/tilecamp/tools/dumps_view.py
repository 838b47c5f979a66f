"""A run's prints and dumps, for a terminal and for a notebook."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tilecamp.messages import Language, say
from tilecamp.show import html
from tilecamp.show.text import aligned, findings_text
from tilecamp.tools.dumps_files import DATA, PRINTED, Dump, as_words

if TYPE_CHECKING:
    from tilecamp.tools.dumps import Dumped

LINES_SHOWN = 40
DUMPS_SHOWN = 12
VALUES_SHOWN = 4
COLUMNS = ("core", "desc", "loop", "dtype", "count", "min", "max", "NaN")
STYLE = """
.tilecamp-dumps { font: 14px/1.55 system-ui, sans-serif; }
.tilecamp-dumps p { margin: .4em 0; }
.tilecamp-dumps pre { background: #8882; color: inherit; border-radius: 4px; margin: .4em 0; padding: .5em .7em;
  font: 12.5px/1.5 ui-monospace, "DejaVu Sans Mono", monospace; white-space: pre-wrap; overflow-wrap: anywhere; }
.tilecamp-dumps table { border-collapse: collapse; color: inherit; font-size: 13px; margin: .4em 0; }
.tilecamp-dumps th, .tilecamp-dumps td { border-bottom: 1px solid #8886; padding: .2em .7em; text-align: right;
  white-space: nowrap; font-variant-numeric: tabular-nums; }
.tilecamp-dumps th:last-child, .tilecamp-dumps td:last-child { text-align: left; }
.tilecamp-dumps .scroll { overflow-x: auto; }
"""


def _row(dump: Dump) -> list[str]:
    event, values = dump.event, dump.values
    numbers = values[~np.isnan(values)]
    ends = as_words(numbers[[numbers.argmin(), numbers.argmax()]]) if numbers.size else ["-", "-"]
    first = " ".join(as_words(values[:VALUES_SHOWN])) + (" …" if values.size > VALUES_SHOWN else "")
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


def text(dumped: "Dumped", language: Language) -> str:
    parts = [_lines(dumped, language)]
    if dumped.dumps:
        table = _table(dumped.dumps, language)
        numbers = aligned([row[:-1] for row in table], left=0).split("\n")
        rows = [f"{start}  {row[-1]}" for start, row in zip(numbers, table, strict=True)]
        parts.append("\n".join([_caption(dumped, language), *rows]))
    parts.append(findings_text(dumped.findings, dumped.name, language))
    return "\n\n".join(part.strip("\n") for part in parts if part) or say("dumps_quiet", language)


def page(dumped: "Dumped", language: Language) -> str:
    """It takes its colours from the page around it, and so suits a dark theme."""
    parts = [html.verbatim(lines)] if (lines := _lines(dumped, language)) else []
    if dumped.dumps:
        heading, *rows = _table(dumped.dumps, language)
        cells = [[html.escape(cell) for cell in row] for row in (heading, *rows)]
        parts += [f"<p>{html.escape(_caption(dumped, language))}</p>", html.grid(cells[0], cells[1:])]
    if dumped.findings:
        parts.append(html.verbatim(findings_text(dumped.findings, dumped.name, language).strip("\n")))
    body = "".join(parts) or html.sentence("dumps_quiet", [language])
    return f'<style>{STYLE}</style><div class="tilecamp-dumps tex2jax_ignore mathjax_ignore">{body}</div>'
