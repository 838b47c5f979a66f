"""Which section of the lessons is about an exercise, or about a kind of mistake."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from tilecamp.exercises import EXERCISES
from tilecamp.exercises.help import Words, help_for, lesson_of, lessons_for
from tilecamp.exercises.spec import Exercise
from tilecamp.messages import Language, say
from tilecamp.records.base import Record


class TaughtIn(Record, frozen=True, forbid_unknown_fields=True):
    """A section, known by its heading."""

    heading: Words
    lesson: str | None
    """None for a section of an instructor's own."""
    about: tuple[str, ...] = ()
    language: str = ""
    """The kernel language, if the section is about only one."""
    needs: str = ""
    """A feature of some GPUs, if the section is only for exercises that need it."""


class _Taught(Record, frozen=True, forbid_unknown_fields=True):
    untaught: tuple[str, ...]
    section: tuple[TaughtIn, ...]


@cache
def taught() -> _Taught:
    return msgspec.toml.decode(Path(__file__).with_name("taught.toml").read_bytes(), type=_Taught)


def _is_shipped(lesson: str | None, exercise: Exercise) -> bool:
    """A course with its own syllabus has only the lessons of its exercises."""
    return not exercise.set_with or lesson in _lessons_with(exercise.set_with)


@cache
def _lessons_with(ids: tuple[str, ...]) -> list[str]:
    return lessons_for(EXERCISES[each] for each in ids if each in EXERCISES)


def own_section(exercise: Exercise) -> TaughtIn | None:
    help, number = help_for(exercise), exercise.task.removeprefix("task")
    lesson = help.lesson or lesson_of(exercise) or (number if number.isdecimal() else None)
    return TaughtIn(help.section, lesson if _is_shipped(lesson, exercise) else None) if help.section else None


def section_for(exercise: Exercise, topics: Sequence[str]) -> TaughtIn | None:
    """`topics` are keys of messages and kinds of finding, the most telling first."""
    for topic in topics:
        for entry in taught().section:
            suits = entry.language in ("", exercise.language) and entry.needs in ("", *exercise.needs)
            if topic in entry.about and suits and _is_shipped(entry.lesson, exercise):
                return entry
    return None if set(topics) & set(taught().untaught) else own_section(exercise)


def citation(section: TaughtIn | None, language: Language) -> str:
    if section is None:
        return ""
    heading = getattr(section.heading, language)
    if section.lesson is None:
        return say("lesson_section", language, section=heading)
    return say("lesson", language, number=section.lesson, section=heading)
