"""What a worker noticed, before it is put into words.

Workers are not trusted to write a Report. They send Clues: a key into the message catalogue and
the values for its blanks. The judge chooses the words and the consequences.
"""

from typing import Annotated

from msgspec import Meta

from tilecamp.records.base import Record

TEXT_CHARACTERS = 600
DETAIL_CHARACTERS = 6000

Text = Annotated[str, Meta(max_length=TEXT_CHARACTERS)]


class Site(Record, frozen=True):
    """A line of a student's file, whose path is relative to the answer's folder."""

    file: Text
    line: Annotated[int, Meta(ge=1, le=10**7)]


def file_and_line(site: Site | None) -> str:
    """How a message names a line other than its own."""
    return f"{site.file}:{site.line}" if site else "?"


class Clue(Record, frozen=True):
    key: Text
    values: Annotated[dict[Text, Text], Meta(max_length=16)] = {}
    site: Site | None = None
    detail: Annotated[str, Meta(max_length=DETAIL_CHARACTERS)] = ""
    """Raw text, such as a compiler's, that is shown on request."""


def printable(value: object, limit: int) -> str:
    """Shorten any value to text that cannot steer a terminal or break an encoder."""
    text = str(value)
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    unsafe = (char for char in set(text) if not char.isprintable() and char not in "\n\t\u3000")
    return text.translate(dict.fromkeys(map(ord, unsafe), "\ufffd"))


def clue(key: str, site: Site | None = None, /, *, detail: str = "", **values: object) -> Clue:
    shown = {name: printable(value, TEXT_CHARACTERS) for name, value in values.items()}
    return Clue(key, shown, site, printable(detail, DETAIL_CHARACTERS))


def traced_to(symptom: Clue, cause: Clue) -> Clue:
    """The symptom at its cause's line. The cause's words follow its own, and give the hint."""
    return Clue(symptom.key, {**cause.values, **symptom.values, "traced_to": cause.key}, cause.site)


class Stop(Exception):
    """Work on this answer cannot go on, for the reason that the Clue gives."""

    def __init__(self, reason: Clue) -> None:
        super().__init__(f"{reason.key} {reason.values}")
        self.clue = reason
