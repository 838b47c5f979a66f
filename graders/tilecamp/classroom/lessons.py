"""The sections of the lessons, and which of them is about a finding."""

import json
import re
from dataclasses import dataclass
from functools import cache

from tilecamp.classroom.layout import shipped_lesson
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.taught import section_for
from tilecamp.messages import Language

HEADING = re.compile(r"^(#+) +(.*)\n?", re.MULTILINE)


@dataclass(frozen=True)
class LessonSection:
    """The translations of a lesson have the same headings in the same order."""

    lesson: str
    place: int
    """Among the lesson's headings."""

    def heading(self, language: Language) -> str:
        return _sections(self.lesson, language)[self.place][1]

    def text(self, language: Language) -> str:
        """In Markdown, with its subsections and without the code cells."""
        (depth, _, text), *later = _sections(self.lesson, language)[self.place :]
        for level, heading, more in later:
            if level <= depth:
                break
            text += f"\n\n**{heading}**\n\n{more}"
        return text


@cache
def _sections(lesson: str, language: Language) -> list[tuple[int, str, str]]:
    """Each heading's depth and words, and the text down to the next."""
    cells = json.loads(shipped_lesson(lesson, language).read_bytes())["cells"]
    prose = "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    _, *pieces = HEADING.split(prose)
    return list(zip(map(len, pieces[::3]), pieces[1::3], pieces[2::3], strict=True))


def section_called(lesson: str, heading: str) -> LessonSection | None:
    """`heading` is the English one."""
    headings = [each for _, each, _ in _sections(lesson, "en")]
    return LessonSection(lesson, headings.index(heading)) if heading in headings else None


def section_about(kind: str, exercise: Exercise) -> LessonSection | None:
    """The section that a finding of this kind cites when nothing more is known of it."""
    found = section_for(exercise, [kind])
    if found is None or found.lesson is None or (exercise.source and not found.about):
        return None
    return section_called(found.lesson, found.heading.en)
