"""The log of changes to marks: who made each, when and why, and all that it takes to undo it.

A change is a numbered folder. Each hand-in's state is saved there before it is touched, so that a change
which is cut short can still be undone. Nothing in it is ever removed.
"""

import getpass
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from tilecamp.classroom.course import Course, CourseError
from tilecamp.classroom.entering import Clerk
from tilecamp.classroom.marks import Mark, read_mark
from tilecamp.files import write_whole
from tilecamp.records import Record, read_stored

FORMAT = 1
HEADER = "change.json"

Action = Literal["autograde", "regrade", "mark", "extend", "undo"]


class Change(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    number: int
    action: Action
    task: str
    who: str
    when: str
    why: str
    undoes: int | None = None


class State(Record, frozen=True, kw_only=True):
    """One hand-in, as the gradebook and its Mark have it."""

    grading: str
    """A digest of the Mark's work and results; empty if there is no Mark."""
    auto: dict[str, float | None]
    manual: dict[str, float | None]
    comments: dict[str, str | None]
    flagged: dict[str, bool]
    extension_seconds: float
    late_penalty: float | None


class Effect(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    student: str
    before: State
    after: State | None = None
    """None if the change was cut short here."""
    mark: Mark | None = None
    """As it was before."""


Stored = TypeVar("Stored", Change, Effect)


def grading_digest(mark: Mark | None) -> str:
    parts = mark and (mark.hand_in, mark.report, mark.paper)
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest() if parts else ""


def state_of(clerk: Clerk, student: str) -> State:
    clerk.book.db.rollback()
    sheet = clerk.book.find_submission_notebook(clerk.task.name, clerk.task.name, student)
    extension = sheet.assignment.extension
    return State(
        grading=grading_digest(read_mark(clerk.folder(student))),
        auto={each.name: each.auto_score for each in sheet.grades},
        manual={each.name: each.manual_score for each in sheet.grades},
        comments={each.name: each.manual_comment for each in sheet.comments},
        flagged={each.name: each.needs_manual_grade for each in sheet.grades},
        extension_seconds=extension.total_seconds() if extension else 0,
        late_penalty=sheet.late_submission_penalty,
    )


def _account() -> str:
    try:
        return os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())


def _folder(course: Course) -> Path:
    return course.private / "history"


def _numbers(course: Course) -> list[int]:
    return sorted(int(path.name) for path in _folder(course).glob("*") if path.name.isdecimal())


class Journal:
    """One change as it is made. It gets its number when it first touches a hand-in."""

    def __init__(
        self, clerk: Clerk, action: Action, why: str, who: str | None = None, undoes: int | None = None
    ) -> None:
        if not why.strip():
            raise CourseError("history_needs_why")
        account = _account()
        self.number: int | None = None
        self._clerk, self._touched = clerk, 0
        self._change = Change(
            number=0,
            action=action,
            task=clerk.task.name,
            who=f"{who} ({account})" if who and who != account else account,
            when=datetime.now(UTC).isoformat(timespec="seconds"),
            why=why.strip(),
            undoes=undoes,
        )

    @contextmanager
    def changing(self, student: str) -> Iterator[None]:
        """The caller holds the task's lock."""
        clerk = self._clerk
        effect = Effect(
            student=student, before=state_of(clerk, student), mark=read_mark(clerk.folder(student))
        )
        self._touched += 1
        self._save(f"{self._touched:06}.json", effect)
        yield
        self._save(f"{self._touched:06}.json", replace(effect, after=state_of(clerk, student)))

    def _save(self, name: str, record: Change | Effect) -> None:
        course = self._clerk.course
        while self.number is None:
            number = max(_numbers(course), default=0) + 1
            course.make_private(_folder(course))
            # Of two TAs who want the same number, one makes the folder and the other takes the next.
            if course.make_private(_folder(course) / str(number)):
                self.number = number
                self._save(HEADER, replace(self._change, number=number))
        write_whole(_folder(course) / str(self.number) / name, msgspec.json.encode(record) + b"\n")


def changes(course: Course) -> list[Change]:
    """Oldest first."""
    headers = (_folder(course) / str(number) / HEADER for number in _numbers(course))
    return [_read(path, Change) for path in headers if path.is_file()]


def effects(course: Course, change: Change) -> Iterator[Effect]:
    for path in sorted((_folder(course) / str(change.number)).glob("[0-9]*.json")):
        yield _read(path, Effect)


def _read(path: Path, kind: type[Stored]) -> Stored:
    try:
        return read_stored(path.read_bytes(), kind, FORMAT)
    except ValueError as error:
        raise CourseError("history_unreadable", path=path, reason=error) from None
