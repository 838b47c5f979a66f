"""The states that a cell can be in, with the name and the look that each has in every view."""

from collections.abc import Collection
from dataclasses import dataclass

PAPER, INK, QUIET, WHITE = "#fbfbfc", "#1f2328", "#59636e", "#ffffff"
GREY, BLUE, ORANGE, PURPLE, RED = "#80868e", "#2f8ceb", "#f09614", "#ab70f0", "#d1242f"
PALE = 0.56
"""The opacity of a plain colour in a picture, where dark labels are written on it."""


def channels(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def mix(colour: str, share: float, other: str = WHITE) -> str:
    pairs = zip(channels(colour), channels(other), strict=True)
    return "#" + bytes(round(share * one + (1 - share) * rest) for one, rest in pairs).hex()


@dataclass(frozen=True)
class CellState:
    """A fault has a pattern and a sign besides its colour, so that it is never told by a hue alone."""

    name: str
    message: str
    """Its key in the catalogue."""
    colour: str
    opacity: float = 1
    hatch: str = ""
    """The way that its stripes run: /, \\, | or x."""
    ink: str = INK
    """The colour of its stripes and its border."""
    border: str = ""
    """On a page: solid, dashed, dotted, or a ring around the cell."""
    sign: str = ""

    @property
    def on_paper(self) -> str:
        return mix(self.colour, self.opacity if self.hatch else min(self.opacity, PALE))


LEGEND = (
    READ := CellState("read", "legend_read", BLUE),
    WRITE := CellState("write", "legend_write", ORANGE),
    BOTH := CellState("both", "legend_both", "#37b99d"),
    ATOMIC := CellState("atomic", "legend_atomic", ORANGE, border="dotted"),
    SHARED := CellState("shared", "legend_shared", BLUE, sign="+"),
    UNTOUCHED := CellState("untouched", "legend_untouched", GREY, 0.2),
    PADDING := CellState("padding", "legend_padding", GREY, 0, hatch="/", ink=GREY, border="dashed"),
    WASTED := CellState("wasted", "legend_wasted", GREY, 0, hatch="/", ink=GREY, border="dashed"),
    UNWRITTEN := CellState(
        "unwritten", "legend_unwritten", PURPLE, 0.25, hatch="\\", ink=PURPLE, border="solid", sign="?"
    ),
    WRONG := CellState("wrong", "legend_wrong", RED, 0.2, hatch="|", ink=RED, border="solid", sign="≠"),
    RACE := CellState("race", "legend_race", "#ffe14d", hatch="x", border="solid", sign="!"),
    OVERFLOW := CellState("overflow", "legend_overflow", "#ffe14d", hatch="|", border="solid", sign="∞"),
    FAULT := CellState("fault", "legend_fault", INK, 0, border="ring"),
)
ACCESSES = {state.name: state for state in (READ, WRITE, ATOMIC)}
"""By the kind of an access."""
BLOCK_COLOURS = (READ.on_paper, WRITE.on_paper, "#8fd8c8", "#d4bfa5", "#e6e08a", "#f2b0bd", "#b4c0f5")
"""These only tell neighbouring blocks apart."""
POSITIVE, NEGATIVE, NOT_FINITE, IN_CHAIN = "#12a594", "#b9772f", "#6e7681", "#e93d9a"
"""The colours of values in the step view, which are fainter the nearer a value is to zero; and of a chain."""


def heat(share: float, colour: str = BLUE) -> str:
    """The colour of an amount, from 0 for the least to 1 for the most."""
    return mix(colour, 0.2 + 1.6 * share) if share < 0.5 else mix(colour, 1.7 - 1.4 * share, INK)


def in_order(states: Collection[CellState | None]) -> list[CellState]:
    return [state for state in LEGEND if state in states]
