"""What a run of the model is given and what it finds, in a form that can cross to the GPU's worker."""

from typing import Any

from tilecamp.clues import Clue
from tilecamp.llamalog import Agreement, Speed, Usage
from tilecamp.records import Record


class Build(Record, frozen=True, tag=True):
    """Make the model, with seeded random weights. Reply: Answer."""

    config: dict[str, Any]


class Weight(Record, frozen=True, tag=True):
    """Frames: the bfloat16 bytes of one of the model's parameters. Reply: Answer."""

    name: str


class Compile(Record, frozen=True, tag=True):
    """Frames: a Program for each shape of each operator. Reply: Answer."""

    names: tuple[str, ...]
    """The operator that each Program belongs to."""


class Generate(Record, frozen=True, tag=True):
    """Reply: Generated."""

    prompt: tuple[int, ...]
    count: int


class Remark(Record, frozen=True):
    """A Clue, with the operator and the shape of its first input if it is about one call."""

    clue: Clue
    operator: str = ""
    shape: tuple[int, ...] = ()


class Generated(Record, frozen=True, kw_only=True):
    remarks: tuple[Remark, ...] = ()
    agreement: Agreement | None = None
    """None if a Remark stopped the run, so that nothing below is known."""
    tokens: tuple[int, ...] = ()
    stock_tokens: tuple[int, ...] = ()
    usage: dict[str, Usage] = {}
    speeds: tuple[Speed, ...] = ()
