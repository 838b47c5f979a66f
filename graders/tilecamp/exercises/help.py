"""The words beside a spec.

ID.hints.toml says where it is taught, and has its hints from the gentlest to the plainest. ID.md states it.
"""

from collections.abc import Iterable

import msgspec

from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.spec_files import SpecError
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.messages import Language
from tilecamp.records.base import Record
from tilecamp.records.settings import read_toml


class Words(Record, frozen=True, forbid_unknown_fields=True):
    en: str
    zh: str


class Help(Record, frozen=True, forbid_unknown_fields=True):
    section: Words | None = None
    """A heading of the exercise's lesson."""
    lesson: str = ""
    """Such as "3b", for the second lesson of a task. By default a lesson has its task's number."""
    hints: tuple[Words, ...] = ()
    idea: str = ""
    """What is new in the exercise, in a few words of English, for the list in docs/course.md."""


def help_for(exercise: Exercise) -> Help:
    """Raises SpecError if the file of hints cannot be used."""
    path = exercise.path.parent / f"{exercise.id}.hints.toml"
    try:
        found = msgspec.convert(read_toml(path), Help) if exercise.path.name and path.exists() else Help()
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise SpecError("spec_raises", path=path, reason=error) from None
    hints = found.hints or tuple(Words(each, each) for each in exercise.hints)
    return msgspec.structs.replace(found, hints=hints)


def statement_of(exercise: Exercise) -> str:
    """What a notebook says of a shipped exercise, in Markdown. Raises OSError if it has none."""
    return exercise.path.with_name(f"{exercise.id}.md").read_text("utf-8").removesuffix("\n")


def lesson_of(exercise: Exercise) -> str | None:
    """The lesson that teaches a shipped exercise, whichever task a course sets it in."""
    if exercise.source:
        return None
    return help_for(exercise).lesson or exercise.path.parent.name.removeprefix("task") or None


def lessons_of(plan: TaskPlan) -> list[str]:
    return lessons_for(plan.exercises)


def lessons_for(exercises: Iterable[Exercise]) -> list[str]:
    """The lessons that these need, in teaching order. Lesson 3b needs lesson 3."""
    own = {number for each in exercises if (number := lesson_of(each))}
    needed = own | {number.removesuffix("b") for number in own}
    return sorted(needed, key=lambda number: (int(number.removesuffix("b")), number))


def lesson_path(number: str, language: Language) -> str:
    """From the folder that holds the tasks' folders."""
    return f"course/{language}/lesson{number}.ipynb"
