"""What a run of the model is given and what it finds, in a form that can cross to the GPU's worker."""

from typing import Any, Literal

from tilecamp.records.base import Record
from tilecamp.records.clues import Clue
from tilecamp.records.llama_log import Agreement, Speed, Usage
from tilecamp.records.requests import Call

CACHE_GRANULE = 64
"""Attention pads a mask of any other length, in every layer."""

Weights = Literal["bfloat16", "int4"]


class Build(Call[None], frozen=True):
    """Make the model, with seeded random weights."""

    failure = "the GPU worker stopped"

    config: dict[str, Any]


class Weight(Call[None], frozen=True):
    """With the bfloat16 bytes of one of the model's parameters."""

    failure = Build.failure

    name: str


class Compile(Call[None], frozen=True):
    """With a Program for each shape of each operator."""

    failure = Build.failure

    names: tuple[str, ...]
    """The operator that each Program belongs to."""


class Remark(Record, frozen=True):
    """A Clue, with the operator and the shape of its first input if it is about one call."""

    clue: Clue
    operator: str = ""
    shape: tuple[int, ...] = ()


class StageTime(Record, frozen=True):
    """All the calls of one stage in one decoding step, in microseconds."""

    ours: float
    stock: float


class Generation(Record, frozen=True, kw_only=True):
    remarks: tuple[Remark, ...] = ()
    agreement: Agreement | None = None
    """None if a Remark stopped the run, so that nothing below is known."""
    tokens: tuple[int, ...] = ()
    stock_tokens: tuple[int, ...] = ()
    usage: dict[str, Usage] = {}
    speeds: tuple[Speed, ...] = ()
    times: dict[str, StageTime] = {}
    """For a whole step, by stage: measured on a GPU, and otherwise estimated."""
    copy_gbps: float | None = None
    """What a plain copy reads and writes on that GPU."""


class Generate(Call[Generation], frozen=True):
    prompt: tuple[int, ...]
    count: int
    weights: Weights = "bfloat16"

    @property
    def cache_length(self) -> int:
        return -(-(len(self.prompt) + self.count) // CACHE_GRANULE) * CACHE_GRANULE
