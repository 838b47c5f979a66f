"""Where the errors lie, as a PNG with tile borders. Labels are in English, which every font can show."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, MaxNLocator, StrMethodFormatter

from tilecamp.dtypes import Array
from tilecamp.tools.accuracy.rule import Accuracy, ErrorMap, differences, widened

RIGHT, NOT_FINITE, BORDER = "#f1f1ee", "#f08c00", "#444444"
SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.4, 1, 64))).with_extremes(bad=RIGHT)
MOST_BORDERS = 128
CLOSE_UP = (24, 64)


def _borders(start: int, stop: int, period: int, step: int) -> Sequence[int]:
    """Tile edges in a range of an axis on which tiles start afresh every `period`. None if too many."""
    if not step or (stop - start) / min(step, period) > MOST_BORDERS:
        return ()
    edges = (
        base + within
        for base in range(start // period * period, stop, period)
        for within in range(max(start - base, 0) // step * step, min(period, stop - base), step)
    )
    return [edge for edge in edges if start < edge < stop]


class _Painter:
    def __init__(self, accuracy: Accuracy, errors: ErrorMap, tile: Sequence[int]) -> None:
        self._shape = (1, 1, *accuracy.shape)
        self._tile = (0, 0, *tile)[-2:]
        self._matrix = errors.matrix
        least = max(min(accuracy.thresholds.diff_thd, accuracy.thresholds.max_diff_hd), 1e-9)
        largest = float(errors.cells[np.isfinite(errors.cells)].max(initial=0))
        self._scale = LogNorm(least, min(max(largest, 10 * least), 1e6 * least), clip=False)
        self.has_borders = False

    def paint(self, axes: Any, cells: Array, top: int, left: int, cell: tuple[int, int], title: str) -> Any:
        bottom, right = top + cells.shape[0] * cell[0], left + cells.shape[1] * cell[1]
        look = {"extent": (left - 0.5, right - 0.5, bottom - 0.5, top - 0.5), "aspect": "auto"}
        look["interpolation"] = "nearest"
        finite = np.ma.masked_where((cells == 0) | np.isinf(cells), cells)
        image = axes.imshow(finite, cmap=SHADES, norm=self._scale, **look)
        axes.imshow(
            np.ma.masked_where(~np.isinf(cells), cells > 0), cmap=ListedColormap([NOT_FINITE]), **look
        )
        bottom, right = min(bottom, self._matrix[0]), min(right, self._matrix[1])
        across = _borders(top, bottom, self._shape[-2], self._tile[0])
        down = _borders(left, right, self._shape[-1], self._tile[1])
        for draw, edges in ((axes.axhline, across), (axes.axvline, down)):
            for edge in edges:
                draw(edge - 0.5, color=BORDER, linewidth=0.9 if len(edges) < 20 else 0.3)
                self.has_borders = True
        axes.set(xlim=(left - 0.5, right - 0.5), ylim=(bottom - 0.5, top - 0.5))
        for axis, edges in ((axes.xaxis, down), (axes.yaxis, across)):
            at_borders = FixedLocator([0, *edges], nbins=8)
            axis.set_major_locator(
                at_borders if len(edges) > 2 else MaxNLocator(7, integer=True, min_n_ticks=1)
            )
            axis.set_major_formatter(StrMethodFormatter("{x:.0f}"))
        axes.set_title(title, loc="left", fontsize=10)
        axes.tick_params(labelsize=8)
        # The frame would hide an error in the first or the last cell.
        axes.spines[:].set(position=("outward", 2), color="#999999")
        if self._matrix[0] == 1:
            axes.set_yticks([])
        else:
            axes.set_ylabel("row" if len(self._shape) == 4 else "flattened row", fontsize=9)
        return image


def _close_up(accuracy: Accuracy, errors: ErrorMap, golden: Array, actual: Array) -> tuple[Array, int, int]:
    """Single elements around the first wrong one, and where they start."""
    centre = divmod(accuracy.first_wrong or 0, errors.matrix[1])
    rows, columns = (
        np.arange(min(span, size)) + max(min(at - span // 2, size - span), 0)
        for at, span, size in zip(centre, CLOSE_UP, errors.matrix, strict=True)
    )
    offsets = rows[:, None] * errors.matrix[1] + columns
    _, rates = differences(widened(golden.flat[offsets]), widened(actual.flat[offsets]), accuracy.floor)
    least = min(accuracy.thresholds.diff_thd, accuracy.thresholds.max_diff_hd)
    return np.where(rates > least, rates, 0), int(rows[0]), int(columns[0])


def draw(accuracy: Accuracy, errors: ErrorMap, golden: Array, actual: Array, tile: Sequence[int]) -> bytes:
    closer = accuracy.first_wrong is not None and any(np.greater(errors.matrix, CLOSE_UP))
    heights = [3.4, 1.9][: 1 + closer] if errors.matrix[0] > 1 else [1.0] * (1 + closer)
    figure = Figure(figsize=(9, sum(heights) + 0.9), layout="constrained")
    panels = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    painter = _Painter(accuracy, errors, tile)
    title = f"{accuracy.counts.wrong:,} elements of {list(accuracy.shape)} are over DiffThd"
    if (each := math.prod(errors.cell)) > 1:
        title += f"; a cell shows the worst of {each:,}"
    image = painter.paint(panels[0], errors.cells, 0, 0, errors.cell, title)
    if closer:
        painter.paint(
            panels[1], *_close_up(accuracy, errors, golden, actual), (1, 1), "Around the first error"
        )
    panels[-1].set_xlabel("column" if errors.matrix[0] > 1 else "index", fontsize=9)
    figure.colorbar(image, ax=panels, label="RateDiff", fraction=0.03, pad=0.02)
    keys: list[Any] = [
        Patch(facecolor=RIGHT, edgecolor="#999999", label="within DiffThd"),
        Patch(facecolor=SHADES(0.5), label="wrong value"),
        Patch(facecolor=NOT_FINITE, label="NaN, infinite or never written"),
    ]
    if painter.has_borders:
        keys.append(Line2D([], [], color=BORDER, label=f"border of a {' × '.join(map(str, tile))} tile"))
    figure.legend(handles=keys, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=110)
    return stream.getvalue()
