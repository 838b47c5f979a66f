"""What the profile's page shows of one launch. profile.html lays it out."""

import textwrap
from collections.abc import Iterator

from tilecamp.messages import Language, say
from tilecamp.records.clues import Site, printable
from tilecamp.tools.profile import charts, words
from tilecamp.tools.profile.analysis import LaunchProfile
from tilecamp.tools.profile.timeline import title

CONTEXT_LINES = 2


def _source(launch: LaunchProfile, file: str) -> Iterator[tuple[list[str], float]]:
    """The cells of each line, and its cycles as a share of the hottest line's."""
    lines = launch.sources[file].rstrip("\n").split("\n")
    costs = {row.site: row for row in launch.lines if row.site and row.site.file == file}
    numbers = [site.line for site in costs]
    first, last = max(min(numbers) - CONTEXT_LINES, 1), min(max(numbers) + CONTEXT_LINES, len(lines))
    shown = textwrap.dedent("\n".join(lines[first - 1 : last])).split("\n")
    for line, text in zip(range(first, last + 1), shown, strict=False):
        row = costs.get(Site(file, line))
        cells = words.line_cells(launch, row) if row else [""] * 4
        heat = row.cycles / launch.hot_spots[0].cycles if row else 0
        yield [*cells, str(line), printable(text, 400)], heat


def _operations(launch: LaunchProfile) -> Iterator[list[str]]:
    for row in sorted(launch.operations, key=lambda row: -row.cycles):
        yield [
            *(title(row.operations[0]), row.operations[0].pipe, words.place(row)),
            *map(words.number, (row.tally.calls, row.cycles, row.tally.bytes, row.tally.flops)),
            *(words.number(row.tally.requests), words.percent(row.coalescing)),
            words.number(row.tally.conflicts),
        ]


def launch_view(launch: LaunchProfile, language: Language) -> dict[str, object]:
    return {
        "heading": words.heading(launch, language),
        "advice": words.advice(launch, language),
        "counted": words.counted(launch, language),
        "estimated": words.estimated(launch, language),
        "line_headings": [*words.line_headings(language), say("profile_line", language)],
        "sources": {file: list(_source(launch, file)) for file in launch.sources},
        "roofline": charts.roofline(launch, language),
        "limits": charts.limits(launch, language),
        "first_block": charts.first_block(launch, language),
        "operations": list(_operations(launch)),
    }
