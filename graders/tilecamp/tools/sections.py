"""A result as a list of parts, which is written out as text or drawn in a notebook."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tilecamp.messages import Language
from tilecamp.report import Finding
from tilecamp.show.html import escape, finding_html, folded, grid, verbatim
from tilecamp.show.text import aligned, finding_text

STYLE = """
.tilecamp-debug { font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; max-width: 62em; }
.tilecamp-debug p { margin: .3em 0; text-align: left; }
.tilecamp-debug h4 { margin: 1em 0 .3em; padding-top: .5em; border-top: 1px solid #8886; font-size: 15px; }
.tilecamp-debug pre, .tilecamp-debug code, .tilecamp-debug table { color: inherit;
  font: 12.5px/1.5 ui-monospace, "DejaVu Sans Mono", monospace; }
.tilecamp-debug pre { background: #8882; padding: .5em .7em; margin: .4em 0; white-space: pre-wrap; }
.tilecamp-debug .scroll { overflow-x: auto; }
.tilecamp-debug table { border-collapse: collapse; margin: .5em 0; }
.tilecamp-debug th, .tilecamp-debug td { border-bottom: 1px solid #8884; padding: .15em .9em;
  text-align: right; white-space: nowrap; }
.tilecamp-debug summary { cursor: pointer; display: list-item; margin: .3em 0; }
.tilecamp-debug img { max-width: 100%; border-radius: 4px; }
.tilecamp-debug .quiet { opacity: .75; }
.tilecamp-debug .finding { border-left: 3px solid #f08c00; margin: .8em 0; padding-left: .9em; }
"""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Rows:
    """A table whose first row is its heading. With a `title` it is folded away in a notebook."""

    cells: Sequence[Sequence[str]]
    title: str = ""
    left: int = 0


@dataclass(frozen=True)
class Verbatim:
    text: str


@dataclass(frozen=True)
class Picture:
    png: bytes
    description: str


Part = str | Heading | Rows | Verbatim | Picture | Finding


def as_text(parts: Iterable[Part], language: Language, name: str = "", details: bool = False) -> str:
    blocks = []
    for part in parts:
        match part:
            case Heading():
                blocks.append(f"\n== {part.text} ==")
            case Rows():
                blocks.append(f"\n{part.title}\n{aligned(part.cells, part.left)}\n".replace("\n\n", "\n"))
            case Verbatim():
                blocks.append(part.text.rstrip())
            case Finding():
                blocks.append(f"\n{finding_text(part, name, language, details)}\n")
            case str():
                blocks.append(part)
    return "\n".join(blocks).replace("\n\n\n", "\n\n").strip("\n")


def as_html(parts: Iterable[Part], language: Language) -> str:
    blocks = []
    for part in parts:
        match part:
            case Heading():
                blocks.append(f"<h4>{escape(part.text)}</h4>")
            case Rows():
                heading, *rows = ([*map(escape, row)] for row in part.cells)
                table = grid(heading, rows)
                blocks.append(folded(escape(part.title), table) if part.title else table)
            case Verbatim():
                blocks.append(verbatim(part.text.rstrip()))
            case Picture():
                data = base64.b64encode(part.png).decode()
                blocks.append(f'<img alt="{escape(part.description)}" src="data:image/png;base64,{data}">')
            case Finding():
                blocks.append(finding_html(part, [language]))
            case str():
                blocks.append(f"<p>{escape(part)}</p>")
    classes = "tilecamp-debug tex2jax_ignore mathjax_ignore"
    return f'<style>{STYLE}</style><div class="{classes}" lang="{language}">{"".join(blocks)}</div>'
