"""One tensor of a scene as HTML.

Styles are inline, since a notebook that is not trusted keeps no others. Colours are translucent or follow
the text, to suit either theme, and every mark has a pattern and a sign besides its colour.
"""

import math
from collections.abc import Iterable, Iterator

from tilecamp.show.html import Languages, escape, label
from tilecamp.tools.direct.blocks import block_name
from tilecamp.tools.viewer.scenes import Box, Panel, Step
from tilecamp.tools.viewer.window import Window

WIDTH, HEIGHT, THINNEST, LARGEST_CELL, RULED_CELL = 256, 256, 128, 14, 4
"""Pixels. A cell has at least one each way."""
GREY, BLUE, ORANGE, PURPLE = "128,134,142", "47,140,235", "240,150,20", "171,112,240"
MONO = "font-family:Menlo,Consolas,monospace;"
QUIET = "opacity:0.72;"
EDGE = "box-shadow:inset 0px 0px 0px 1px rgba(0,0,0,0.3);"
PAST = 0.4
"""The opacity of earlier steps."""


def _stripes(angle: int, colour: str, thick: int, period: float) -> str:
    """Slanting stripes are even only if they repeat after a whole number of pixels across."""
    period = round(period / math.sqrt(2), 4) if angle % 90 else period
    stops = f"{colour} 0px,{colour} {thick}px,transparent {thick}px,transparent {period}px"
    return f"repeating-linear-gradient({angle}deg,{stops})"


STYLES = {
    "read": f"background-color:rgb({BLUE});{EDGE}",
    "write": f"background-color:rgb({ORANGE});{EDGE}",
    "atomic": f"background-color:rgb({ORANGE});border:2px dotted #1f2328;",
    "padding": f"border:1px dashed rgb({GREY});background-image:{_stripes(135, f'rgb({GREY})', 1, 8)};",
    "unwritten": f"border:1px solid rgb({PURPLE});background-color:rgba({PURPLE},0.25);"
    f"background-image:{_stripes(45, f'rgb({PURPLE})', 2, 8)};",
    "wrong": f"border:3px double;"
    f"background-image:{_stripes(90, 'rgba(0,0,0,0.6)', 1, 8)},"
    f"{_stripes(90, 'rgba(255,255,255,0.45)', 2, 8)};",
    "race": "border:1px solid #1f2328;background-color:#ffe14d;"
    f"background-image:{_stripes(45, '#555555', 1, 10)},{_stripes(135, '#555555', 1, 10)};",
    "fault": "outline-style:solid;outline-width:3px;",
}
SIGNS = {"unwritten": "?", "wrong": "\N{NOT EQUAL TO}", "race": "!"}


def swatch(name: str) -> str:
    size = "width:8px;height:8px;margin-left:3px;" if name == "fault" else "width:20px;height:13px;"
    style = f"display:inline-block;box-sizing:border-box;vertical-align:middle;margin-right:6px;{size}"
    return f'<span style="{style}{STYLES[name]}"></span>'


class _Grid:
    def __init__(self, window: Window) -> None:
        self.window = window
        self.across, self.down = (
            min(max(room // count, 1), LARGEST_CELL)
            for room, count in ((WIDTH, window.columns), (HEIGHT, window.rows))
        )
        if len(window.axes) == 1:
            self.down = min(self.down, max(self.across, THINNEST // 2 // window.rows))
        else:
            # Cells are square, unless that would leave a thin tensor too thin to see.
            side = min(self.across, self.down)
            self.across = min(self.across, max(side, THINNEST // window.columns))
            self.down = min(self.down, max(side, THINNEST // window.rows))
        self.width, self.height = self.across * window.columns, self.down * window.rows

    def box(self, box: Box, style: str, words: str = "", attributes: str = "") -> str:
        row, column, rows, columns = box
        width, height = columns * self.across, rows * self.down
        place = f"left:{column * self.across}px;top:{row * self.down}px;width:{width}px;height:{height}px;"
        if words:
            style += f"line-height:{height - 2}px;text-align:center;"
        return (
            f'<div {attributes} style="position:absolute;box-sizing:border-box;{place}{style}">{words}</div>'
        )

    def boxes(self, boxes: Iterable[Box], name: str, attributes: str = "") -> str:
        return "".join(self.box(box, STYLES[name], "", attributes) for box in boxes)

    def fits(self, box: Box, letters: int, height: int) -> bool:
        return box[2] * self.down >= height and box[3] * self.across >= 6 * letters + 4

    def rules(self) -> str:
        """A line between cells, if they are large enough."""
        ways = ((90, self.across), (180, self.down))
        lines = [_stripes(angle, f"rgba({GREY},0.3)", 1, cell) for angle, cell in ways if cell >= RULED_CELL]
        return f"background-image:{','.join(lines)};" if lines else ""

    def numbers(self) -> Iterator[str]:
        window, style = self.window, f"position:absolute;line-height:12px;white-space:nowrap;{QUIET}"
        start, is_vector = window.starts[window.axes[0]], len(window.axes) == 1
        first = 0 if is_vector else window.starts[window.axes[1]]
        for at in _ticks(first, window.columns, 40 / self.across):
            words = f"+{at}" if is_vector and window.rows > 1 else at + start * is_vector
            yield f'<div style="{style}left:{(at - first) * self.across}px;top:-14px">{words}</div>'
        first = start // window.columns if is_vector else start
        for at in _ticks(first, window.rows, 14 / self.down) if window.rows > 1 or not is_vector else ():
            place = f"right:{self.width + 5}px;top:{(at - first) * self.down + self.down // 2 - 6}px"
            yield f'<div style="{style}{place}">{at * window.columns if is_vector else at}</div>'


def _ticks(first: int, count: int, least: float) -> range:
    step = 1 << max(math.ceil(math.log2(least)), 0)
    return range(-(-first // step) * step, first + count, step) or range(first, first + 1)


def _territories(grid: _Grid, panel: Panel, blocks: tuple[int, ...]) -> Iterator[str]:
    named = set()
    for block, is_shared, box in panel.territories:
        name = block_name(block, blocks) + "+" * is_shared
        words = name if name not in named and grid.fits(box, len(name), 11) else ""
        named.add(words)
        style = f"border:1px solid rgba({GREY},0.6);"
        yield grid.box(box, style, words, f'data-block="{block}"')


def _marks(grid: _Grid, panel: Panel) -> Iterator[str]:
    for name, boxes in panel.marks.items():
        yield grid.boxes(boxes, name, f'data-mark="{name}"')
        largest = max(boxes, key=lambda box: (grid.fits(box, 2, 8), box[2] * box[3]))
        if name in SIGNS and grid.fits(largest, 2, 8):
            chip = "background-color:#1f2328;color:#ffffff;border-radius:3px;padding:0px 4px;font-size:11px"
            yield grid.box(largest, "", f'<b style="{chip}">{SIGNS[name]}</b>')


def tensor_html(
    panel: Panel, steps: Iterable[Step], current: int, blocks: tuple[int, ...], languages: Languages
) -> str:
    """Step number `current` is lit, and earlier ones are pale. For 0, all are lit."""
    window, grid = panel.window, _Grid(panel.window)
    layers = [grid.box(box, f"background-color:rgba({GREY},0.16);") for box in panel.body]
    for step in steps:
        opacity = 1 if current in (0, step.number) else PAST if step.number < current else 0
        boxes = grid.boxes(step.boxes, step.access.kind) + grid.boxes(step.padding, "padding")
        layers.append(f'<div data-lit="{step.number}" style="opacity:{opacity}">{boxes}</div>')
    if rules := grid.rules():
        layers += (grid.box(box, rules) for box in panel.body)
    layers += _territories(grid, panel, blocks)
    name = escape(panel.tensor.name)
    part = "" if window.is_whole else f"{label('viewer_window', languages)} {window.spelled()}"
    digits = max(len(str(each[window.axes[0]])) for each in (window.starts, window.stops))
    gutter = 6 * digits + 8
    return (
        f'<div data-tensor="{name}" style="display:inline-block;vertical-align:top;margin:8px 8px 4px 0px">'
        f'<div style="margin-left:{gutter}px;white-space:nowrap">'
        f'<b style="{MONO}">{name}</b> <span style="font-size:12px;{QUIET}">{list(panel.tensor.shape)} {part}'
        f'</span></div><div style="position:relative;width:{grid.width}px;height:{grid.height}px;'
        f'margin:16px 0px 0px {gutter}px;font-size:10px">'
        f"{''.join((*layers, *_marks(grid, panel), *grid.numbers()))}</div></div>"
    )
