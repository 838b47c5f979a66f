"""An instructor's course folder: where things lie, who handed in, its settings and its locks."""

import fnmatch
import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

from tilecamp.classroom.adapters.exchange_folder import DEFAULT_ROOT
from tilecamp.exercises.local import load_masters
from tilecamp.exercises.syllabus import Syllabus, TaskPlan, read_syllabus
from tilecamp.files import share
from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.clues import printable
from tilecamp.records.errors import UserError
from tilecamp.records.settings import FILE_NAME, Settings, read_settings

PRIVATE_FOLDER = ".tilecamp"
LONGEST_ID = 128
MARKUP = frozenset('<>"\\')
"""Formgrader writes a student's id into its pages and scripts as it is."""
_telling: ContextVar[Language | None] = ContextVar("telling", default=None)


@contextmanager
def telling_in(language: Language) -> Iterator[None]:
    """Meanwhile `told` uses this language in place of the terminal's, for lines that go on a page."""
    earlier = _telling.set(language)
    try:
        yield
    finally:
        _telling.reset(earlier)


def told(key: str, /, **values: object) -> str:
    """One line for the instructor's terminal. The values may come from students."""
    shown = {name: " ".join(printable(value, 2000).split()) for name, value in values.items()}
    return say(key, _telling.get() or preferred_language(), **shown)


class CourseError(UserError):
    """The course cannot be used as it is. The text says what to change."""

    def __init__(self, key: str, /, **values: object) -> None:
        super().__init__(told(key, **values))


def usable_id(student: str) -> bool:
    plain = student.isprintable() and not MARKUP & set(student)
    return plain and 0 < len(student) <= LONGEST_ID and not student.startswith(".")


class Course:
    """A view of nbgrader's CourseDirectory, whose settings decide every path.

    Making one loads the course's own exercises. A mistake in a spec blocks its task: see `plan`.
    """

    def __init__(self, coursedir: Any) -> None:
        self.coursedir = coursedir
        self.root = Path(coursedir.root)
        self.private = self.root / PRIVATE_FOLDER
        load_masters(self.root / coursedir.source_directory)

    @cached_property
    def settings(self) -> Settings:
        """Raises SettingsError. The file is required: a guess could change what a mark means."""
        return read_settings(self.root / FILE_NAME)

    @cached_property
    def syllabus(self) -> Syllabus:
        """Raises SettingsError."""
        return read_syllabus(self.root / FILE_NAME)

    def task_names(self, pattern: str = "*") -> list[str]:
        """In the syllabus's order. Blocked ones too, so that no total or export leaves one out in silence."""
        return fnmatch.filter(self.syllabus.entries, pattern)

    def plan(self, task: str) -> TaskPlan:
        """Raises UserError if there is no such task, or it has a mistake in the syllabus or in a spec."""
        if task not in (known := self.task_names()):
            raise CourseError("class_unknown_task", task=task, known=", ".join(known))
        return self.syllabus.whole_plan(task)

    @property
    def languages(self) -> tuple[Language, ...]:
        chosen = self.settings.language
        return ("en", "zh") if chosen == "both" else (chosen,)

    def folder(self, step: str, task: str, student: str = ".") -> Path:
        """`step` is source, release, submitted, autograded or feedback."""
        return Path(self.coursedir.format_path(getattr(self.coursedir, f"{step}_directory"), student, task))

    def students(self, step: str, task: str, pattern: str = "*") -> list[str]:
        """Those who have anything at all under that step for the task, be it a link."""
        before, after = str(self.folder(step, task, "\0")).split("\0")
        found = glob.glob(glob.escape(before) + pattern + glob.escape(after))
        return sorted(path[len(before) : len(path) - len(after)] for path in found)

    def chosen_students(self, step: str, task: str) -> list[str]:
        """Those that the command line selects."""
        excluded = self.coursedir.student_id_exclude.split(",")
        return [each for each in self.students(step, task, self.coursedir.student_id) if each not in excluded]

    def hand_in_path(self, task: str, student: str) -> list[Path]:
        """The folders from the student's own down to the hand-in. None of them may be a link."""
        marked = self.folder("submitted", task, "\0").parts
        depth = next(at for at, part in enumerate(marked) if "\0" in part)
        parts = self.folder("submitted", task, student).parts
        return [Path(*parts[: at + 1]) for at in range(depth, len(parts))]

    def private_paths(self, config: Any) -> list[Path]:
        """All that a hand-in must not read, wherever the settings have put it."""
        steps = ("source", "submitted", "autograded", "feedback", "solution")
        paths = [self.root, *(self.root / getattr(self.coursedir, f"{step}_directory") for step in steps)]
        exchange = config.get("Exchange", {}).get("root", DEFAULT_ROOT)
        if self.coursedir.db_url.startswith("sqlite:///"):
            paths.append(Path(self.coursedir.db_url.removeprefix("sqlite:///")))
        return [*paths, Path(exchange)]

    def make_private(self, folder: Path) -> bool:
        """Make a folder that only the staff can enter. Returns whether it is new."""
        try:
            folder.mkdir(mode=0o700)
        except FileExistsError:
            return False
        if self.coursedir.groupshared:
            folder.chmod(0o2770)
        return True

    @contextmanager
    def lock(self, task: str, waiting: Callable[[str], None]) -> Iterator[None]:
        """One command at a time writes a task's results. The lock goes with its process."""
        # Not at the top, since this file is imported on Windows too.
        import fcntl

        self.make_private(self.private)
        descriptor = os.open(self.private / f"{task}.lock", os.O_RDWR | os.O_CREAT, 0o660)
        try:
            if self.coursedir.groupshared:
                # The seed and the locks are for the whole group. Only their owner can see to that.
                share(self.private, "*")
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                waiting(told("class_waits_for_lock", task=task))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
