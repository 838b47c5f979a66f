"""Where the errors lie, as a PNG with tile borders."""

import math
from collections.abc import Sequence

import numpy as np

from tilecamp.records.dtypes import Array
from tilecamp.show.tensors.canvas import Canvas
from tilecamp.show.tensors.layout import Layout, around
from tilecamp.show.tensors.legend import INK, UNTOUCHED, UNWRITTEN, WRONG, heat
from tilecamp.show.tensors.png import Grid
from tilecamp.show.tensors.scene import Layer, Region
from tilecamp.tools.compare.rule import Accuracy, ErrorMap, differences, widened

SHADES = [heat(share, WRONG.colour) for share in np.linspace(0.15, 0.75, 6)]
MOST_BORDERS = 128
CLOSE_UP = (24, 64)
LEFT, SPAN = 0.7, 7.6
"""Inches."""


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


def draw(accuracy: Accuracy, errors: ErrorMap, golden: Array, actual: Array, tile: Sequence[int]) -> bytes:
    least = min(accuracy.thresholds.diff_thd, accuracy.thresholds.max_diff_hd)
    low, largest = max(least, 1e-9), errors.cells[np.isfinite(errors.cells)].max(initial=0)
    bounds = [least, *np.geomspace(low, np.clip(largest, 10 * low, 1e6 * low), len(SHADES) + 1)[1:-1]]
    canvas, shape, tiles = Canvas(), (1, 1, *accuracy.shape), (0, 0, *tile)
    colours = {canvas.say("accuracy_key_within"): UNTOUCHED.on_paper}
    colours |= {f"RateDiff > {bound:.3g}": shade for bound, shade in zip(bounds, SHADES, strict=True)}
    colours[canvas.say("accuracy_key_not_finite")] = UNWRITTEN.colour

    def paint(rates: Array, rows: range, columns: range, pooled: tuple[int, int], height: float) -> None:
        layout = Layout(errors.matrix, (rows, columns), (0, 1), (len(rows), len(columns)))
        cell = SPAN / len(columns), min(height / len(rows), 0.5)
        grid = Grid(canvas, layout, LEFT, canvas.top + 0.1, cell)
        cells = np.where(np.isinf(rates), len(bounds) + 1, np.searchsorted(bounds, rates))
        grid.draw(Layer(cells, [Region(None, colour=each) for each in colours.values()]), pooled)
        across = [at - rows.start for at in _borders(rows.start, rows.stop, shape[-2], tiles[-2])]
        down = [at - columns.start for at in _borders(columns.start, columns.stop, shape[-1], tiles[-1])]
        grid.rule(across, down, colors=INK, linewidths=0.7 if max(len(across), len(down)) < 20 else 0.3)
        canvas.top = grid.y(len(rows)) + 0.2

    about = [canvas.say("accuracy_about_rows")] * (len(accuracy.shape) > 2)
    about += [canvas.say("accuracy_about_cells", count=f"{math.prod(errors.cell):,}")] * (
        errors.cell != (1, 1)
    )
    about += [canvas.say("accuracy_about_tiles", tile=" × ".join(map(str, tile)))] * bool(tile)
    title = canvas.say("accuracy_title", count=f"{accuracy.counts.wrong:,}", shape=list(accuracy.shape))
    canvas.heading(title, " ".join(about))
    paint(errors.cells, range(errors.matrix[0]), range(errors.matrix[1]), errors.cell, 3)
    if accuracy.first_wrong is not None and any(np.greater(errors.matrix, CLOSE_UP)):
        first = divmod(accuracy.first_wrong, errors.matrix[1])
        rows, columns = map(around, first, CLOSE_UP, map(range, errors.matrix))
        offsets = np.array(rows)[:, None] * errors.matrix[1] + columns
        _, rates = differences(widened(golden.flat[offsets]), widened(actual.flat[offsets]), accuracy.floor)
        canvas.heading(canvas.say("accuracy_close_up"), "")
        paint(rates, rows, columns, (1, 1), 1.6)
    canvas.keys(colours)
    return canvas.finish().png
