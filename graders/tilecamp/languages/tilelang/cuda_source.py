"""The CUDA that TileLang writes for a kernel, and the student's line behind each of its lines."""

import math
import re
from dataclasses import dataclass
from typing import Any

from tilecamp.languages.tilelang.guard import NOT_A_WORD
from tilecamp.languages.tilelang.ir import is_product, nodes_in, site_of_statement, statements, tirx
from tilecamp.records.clues import Site

LINE_DIRECTIVES = {"tl.emit_line_directives": 2}
"""The pass config that puts a `#line` before every line of CUDA."""
DIRECTIVE = re.compile(r'#line (\d+) "(.*)"')
SUFFIX = re.compile(r"(_desc|_\d+)+$")
"""What the compiler adds to a name, for a tensor's TMA descriptor or to keep two names apart."""
WORD = re.compile(r"[^\W\d]\w*")
UNROLL = "#pragma unroll\n"
UNROLLED_LOOP = re.compile(rf"{UNROLL}( *)for \(int \w+ = 0; \w+ < (\d+);")
MOST_UNROLLED = 255
"""Trips of nested loops. A thread has 255 registers, so unrolling more than this gains nothing."""


@dataclass(frozen=True)
class CudaSource:
    text: str
    """Without directives, so that it stays the same when the student's lines move."""
    sites: dict[int, Site]
    names: dict[str, Site]
    """The student's buffers and variables, each with the first line that has it."""

    def is_students(self, word: str) -> bool:
        return bool(_names_in(word, self.names))

    def names_on(self, line: int) -> list[str]:
        rows = self.text.split("\n")
        return _names_in(rows[line - 1], self.names) if 0 < line <= len(rows) else []


def with_loops_kept(text: str) -> str:
    """The same source, but not unrolled if that would keep the compiler busy for minutes.

    That happens when a thread has thousands of a tile's elements. The operands of `wgmma` must stay in
    registers, which needs unrolled loops, so a source with one is left as it is.
    """
    if "wgmma" in text or _most_unrolled(text) <= MOST_UNROLLED:
        return text
    return text.replace(UNROLL, "#pragma unroll 1\n")


def _most_unrolled(text: str) -> int:
    """A loop's body is all that lies before the closing brace at its own indentation."""
    most, around = 1, list[tuple[int, int]]()
    for loop in UNROLLED_LOOP.finditer(text):
        around = [(end, trips) for end, trips in around if end > loop.start()]
        around.append((text.find(f"\n{loop[1]}}}", loop.end()), int(loop[2])))
        most = max(most, math.prod(trips for _, trips in around))
    return most


def _names_in(row: str, names: dict[str, Site]) -> list[str]:
    words = (word if word in names else SUFFIX.sub("", word) for word in WORD.findall(row))
    return [word for word in words if word in names]


def site_of_span(span: Any) -> Site | None:
    if span is None or span.line < 1 or span.source_name.name.startswith("/"):
        return None
    return Site(str(span.source_name.name), int(span.line))


def _buffers(node: Any) -> set[str]:
    return {str(each.buffer.name) for each in nodes_in(node, tirx.BufferLoad | tirx.BufferStore)}


def cuda_source(written: str, function: Any) -> CudaSource:
    """`written` has line directives, and `function` is the kernel as it was recorded.

    A statement that the compiler rewrites, such as a copy by TMA, loses its line. It gets that of the
    student's statement which shares the most buffers with it.
    """
    placed = [(node, site) for node in statements(function) if (site := site_of_statement(node))]
    stated = {(NOT_A_WORD.sub("_", site.file), site.line): site for _, site in placed}
    simple = [
        (_buffers(node), site) for node, site in placed if isinstance(node, tirx.Evaluate | tirx.BufferStore)
    ]
    products = [(_buffers(node), site) for node, site in placed if is_product(node)]
    names = _declared(placed)
    for buffers, site in simple:
        names |= dict.fromkeys(buffers - names.keys(), site)
    opening = site_of_span(function.span)
    rows: list[str] = []
    sites: dict[int, Site] = {}
    place = ("", 0)
    for row in written.split("\n"):
        if directive := DIRECTIVE.fullmatch(row):
            place = directive[2], int(directive[1])
            continue
        rows.append(row)
        found = stated.get(place)
        if found is None or found == opening:
            used = set(_names_in(row, names))
            among = products if products and "mma" in row + place[0] else simple
            shared, found = max(
                ((len(used & buffers), site) for buffers, site in among),
                key=lambda each: each[0],
                default=(0, None),
            )
            # One of the library's own macros, such as that of T.gemm, goes on from the line before.
            in_macro = opening is not None and place[0] != NOT_A_WORD.sub("_", opening.file)
            found = found if shared else sites.get(len(rows) - 1) if in_macro else None
        if found:
            sites[len(rows)] = found
    return CudaSource("\n".join(rows), sites, names)


def _declared(placed: list[tuple[Any, Site]]) -> dict[str, Site]:
    names: dict[str, Site] = {}
    for node, site in placed:
        if isinstance(node, tirx.SBlock):
            for buffer in node.alloc_buffers:
                if where := site_of_span(buffer.span):
                    names.setdefault(str(buffer.name), where)
        elif isinstance(node, tirx.For | tirx.Bind):
            names.setdefault(str((node.loop_var if isinstance(node, tirx.For) else node.var).name), site)
    return names
