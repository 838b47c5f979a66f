"""A card that is laid out in inches, and the PNG picture that it becomes."""

import io
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tilecamp.messages import preferred_language, say
from tilecamp.show.fonts import chinese_font, picture_language
from tilecamp.show.tensors.legend import INK, PAPER, QUIET, CellState, in_order
from tilecamp.show.text import width_of

WIDTH, MARGIN, DPI = 8.6, 0.25, 192
"""Inches. A notebook shows the picture at half this many dots to the inch."""


class Picture:
    """A picture that shows itself when it ends a cell."""

    def __init__(self, png: bytes, inches: float) -> None:
        self.png = png
        self._pixels = round(inches * DPI / 2)

    def save(self, path: str | Path) -> None:
        """Write it as a PNG file."""
        Path(path).write_bytes(self.png)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png, {"width": self._pixels}

    def __repr__(self) -> str:
        return say("direct_picture", preferred_language())


def text_inches(text: str, size: float) -> float:
    return width_of(text) * size * 0.6 / 72


class Canvas:
    """Filled from the top down. It has a light ground of its own, so it reads the same in a dark theme."""

    def __init__(self) -> None:
        self._figure = Figure(facecolor=PAPER)
        self.axes = self._figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self.top = MARGIN
        """Where the next thing goes."""
        self.right = 0.0
        """How far anything has reached."""
        self.language = picture_language()

    def say(self, key: str, /, **values: object) -> str:
        return say(key, self.language, **values)

    def text(self, x: float, y: float, text: str, size: float = 9, mono: bool = False, **style: Any) -> None:
        style = {"color": INK, "va": "center", "ha": "left", **style}
        family = ["DejaVu Sans Mono" if mono else "DejaVu Sans", *chinese_font()]
        self.axes.text(x, y, text, fontsize=size, family=family, parse_math=False, usetex=False, **style)
        if style["ha"] == "left":
            self.right = max(self.right, x + text_inches(text, size * (1.1 if "weight" in style else 1)))

    def box(self, x: float, y: float, width: float, height: float, fill: str, **style: Any) -> None:
        self.axes.add_patch(Rectangle((x, y), width, height, facecolor=fill, **{"linewidth": 0.6, **style}))

    def mark(self, x: float, y: float, width: float, height: float, state: CellState) -> None:
        ink = state.ink if state.hatch else "none"
        self.box(x, y, width, height, state.on_paper, edgecolor=ink, hatch=state.hatch * 4)

    def heading(self, subject: str, about: str) -> None:
        self.text(MARGIN, self.top + 0.08, subject, 11.5, weight="bold")
        self.text(MARGIN, self.top + 0.31, about, 8.5, color=QUIET)
        self.top += 0.55 if about else 0.35

    def legend(self, states: Collection[CellState | None]) -> None:
        self.keys(
            {self.say(each.message) + (each.sign and f" ({each.sign})"): each for each in in_order(states)}
        )

    def keys(self, looks: Mapping[str, CellState | str]) -> None:
        """Words, each beside a sample of a state or a colour."""
        x = MARGIN
        for words, look in looks.items():
            if x + text_inches(words, 8.5) > WIDTH - 2 * MARGIN:
                x, self.top = MARGIN, self.top + 0.24
            if isinstance(look, CellState):
                self.mark(x, self.top, 0.2, 0.16, look)
            else:
                self.box(x, self.top, 0.2, 0.16, look)
            self.text(x + 0.27, self.top + 0.085, words, 8.5, color=QUIET)
            x += 0.45 + text_inches(words, 8.5)
        self.top += 0.16 if looks else 0

    def finish(self) -> Picture:
        width, height = self.right + MARGIN, self.top + MARGIN
        self._figure.set(size_inches=(width, height), dpi=DPI)
        self.axes.set(xlim=(0, width), ylim=(height, 0))
        png = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            FigureCanvasAgg(self._figure).print_png(png)
        return Picture(png.getvalue(), width)
