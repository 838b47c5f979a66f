"""Sorts a tensor's elements into the regions that a picture colours: by block, by step or by count."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex

from tilecamp.dtypes import Array
from tilecamp.tools.direct.blocks import block_name, visits
from tilecamp.tools.direct.canvas import BLANK, BLUE, ORANGE, PURPLE, Canvas, Style
from tilecamp.tools.direct.recording import Access

MARKS = {
    "direct_untouched": Style(BLANK),
    "direct_padding": Style("#ffffff", "/////", "#98a2ad"),
    "direct_unwritten": Style("#30363d", "....", "#aab2bb"),
    "direct_race": Style("#ffe14d", "xxxx", "#1f2328"),
}
"""The first regions of every tensor."""
UNTOUCHED, PADDING, UNWRITTEN, RACE = range(len(MARKS))
SHARED = Style(BLUE, sign="+")
"""Stands in where the names of several blocks do not fit."""
BLOCK_COLOURS = (BLUE, ORANGE, "#8fd8c8", PURPLE, "#e6e08a", "#f2b0bd", "#b4c0f5")
STEP_COLOURS = {"read": (BLUE, "#bcdaf4"), "write": (ORANGE, "#fad7a3"), "both": (PURPLE, "#decdf0")}
HEAT = LinearSegmentedColormap.from_list("heat", ["#d5e8f8", "#5b9fdc", "#173f73"])
MOST_REGIONS = 20_000
"""Beyond so many, regions are too small to label."""


@dataclass
class Regions:
    numbers: Array
    """The region of each element of the flattened tensor."""
    styles: list[Style] = field(default_factory=lambda: list(MARKS.values()))
    labels: list[tuple[str, ...]] = field(default_factory=lambda: [()] * len(MARKS))
    """For each region, what to write in it. The first that fits is used."""

    def add(self, fill: str, *labels: str) -> int:
        self.styles.append(Style(fill))
        self.labels.append(labels)
        return len(self.styles) - 1


def _groups(keys: Array, touched: Array) -> tuple[Array, Array]:
    """An element of each group of touched elements with one key, and the group of each touched element."""
    _, firsts, groups = np.unique(keys[touched], return_index=True, return_inverse=True)
    return np.flatnonzero(touched)[firsts], groups


def by_block(canvas: Canvas, accesses: Sequence[Access], size: int, grid: tuple[int, ...]) -> Regions:
    """Elements that the same blocks touched are one region, in the colour of the first of them."""
    blocks, elements = visits(accesses, size)
    visitors, lowest, highest = np.bincount(elements, minlength=size), *np.zeros((2, size), np.int64)
    lowest[elements[::-1]], highest[elements] = blocks[::-1], blocks
    weights = np.random.default_rng(0).integers(1, 1 << 30, blocks.max(initial=0) + 1)
    examples, groups = _groups(np.bincount(elements, weights[blocks], size), visitors > 0)
    regions = Regions(np.zeros(size, np.int64))
    regions.numbers[visitors > 0] = len(MARKS) + groups
    for at in examples:
        count, first, last = int(visitors[at]), int(lowest[at]), int(highest[at])
        labels: Sequence[str] = ()
        if len(examples) < MOST_REGIONS:
            labels = _block_labels(canvas, count, first, last, grid)
        row, column = divmod(first, grid[0])
        regions.add(BLOCK_COLOURS[(column + 3 * row) % len(BLOCK_COLOURS)], *labels)
    return regions


def _block_labels(canvas: Canvas, count: int, first: int, last: int, grid: tuple[int, ...]) -> list[str]:
    names = [block_name(at, grid) for at in (first, last)]
    if count == 1:
        return [canvas.say("direct_block", name=names[0]), names[0]]
    span, several = (" & " if count == 2 else " … ").join(names), canvas.say("direct_several", count=count)
    return [f"{several}\n{span}", span, several, SHARED.sign]


def by_step(accesses: Sequence[Access], size: int) -> Regions:
    """For one block. An element goes with the first access that touched it, and loops show their turns."""
    first, did = np.zeros(size, np.int64), np.zeros((2, size), bool)
    for step, each in reversed(list(enumerate(accesses, start=1))):
        first[each.elements] = step
        did[0, each.elements] |= each.kind != "write"
        did[1, each.elements] |= each.kind != "read"
    kinds = did[0] + 2 * did[1]
    examples, groups = _groups(first * 4 + kinds, first > 0)
    regions = Regions(np.zeros(size, np.int64))
    regions.numbers[first > 0] = len(MARKS) + groups
    steps = np.unique(first[examples])
    for at in examples:
        turn = int(np.searchsorted(steps, first[at]))
        shades = list(STEP_COLOURS.values())[kinds[at] - 1]
        regions.add(shades[turn % 2], *([str(turn + 1)] if len(steps) > 1 else []))
    return regions


def tally(accesses: Sequence[Access], size: int) -> Array:
    return np.bincount(np.concatenate([each.elements for each in accesses]), minlength=size)


def by_count(counts: Array, most: int) -> Regions:
    examples, groups = _groups(counts, counts > 0)
    regions = Regions(np.zeros(len(counts), np.int64))
    regions.numbers[counts > 0] = len(MARKS) + groups
    for count in counts[examples].tolist():
        shade = HEAT(float(np.log(count) / np.log(max(most, 8))))
        regions.add(to_hex(shade), f"\N{MULTIPLICATION SIGN}{count:,}", str(count))
    return regions
