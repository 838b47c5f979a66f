"""What a trace's pictures share: a card that is laid out in inches, its colours, and its words."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tilecamp.messages import Language, preferred_language, say
from tilecamp.show.fonts import chinese_font
from tilecamp.show.text import width_of
from tilecamp.tools.direct.recording import Access, Launch

WIDTH, MARGIN, DPI = 8.6, 0.25, 192
"""Inches. A notebook shows the picture at half this many dots to the inch."""
PAPER, INK, QUIET, BLANK = "#fbfbfc", "#1f2328", "#59636e", "#dfe3e8"
BLUE, ORANGE, PURPLE = "#8ec1ec", "#f6bd6b", "#c9aee6"


@dataclass(frozen=True)
class Part:
    """What a picture shows of one launch."""

    launch: Launch
    number: int | None
    """None if the trace has no other launch."""
    block: int | None
    accesses: Sequence[Access]


@dataclass(frozen=True)
class Style:
    """Whatever is not a plain colour also has a pattern, so that no meaning rests on a hue alone."""

    fill: str
    hatch: str = ""
    line: str = "none"
    sign: str = ""

    def patch(self, x: float, y: float, width: float, height: float) -> Rectangle:
        return Rectangle(
            (x, y), width, height, facecolor=self.fill, edgecolor=self.line, hatch=self.hatch, linewidth=0.6
        )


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

    @cached_property
    def _language(self) -> Language:
        return preferred_language() if chinese_font() else "en"

    def say(self, key: str, /, **values: object) -> str:
        return say(key, self._language, **values)

    def text(self, x: float, y: float, text: str, size: float = 9, mono: bool = False, **style: Any) -> None:
        style = {"color": INK, "va": "center", "ha": "left", **style}
        family = ["DejaVu Sans Mono" if mono else "DejaVu Sans", *chinese_font()]
        self.axes.text(x, y, text, fontsize=size, family=family, parse_math=False, usetex=False, **style)
        if style["ha"] == "left":
            self.right = max(self.right, x + text_inches(text, size * (1.1 if "weight" in style else 1)))

    def heading(self, part: Part, subject: str) -> None:
        launch = part.launch
        grid = " \N{MULTIPLICATION SIGN} ".join(map(str, launch.grid))
        about = [launch.kernel, self.say("direct_grid", grid=grid), launch.candidate]
        if part.number is not None:
            about.insert(0, self.say("direct_launch", number=part.number))
        self.text(MARGIN, self.top + 0.08, subject, 11.5, weight="bold")
        self.text(MARGIN, self.top + 0.31, "  ·  ".join(filter(None, about)), 8.5, color=QUIET)
        self.top += 0.55

    def legend(self, entries: Sequence[tuple[str, Style]]) -> None:
        x = MARGIN
        for key, style in entries:
            words = self.say(key)
            if x + text_inches(words, 8.5) > WIDTH - 2 * MARGIN:
                x, self.top = MARGIN, self.top + 0.24
            self.axes.add_patch(style.patch(x, self.top, 0.2, 0.16))
            self.text(x + 0.1, self.top + 0.085, style.sign, 8.5, ha="center")
            self.text(x + 0.27, self.top + 0.085, words, 8.5, color=QUIET)
            x += 0.45 + text_inches(words, 8.5)
        self.top += 0.16 if entries else 0

    def finish(self) -> Picture:
        width, height = self.right + MARGIN, self.top + MARGIN
        self._figure.set(size_inches=(width, height), dpi=DPI)
        self.axes.set(xlim=(0, width), ylim=(height, 0))
        png = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            FigureCanvasAgg(self._figure).print_png(png)
        return Picture(png.getvalue(), width)
