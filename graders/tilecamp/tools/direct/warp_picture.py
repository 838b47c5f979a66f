"""One warp's lanes, joined to the 32-byte sectors of memory that they ask for."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.collections import LineCollection

from tilecamp.clues import Site, printable
from tilecamp.devices.profiling.coalescing import IDLE
from tilecamp.devices.profiling.counts import SECTOR_BYTES, WARP
from tilecamp.dtypes import Array
from tilecamp.messages import preferred_language, say
from tilecamp.tools.direct.blocks import block_name
from tilecamp.tools.direct.canvas import (
    BLANK,
    BLUE,
    MARGIN,
    ORANGE,
    PAPER,
    QUIET,
    WIDTH,
    Canvas,
    Part,
    Picture,
    Style,
)
from tilecamp.tools.direct.recording import Access

MOST_ACCESSES = 12
LEFT = 0.95
SPAN = WIDTH - MARGIN - LEFT
BOX, DROP = 0.2, 0.5
WIDEST_SECTOR, JUMP = 0.9, 0.3
"""Inches, and the share of a sector that stands for any number that are skipped."""
WASTED = Style("#ffffff", "/////", "#98a2ad")


def draw(parts: Sequence[Part], warp: int, source_of: Callable[[Site | None], str]) -> Picture:
    canvas, drawn = Canvas(), 0
    for part in parts:
        asking = [
            (each, each.request.addresses[warp], each.request.width)
            for each in part.accesses
            if each.request and 0 <= warp < len(each.request.addresses)
        ]
        asking = [each for each in asking if (each[1] != IDLE).any()]
        if asking:
            name = block_name(part.block or 0, part.launch.grid)
            canvas.heading(part, canvas.say("direct_one_warp", warp=warp, name=name))
        for access, addresses, width in asking[:MOST_ACCESSES]:
            _request(canvas, access, addresses, width, source_of(access.site))
        if len(asking) > MOST_ACCESSES:
            canvas.text(MARGIN, canvas.top, canvas.say("direct_more", count=len(asking) - MOST_ACCESSES))
            canvas.top += 0.25
        drawn += len(asking)
    if not drawn:
        raise ValueError(say("direct_idle_warp", preferred_language(), warp=warp))
    canvas.legend([("direct_read", Style(BLUE)), ("direct_write", Style(ORANGE)), ("direct_wasted", WASTED)])
    return canvas.finish()


def _request(canvas: Canvas, access: Access, addresses: Array, width: int, source: str) -> None:
    lanes = np.flatnonzero(addresses != IDLE)
    wanted, sectors = np.unique(addresses[lanes]), np.unique(addresses[lanes] // SECTOR_BYTES)
    used, moved = len(wanted) * width, len(sectors) * SECTOR_BYTES
    colour = BLUE if access.kind == "read" else ORANGE
    figures = canvas.say("direct_request", width=width, sectors=len(sectors), used=f"{used / moved:.0%}")
    title = f"{access.tensor}  {canvas.say(f'direct_{access.kind}')}"
    canvas.text(MARGIN, canvas.top + 0.08, title, 9.5, weight="bold")
    canvas.text(WIDTH - MARGIN, canvas.top + 0.08, figures, 9, ha="right")
    if access.site:
        line = printable(f"{access.site.line}  {source}", 120)
        canvas.text(MARGIN, canvas.top + 0.29, line, 7.5, mono=True, color=QUIET)
    top, pitch = canvas.top + 0.45, SPAN / WARP
    low = top + BOX + DROP

    canvas.text(MARGIN, top + BOX / 2, canvas.say("direct_lanes"), 8, color=QUIET)
    for lane in range(WARP):
        style = Style(BLANK if addresses[lane] == IDLE else colour, line=PAPER)
        canvas.axes.add_patch(style.patch(LEFT + lane * pitch, top, pitch, BOX))
        canvas.text(LEFT + (lane + 0.5) * pitch, top + BOX / 2, str(lane), 6.5, ha="center")

    jumps = np.diff(sectors, prepend=sectors[0] - 1) > 1
    starts = np.arange(len(sectors)) + JUMP * np.cumsum(jumps)
    scale = min(SPAN / (starts[-1] + 1), WIDEST_SECTOR)
    lefts = LEFT + (SPAN - (starts[-1] + 1) * scale) / 2 + starts * scale

    def place(byte: Array) -> Array:
        sector, within = np.divmod(byte, SECTOR_BYTES)
        return np.asarray(lefts[np.searchsorted(sectors, sector)] + within / SECTOR_BYTES * scale)

    canvas.text(MARGIN, low + BOX / 2, canvas.say("direct_sectors"), 8, color=QUIET)
    canvas.text(MARGIN, low + BOX + 0.1, canvas.say("direct_byte"), 8, color=QUIET)
    piece, numbered = width / SECTOR_BYTES * scale, -np.inf
    for left in lefts:
        canvas.axes.add_patch(WASTED.patch(left, low, scale, BOX))
    for left in place(wanted):
        canvas.axes.add_patch(
            Style(colour, line=PAPER if piece > 0.05 else colour).patch(left, low, piece, BOX)
        )
    for left, sector in zip(lefts, sectors, strict=True):
        canvas.axes.add_patch(Style("none", line=QUIET).patch(left, low, scale, BOX))
        if left - numbered > 0.44:
            canvas.text(left, low + BOX + 0.1, str(sector * SECTOR_BYTES), 6.5, color=QUIET)
            numbered = left
    ends = zip(LEFT + (lanes + 0.5) * pitch, place(addresses[lanes]) + piece / 2, strict=True)
    lines = [[(start, top + BOX), (end, low)] for start, end in ends]
    canvas.axes.add_collection(LineCollection(lines, colors=QUIET, linewidths=0.5, alpha=0.8))
    canvas.right = max(canvas.right, WIDTH - MARGIN)
    canvas.top = low + BOX + 0.38
