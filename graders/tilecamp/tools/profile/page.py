"""The profile as HTML: no script, nothing fetched, and every piece of text escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from tilecamp.clues import Site, printable
from tilecamp.messages import Language, say
from tilecamp.show.html import POLICY
from tilecamp.tools.profile import charts, words
from tilecamp.tools.profile.analysis import LaunchProfile
from tilecamp.tools.profile.timeline import title

CONTEXT_LINES = 2
STYLE = """
.opprof { font: 14px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 0 auto; }
.opprof h2 { font-size: 19px; margin: 1em 0 .3em; overflow-wrap: anywhere; }
.opprof h3 { font-size: 14px; margin: 1.2em 0 .4em; }
.opprof p { margin: .3em 0; text-align: left; white-space: pre-wrap; }
.opprof dl { display: flex; flex-wrap: wrap; gap: 8px; margin: 0; }
.opprof dl div { flex: 1 1 130px; padding: .45em .8em; border: 1px solid #8886; border-radius: 6px; }
.opprof dl.estimated div { border-style: dashed; }
.opprof dt, .opprof dd { float: none; width: auto; margin: 0; padding: 0; }
.opprof dt { font-size: 12px; font-weight: 400; opacity: .8; }
.opprof dd { font-size: 17px; font-weight: 600; }
.opprof .scroll { overflow-x: auto; }
.opprof table { border-collapse: collapse; width: 100%; margin: 0; font-size: 12.5px; table-layout: auto;
  color: inherit; }
.opprof tr { background: none; }
.opprof th, .opprof td { padding: .1em .6em; text-align: right; white-space: nowrap; max-width: none;
  font-variant-numeric: tabular-nums; }
.opprof th { border-bottom: 1px solid #8888; }
.opprof .source :is(td, th):last-child { text-align: left; width: 100%; }
.opprof .source td:last-child { white-space: pre; font-family: ui-monospace, "DejaVu Sans Mono", monospace; }
.opprof .operations :is(td, th):nth-child(-n+3) { text-align: left; }
.opprof .operations td { border-bottom: 1px solid #8883; }
.opprof .charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 0 24px; }
.opprof svg { width: 100%; height: auto; max-width: 560px; }
"""


def _row(cells: Iterable[str], tag: str = "td", heat: float = 0) -> str:
    shade = f' style="background:rgba(240,140,20,{0.06 + 0.5 * heat:.2f})"' if heat else ""
    return f"<tr{shade}>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"


def _table(style: str, headings: Iterable[str], rows: Iterable[str]) -> str:
    return f'<div class="scroll"><table class="{style}">{_row(headings, "th")}{"".join(rows)}</table></div>'


def _figures(style: str, caption: str, figures: Sequence[tuple[str, str]]) -> str:
    cards = "".join(f"<div><dt>{escape(name)}</dt><dd>{escape(text)}</dd></div>" for name, text in figures)
    return f'<h3>{escape(caption)}</h3><dl class="{style}">{cards}</dl>'


def _source(launch: LaunchProfile, file: str, language: Language) -> str:
    lines = launch.sources[file].rstrip("\n").split("\n")
    costs = {row.site: row for row in launch.lines if row.site and row.site.file == file}
    numbers = [site.line for site in costs]
    hottest, rows = launch.hot_spots[0].cycles, []
    for line in range(
        max(min(numbers) - CONTEXT_LINES, 1), min(max(numbers) + CONTEXT_LINES, len(lines)) + 1
    ):
        row = costs.get(Site(file, line))
        cells = words.line_cells(launch, row) if row else [""] * 4
        heat = row.cycles / hottest if row else 0
        rows.append(_row([*cells, str(line), printable(lines[line - 1], 400)], heat=heat))
    return _table("source", [*words.line_headings(language), say("profile_line", language), file], rows)


def _operations(launch: LaunchProfile, language: Language) -> str:
    keys = (
        "operation",
        "pipe",
        "line",
        "calls",
        "cycles_estimated",
        "moved",
        "flops",
        "requests",
        "coalescing",
        "conflicts",
    )
    rows = (
        _row(
            [
                *(title(row.operations[0]), row.operations[0].pipe, words.place(row)),
                *map(words.number, (row.tally.calls, row.cycles, row.tally.bytes, row.tally.flops)),
                *(words.number(row.tally.requests), words.percent(row.coalescing)),
                words.number(row.tally.conflicts),
            ]
        )
        for row in sorted(launch.operations, key=lambda row: -row.cycles)
    )
    return _table("operations", (say(f"profile_{key}", language) for key in keys), rows)


def _launch(launch: LaunchProfile, language: Language) -> str:
    def part(key: str, body: str) -> str:
        return f"<h3>{escape(say(f'profile_{key}', language))}</h3>{body}"

    return "".join(
        [
            f"<h2>{escape(words.heading(launch, language))}</h2>",
            *(f"<p>{escape(sentence)}</p>" for sentence in words.advice(launch, language)),
            _figures("counted", *words.counted(launch, language)),
            _figures("estimated", *words.estimated(launch, language)),
            part("source", "".join(_source(launch, file, language) for file in launch.sources)),
            f'<div class="charts"><div>{part("roofline", charts.roofline(launch, language))}</div><div>',
            part("limits", charts.limits(launch, language)),
            part("first_block", charts.first_block(launch, language)),
            "</div></div>",
            part("operations", _operations(launch, language)),
        ]
    )


def fragment(launches: Sequence[LaunchProfile], notes: Sequence[str], language: Language) -> str:
    """It takes the colours of the notebook or page around it."""
    body = "".join(f"<p>{escape(note)}</p>" for note in notes) + "".join(
        _launch(each, language) for each in launches
    )
    classes = "opprof tex2jax_ignore mathjax_ignore"
    return f'<style>{STYLE}</style><div class="{classes}" lang="{language}">{body}</div>'


def document(name: str, body: str, language: Language) -> str:
    return (
        f'<!doctype html><html lang="{language}"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark">'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
        f'<title>{escape(name)}</title></head><body style="margin:1em 1.2em 3em">{body}</body></html>\n'
    )
