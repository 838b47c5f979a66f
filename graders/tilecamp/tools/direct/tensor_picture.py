"""Each tensor of a launch as a grid of cells, coloured by what the blocks did to it."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba, to_rgba_array

from tilecamp.dtypes import Array
from tilecamp.tools.direct import regions
from tilecamp.tools.direct.blocks import block_name, raced
from tilecamp.tools.direct.canvas import (
    INK,
    MARGIN,
    PAPER,
    QUIET,
    WIDTH,
    Canvas,
    Part,
    Picture,
    Style,
    text_inches,
)
from tilecamp.tools.direct.layout import NOTHING, Layout, rectangles
from tilecamp.tools.direct.recording import Access, Tensor

MOST_ELEMENTS = 1 << 20
MOST_AXES = 4
MOST_RECTANGLES = 1500
"""With more, a tensor is drawn in colours alone."""
LARGEST_CELL, RULED_CELL = 0.23, 0.055
STRETCHED_CELL, STRETCHED, TALLEST = 0.14, 1.3, 3.4
LEFT, GAP = 0.45, 0.2
"""Inches, like the sizes above: room for the numbers of rows, and between tensors."""


@dataclass(frozen=True)
class Panel:
    tensor: Tensor
    note: str
    layout: Layout
    regions: regions.Regions

    @property
    def title(self) -> str:
        return f"{self.tensor.name} {list(self.tensor.shape)}"

    def cell_size(self, cell: float) -> tuple[float, float]:
        """Cells are square, unless the tensor is so thin that its rows or columns would blur."""
        rows, columns = self.layout.rows, self.layout.columns

        def stretched(count: int, other: int) -> float:
            is_thin = other >= 4 * count
            return max(cell, min(STRETCHED_CELL, STRETCHED / count)) if is_thin else cell

        return stretched(columns, rows), stretched(rows, columns)

    def inches(self, cell: float) -> float:
        words = max(text_inches(self.title, 10), text_inches(self.note, 8.5)) - GAP
        return LEFT + max(self.layout.columns * self.cell_size(cell)[0], words) + GAP


def draw(parts: Sequence[Part], counts: bool) -> Picture:
    canvas, seen, styles = Canvas(), set[Style](), set[Style]()
    for part in parts:
        if part.block is None:
            subject = canvas.say("direct_how_often" if counts else "direct_which_block")
        else:
            subject = canvas.say("direct_one_block", name=block_name(part.block, part.launch.grid))
        canvas.heading(part, subject)
        panels = list(_panels(canvas, part, counts))
        styles.update(*(each.regions.styles for each in panels))
        cell, line = _cell(panels), list[Panel]()
        for panel in panels:
            if line and sum(each.inches(cell) for each in (*line, panel)) > WIDTH:
                seen |= _draw_line(canvas, line, cell)
                line = []
            line.append(panel)
        seen |= _draw_line(canvas, line, cell)
    keys = [
        entry for entry in (("direct_shared", regions.SHARED), *regions.MARKS.items()) if entry[1] in seen
    ]
    if parts[0].block is not None and not counts:
        used = [(name, Style(colours[0])) for name, colours in regions.STEP_COLOURS.items()]
        keys[:0] = [(f"direct_{name}", style) for name, style in used if style in styles]
    canvas.legend(keys)
    return canvas.finish()


def _panels(canvas: Canvas, part: Part, counts: bool) -> Iterator[Panel]:
    """A tensor that is both read and written is drawn twice, unless one block's steps are shown."""
    shown: list[tuple[Tensor, list[Access], list[Access]]] = []
    for tensor in part.launch.tensors:
        own = [each for each in part.accesses if each.tensor == tensor.name]
        if len(tensor.shape) > MOST_AXES or math.prod(tensor.shape) > MOST_ELEMENTS:
            words = canvas.say(
                "direct_too_large", name=tensor.name, axes=MOST_AXES, most=f"{MOST_ELEMENTS:,}"
            )
            canvas.text(MARGIN, canvas.top + 0.05, words, color=QUIET)
            canvas.top += 0.3
            continue
        apart = [[each for each in own if (each.kind == "read") == reads] for reads in (True, False)]
        groups = [own] if part.block is not None and not counts else apart
        shown += [(tensor, some, own) for some in groups if some]
    tallies = [regions.tally(some, math.prod(tensor.shape)) for tensor, some, _ in shown]
    for (tensor, some, own), tally in zip(shown, tallies, strict=True):
        if counts:
            found = regions.by_count(tally, max(each.max() for each in tallies))
        elif part.block is None:
            found = regions.by_block(canvas, some, len(tally), part.launch.grid)
        else:
            found = regions.by_step(some, len(tally))
        kinds = {each.kind for each in some}
        if kinds != {"read"}:
            if part.block is None:
                found.numbers[tensor.unwritten] = regions.UNWRITTEN
            found.numbers[raced(part.launch, own, len(tally))] = regions.RACE
        kind = "both" if len(kinds) > 1 and "read" in kinds else max(kinds)
        note = canvas.say(f"direct_{kind}")
        if counts:
            note += canvas.say("direct_in_all", count=f"{tally.sum():,}")
        padding = np.concatenate([each.padding for each in some])
        yield Panel(tensor, note, Layout(tensor.shape, padding) if tensor.shape else _scalar(), found)


def _scalar() -> Layout:
    return Layout((1,), np.zeros((0, 1), np.int64))


def _cell(panels: Sequence[Panel]) -> float:
    """One size of cell for all tensors, so that sizes compare. Matrices go side by side if they can."""
    layouts = [each.layout for each in panels]
    room = WIDTH - MARGIN - LEFT - GAP
    cell = min([LARGEST_CELL, *(min(room / each.columns, TALLEST / each.rows) for each in layouts)])
    if any(each.rows * 3 > each.columns for each in layouts):
        for smaller in np.linspace(cell, cell / 2.5, 30).tolist():
            if sum(each.inches(smaller) for each in panels) <= WIDTH:
                return float(smaller)
    return cell


def _draw_line(canvas: Canvas, panels: Sequence[Panel], cell: float) -> set[Style]:
    """Returns the marks that were used."""
    x, bottom, seen = MARGIN / 2, canvas.top, set[Style]()
    for panel in panels:
        canvas.text(x + LEFT, canvas.top + 0.08, panel.title, 9.5, weight="bold")
        canvas.text(x + LEFT, canvas.top + 0.26, panel.note, 8.5, color=QUIET)
        cells = panel.layout.flat(panel.regions.numbers, regions.PADDING)
        grid = _Grid(canvas, panel, x + LEFT, canvas.top + 0.55, cell)
        grid.draw(cells)
        seen |= grid.marks
        bottom = max(bottom, grid.y(len(cells)) + 0.22)
        x += panel.inches(cell)
    canvas.top = bottom
    return seen


class _Grid:
    def __init__(self, canvas: Canvas, panel: Panel, left: float, top: float, cell: float) -> None:
        self._canvas, self._panel, self._layout = canvas, panel, panel.layout
        self._left, self._top = left, top
        self.marks: set[Style] = set()
        self._width, self._height = panel.cell_size(cell)

    def x(self, column: float) -> float:
        return self._left + column * self._width

    def y(self, row: float) -> float:
        return self._top + row * self._height

    def draw(self, cells: Array) -> None:
        axes, (rows, columns) = self._canvas.axes, cells.shape
        colours = to_rgba_array([*(style.fill for style in self._panel.regions.styles), PAPER])
        extent = (self.x(0), self.x(columns), self.y(rows), self.y(0))
        pixels = (colours * 255).round().astype(np.uint8)[cells]
        axes.imshow(pixels, extent=extent, aspect="auto", interpolation="nearest")
        self._canvas.right = max(self._canvas.right, self.x(columns))
        if min(self._width, self._height) >= RULED_CELL:
            lines = [[(self.x(0), self.y(at)), (self.x(columns), self.y(at))] for at in range(rows)]
            lines += [[(self.x(at), self.y(0)), (self.x(at), self.y(rows))] for at in range(columns)]
            axes.add_collection(LineCollection(lines, colors=PAPER, linewidths=0.5, alpha=0.6, zorder=1.5))
        boxes = list(itertools.islice(rectangles(cells), MOST_RECTANGLES + 1))
        if len(boxes) > MOST_RECTANGLES:
            marks = np.where(cells < len(regions.MARKS), cells, NOTHING)
            boxes = list(itertools.islice(rectangles(marks), MOST_RECTANGLES))
        for box in boxes:
            self._box(*box)
        self.marks |= {style for number, style in enumerate(regions.MARKS.values()) if number in cells}
        self._number_axes()

    def _box(self, region: int, row: int, column: int, rows: int, columns: int) -> None:
        style, width, height = self._panel.regions.styles[region], columns * self._width, rows * self._height
        if style.hatch:
            self._canvas.axes.add_patch(style.patch(self.x(column), self.y(row), width, height))
        elif region != regions.UNTOUCHED and min(width, height) >= RULED_CELL:
            frame = Style("none", line=PAPER).patch(self.x(column), self.y(row), width, height)
            frame.set(linewidth=1.4, zorder=1.6)
            self._canvas.axes.add_patch(frame)
        colour = INK if sum(to_rgba(style.fill)[:3]) > 1.6 else PAPER
        for label, size in itertools.product(self._panel.regions.labels[region], (8.5, 7, 5.5)):
            lines = label.splitlines()
            wide, high = max(text_inches(each, size) for each in lines), len(lines) * size / 66
            if wide + 0.02 <= width and high <= height and (size > 6 or len(label) < 9 and len(lines) == 1):
                middle = self.x(column + columns / 2), self.y(row + rows / 2)
                self._canvas.text(*middle, label, size, ha="center", va="center_baseline", color=colour)
                if label == regions.SHARED.sign:
                    self.marks.add(regions.SHARED)
                return

    def _number_axes(self) -> None:
        layout, text = self._layout, self._canvas.text
        (rows, columns), is_vector = layout.slab, len(layout.shape) == 1
        if layout.slabs > 1:
            fits = layout.gap * self._height > 0.1 and columns * self._width > 0.35
            for slab in range(layout.slabs if fits else 1):
                index = ", ".join(map(str, np.unravel_index(slab, layout.shape[:-2])))
                top, left = map(float, layout.corner(slab))
                text(self.x(left), self.y(top) - 0.06, f"[{index}]", 6.5, color=QUIET)
        else:
            first = 0 if is_vector and rows > 1 else int(layout.low[-1])
            for at in _ticks(first, columns, 0.45 / self._width):
                text(self.x(at - first + 0.5), self.y(0) - 0.08, str(at), 6.5, ha="center", color=QUIET)
        first = 0 if is_vector else int(layout.low[-2])
        for at in _ticks(first, rows, 0.2 / self._height) if rows > 1 else ():
            index = str(int(layout.low[0]) + at * columns if is_vector else at)
            text(self.x(0) - 0.05, self.y(at - first + 0.5), index, 6.5, ha="right", color=QUIET)


def _ticks(first: int, count: int, least: float) -> range:
    """Multiples of a power of two that are at least so far apart."""
    step = 1 << max(math.ceil(math.log2(least)), 0)
    return range(-(-first // step) * step, first + count, step)
