"""What the judge and a capture child say to each other. The child learns shapes, and never values."""

from typing import Annotated

from msgspec import Meta

from tilecamp.clues import Clue
from tilecamp.program import Input, KernelLanguage
from tilecamp.records import Record


class Invocation(Record, frozen=True):
    inputs: tuple[Input, ...]
    options: dict[str, int]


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
