"""What the judge and a capture child say to each other. The child learns shapes, and never values."""

from typing import Annotated, Literal

from msgspec import Meta

from tilecamp.clues import Clue
from tilecamp.program import Input, KernelLanguage, Scalar, View
from tilecamp.records import Record


class Argument(Record, frozen=True):
    """One argument of a call that a case file spells out."""

    value: View | Scalar | tuple[Scalar, ...]
    """A View's storage is the number of an input, unless the role is `out`."""
    keyword: str = ""
    role: Literal["in", "out", "inout"] = "in"


class Invocation(Record, frozen=True):
    """The function is given the inputs in order and the options by keyword, unless `arguments` is set."""

    inputs: tuple[Input, ...]
    options: dict[str, int]
    arguments: tuple[Argument, ...] | None = None
    build: tuple[Argument, ...] | None = None
    """For a function that returns a kernel: what to call it with first."""
    scalars: tuple[float, ...] = ()
    """Positional arguments that follow the inputs."""


class Request(Record, frozen=True, kw_only=True):
    file: str
    function: str
    language: KernelLanguage
    arch: str
    permits_copies: bool
    invocations: tuple[Invocation, ...]
    environment: dict[str, str] = {}


class Reply(Record, frozen=True):
    """Sent once for the import, and then for each invocation, followed by its Program if there is one."""

    failure: Clue | None = None
    warnings: Annotated[tuple[Clue, ...], Meta(max_length=16)] = ()
