"""Where each exercise is taught, and its hints from the gentlest to the plainest. They are in hints/."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from tilecamp.exercises.spec import Exercise
from tilecamp.messages import Language, say
from tilecamp.records import Record


class Words(Record, frozen=True, forbid_unknown_fields=True):
    en: str
    zh: str


class Help(Record, frozen=True, forbid_unknown_fields=True):
    section: Words | None = None
    """A heading of the task's lesson."""
    hints: tuple[Words, ...] = ()


@cache
def _of_task(task: str) -> dict[str, Help]:
    path = Path(__file__).parent / "hints" / f"{task}.toml"
    return msgspec.convert(tomllib.loads(path.read_text("utf-8")), dict[str, Help]) if path.is_file() else {}


def help_for(exercise: Exercise) -> Help:
    return _of_task(exercise.task).get(exercise.id) or Help(
        hints=tuple(Words(each, each) for each in exercise.hints)
    )


def lesson_line(exercise: Exercise, language: Language) -> str:
    """Empty for an exercise that no lesson teaches."""
    section, number = help_for(exercise).section, exercise.task.removeprefix("task")
    return say("lesson", language, number=number, section=getattr(section, language)) if section else ""
