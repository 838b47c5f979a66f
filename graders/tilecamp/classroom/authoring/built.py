"""What `tilecamp build` last wrote. It tells the instructor's edits from our text."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from tilecamp.classroom.course import Course, CourseError
from tilecamp.records.base import Record
from tilecamp.records.errors import UserError
from tilecamp.records.stored import read_stored
from tilecamp.records.syllabus import TaskEntry

FORMAT = 1
BUILD_RECORD = ".tilecamp-build.json"
"""It lies among the masters, and so goes wherever they are copied or committed."""


class Draft(Record, frozen=True, kw_only=True):
    """A task's master as we wrote it, before any edit."""

    exercises: dict[str, tuple[str, ...]] = {}
    """In order, each with the names of its answer and its tests, and of any benchmark script and log."""
    cells: dict[str, str] = {}
    """In order, by id."""
    points: dict[str, float] = {}
    files: dict[str, str] = {}
    mistakes: dict[str, str] = {}
    """Each exercise's part of mistakes.toml."""
    question: str = ""
    """The built-in task whose reflection it has. Empty for the general one."""


class BuiltTask(Record, frozen=True, kw_only=True):
    draft: Draft
    entry: str
    """A digest of its `[[task]]` table."""
    due: datetime | None = None
    released: dict[str, str] = {}
    """A digest of each file of the students' copy."""


class Built(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    language: str = "both"
    tasks: dict[str, BuiltTask] = {}
    lessons: dict[str, str] = {}
    """A digest of each, by its path."""
    dropped: tuple[str, ...] = ()
    """Tasks that left the syllabus, and whose marks the gradebook still holds."""


def record_path(course: Course) -> Path:
    return Path(course.root, course.coursedir.source_directory, BUILD_RECORD)


def read_built(course: Course) -> Built | None:
    """None for a course that was never built."""
    try:
        return read_stored(record_path(course).read_bytes(), Built, FORMAT)
    except FileNotFoundError:
        return None
    except UserError as error:
        raise CourseError("build_bad_record", path=record_path(course), reason=error) from None


def entry_digest(entry: TaskEntry) -> str:
    """Of the keys that take effect only through a build."""
    keys = (entry.title, due_of(entry), entry.exercises, entry.logs, entry.speed, entry.reflection)
    return hashlib.sha256(msgspec.json.encode(keys)).hexdigest()


def due_of(entry: TaskEntry) -> datetime | None:
    """In UTC and without a zone, as the gradebook keeps it."""
    return entry.due and entry.due.astimezone(UTC).replace(tzinfo=None)


def is_built(course: Course) -> bool:
    """Whether `tilecamp build` keeps the course's masters, or is yet to."""
    return course.syllabus.is_own or record_path(course).exists()


def dropped_tasks(course: Course) -> list[str]:
    """Those that have left the syllabus, with or without a build since. No total counts their marks."""
    built, known = read_built(course) or Built(), course.task_names()
    return [name for name in (*built.dropped, *built.tasks) if name not in known]


def require_due_date(entry: TaskEntry, due: datetime | None) -> None:
    """Raises CourseError if the syllabus gives the task another."""
    if entry.due and due != due_of(entry):
        raise CourseError("build_due_edited", task=entry.name)


def require_built(course: Course, task: str) -> None:
    """Raises CourseError if the syllabus says of the task what no build has carried out."""
    if not is_built(course):
        return
    built = read_built(course)
    known = built and built.tasks.get(task)
    if not known or known.entry != entry_digest(course.plan(task).entry):
        raise CourseError("build_needed", task=task)
