"""A task's reflection, as the grader will read it from the saved notebook, and the cell that holds it."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tilecamp.capture.hand_in import read_regular_file
from tilecamp.classroom.grading.submission import NOTEBOOK_BYTES, written_answers
from tilecamp.classroom.tasks import REFLECTION
from tilecamp.files import decode_text
from tilecamp.records.clues import Clue, Stop, printable

HEADING = re.compile(r"(?m)^#+ +(.+)")


@dataclass(frozen=True)
class Reflection:
    text: str
    """Empty if there is none."""
    notes: tuple[Clue, ...] = ()
    """What was odd about the notebook."""


@dataclass(frozen=True)
class CellPlace:
    number: int
    """From 1, counting cells of every kind."""
    count: int
    heading: str
    """The nearest above it."""


def read_reflection(folder: Path, task: str) -> Reflection:
    """The start page asks every few seconds, so a notebook is parsed again only once it has changed."""
    try:
        found = {path.name: path.lstat() for path in folder.glob("*.[iI][pP][yY][nN][bB]")}
        stamps = frozenset(
            (name, each.st_ctime_ns, each.st_mtime_ns, each.st_size) for name, each in found.items()
        )
        return _read(folder.resolve(), task, stamps)
    except OSError:
        return Reflection("")


@lru_cache(maxsize=64)
def _read(folder: Path, task: str, stamps: object) -> Reflection:
    notes: list[Clue] = []
    text = written_answers(folder, task, {REFLECTION: ""}, notes)[REFLECTION]
    return Reflection(text or "", tuple(notes))


def reflection_place(notebook: Path) -> CellPlace | None:
    """None if the notebook is damaged, or has lost that cell."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, Stop):
        text = decode_text(read_regular_file(notebook, notebook.name, NOTEBOOK_BYTES))
        cells, heading = json.loads(text, strict=False)["cells"], ""
        for number, cell in enumerate(cells, start=1):
            if cell.get("metadata", {}).get("nbgrader", {}).get("grade_id", cell.get("id")) == REFLECTION:
                return CellPlace(number, len(cells), printable(heading.strip(), 80))
            if cell["cell_type"] == "markdown":
                heading = [heading, *HEADING.findall("".join(cell["source"]))][-1]
    return None
