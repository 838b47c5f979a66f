"""Which of a student's lines a view shows."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from tilecamp.records.clues import Site, printable

MOST_LINES, MOST_NEEDED = 40, 100
LONGEST_LINE = 160
DOCSTRING = re.compile(r'(?m)^[ \t]*"""(?:[^"]|"(?!""))*+"""')
OPENS = re.compile(r"\s*(def |with \w+\.Kernel\()")
ARRANGEMENT = re.compile(r"def \w*arrang")


@dataclass(frozen=True)
class Line:
    site: Site
    text: str
    arranges: bool


def _code(source: str) -> dict[int, str]:
    """By number, the lines that are not blank, comments or docstrings."""
    bare = DOCSTRING.sub(lambda found: "\n" * found[0].count("\n"), source)
    numbered = enumerate(bare.split("\n"), start=1)
    return {at: text.expandtabs(4).rstrip() for at, text in numbered if text.strip()[:1] not in ("", "#")}


def _arrangement(code: dict[int, str]) -> list[int]:
    """Nothing records which function it was, so it is shown only if its name leaves no doubt."""
    starts = [at for at, text in code.items() if ARRANGEMENT.match(text)]
    if len(starts) != 1:
        return []
    end = next((at for at, text in code.items() if at > starts[0] and text[0] not in " )"), max(code) + 1)
    return [at for at in code if starts[0] <= at < end][:MOST_LINES]


def lines_around(sites: Iterable[Site | None], source: Callable[[str], str], arranged: bool) -> list[Line]:
    """These lines, the head of their kernel and, if there is room, all that lies between."""
    wanted, lines = dict.fromkeys(filter(None, sites)), []
    for file in dict.fromkeys(site.file for site in wanted):
        code = _code(source(file))
        needed = sorted(site.line for site in wanted if site.file == file and site.line in code)
        if not needed:
            continue
        first = max(
            (at for at, text in code.items() if at <= needed[0] and OPENS.match(text)), default=needed[0]
        )
        shown = [at for at in code if first <= at <= needed[-1]]
        if len(shown) > MOST_LINES:
            shown = [first, *needed[:MOST_NEEDED]]
        arranging = _arrangement(code) if arranged else []
        numbers = sorted({*shown, *arranging})
        indent = min(len(code[at]) - len(code[at].lstrip()) for at in numbers)
        lines += [
            Line(Site(file, at), printable(code[at][indent:], LONGEST_LINE), at in arranging)
            for at in numbers
        ]
    return lines
