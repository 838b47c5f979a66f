"""The course as its files have it now. The staff go on changing them while the server runs."""

import logging
import math
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import structs
from nbgrader.api import Student
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.classroom.adapters.nbgrader import open_gradebook
from tilecamp.classroom.authoring.built import BUILD_RECORD
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.grading import gradebook, seed
from tilecamp.classroom.grading.class_judge import ClassJudge, open_class_judge
from tilecamp.classroom.grading.groups import group_tasks
from tilecamp.classroom.grading.losses import require_whole
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import Task
from tilecamp.exercises.cases import DEFAULT_SEED
from tilecamp.exercises.spec_files import SUFFIX
from tilecamp.judge.conditions import Conditions
from tilecamp.records.errors import UserError
from tilecamp.records.settings import FILE_NAME, SettingsError

READ_AGAIN_SECONDS = 5
"""While the course cannot be used. What fixes it may be in no watched file, but in the gradebook."""

log = logging.getLogger("tilecamp")


class CourseVersion(StaffCourse):
    """One reading of the course's files. Raises UserError if they cannot be used."""

    def __init__(self, folder: Path, released_before: Collection[str] = ()) -> None:
        super().__init__(folder)
        self.rules = self.course.settings.serving
        known = self.course.task_names()
        by_task = (self.rules.closed, self.rules.attempts, self.rules.signed_logs)
        named = [name for each in by_task if isinstance(each, list | dict) for name in each]
        if unknown := [name for name in named if name not in known]:
            problem = told("class_unknown_task", task=unknown[0], known=", ".join(known))
            raise SettingsError(f"{folder / FILE_NAME}: `server`: {problem}")
        self.released = {
            name: entry
            for name, entry in self.course.syllabus.entries.items()
            if name in released_before or self._is_released(name)
        }
        """The tasks that students are shown. One stays while its students' copy is being made again."""
        self._book = open_gradebook(self.course.coursedir)
        self._tasks: dict[str, Task] = {}
        with self.book() as book:
            require_whole(self.course, book)
            self.roster = {each for (each,) in book.db.query(Student.id)}
            """As it was when last seen, for when the gradebook cannot be read."""
        self.seed = seed.course_seed(self.course.private)

    def _is_released(self, task: str) -> bool:
        notebook = self.course.folder("release", task) / f"{task}.ipynb"
        return notebook.is_file() or bool(self.course.students("submitted", task))

    def task(self, name: str) -> Task:
        if name not in self._tasks:
            self._tasks[name] = super().task(name)
        return self._tasks[name]

    @contextmanager
    def book(self) -> Iterator[Any]:
        """The gradebook, with a session for this thread alone."""
        try:
            yield self._book
        finally:
            self._book.db.remove()

    def dates(self, task: str, student: str) -> tuple[datetime | None, bool]:
        """The student's due date, and whether the task is closed to them. An extension keeps it open."""
        with self.book() as book:
            found = gradebook.deadline(book, task, student)
        due = found.due and found.due.replace(tzinfo=UTC)
        extended = bool(found.extension and due and due > datetime.now(UTC))
        return due, task in self.rules.closed and not extended


class ServedCourse:
    """Safe to use from several threads."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.version = CourseVersion(root)
        self.problem = ""
        """Why the files as they are now cannot be used. `version` is then the last that could."""
        self._stamps = self._file_stamps()
        self._reading = threading.Lock()
        self._read_again_at = math.inf
        self._class_judge: ClassJudge | None = None
        self._judging = ExitStack()
        self._judged_with: object = None

    @property
    def course(self) -> Course:
        return self.version.course

    @property
    def class_judge(self) -> ClassJudge:
        """Raises CourseError while the server still waits for its cluster."""
        if self._class_judge is None:
            raise CourseError("scale_waiting", address=self.course.settings.cluster)
        return self._class_judge

    @property
    def public_conditions(self) -> Conditions:
        """Those of a student's own check, so that nothing found under them is secret."""
        return replace(self.class_judge.conditions, seed=DEFAULT_SEED)

    def refresh(self) -> None:
        with self._reading:
            stamps = self._file_stamps()
            if stamps == self._stamps and time.monotonic() < self._read_again_at:
                return
            self._stamps, self._read_again_at = stamps, math.inf
            try:
                self.version, self.problem = CourseVersion(self._root, self.version.released), ""
            except (UserError, OSError, SQLAlchemyError) as error:
                if self.problem != str(error):
                    log.error(told("serve_course_unusable", reason=error))
                self.problem, self._read_again_at = str(error), time.monotonic() + READ_AGAIN_SECONDS

    def is_enrolled(self, name: str) -> bool:
        """While the gradebook cannot be read, those who were enrolled can still hand in."""
        if not usable_id(name) or "/" in name:
            return False
        version = self.version
        if self.problem and name in version.roster:
            return True
        try:
            with version.book() as book:
                found = book.db.query(Student.id).filter_by(id=name).first() is not None
        except SQLAlchemyError:
            if name in version.roster:
                return True
            raise
        (version.roster.add if found else version.roster.discard)(name)
        return found

    @property
    def judge_is_current(self) -> bool:
        if self._judged_with != self._judging_needs(self.version):
            return False
        return not (self.class_judge.is_lost and self.class_judge.is_lost())

    def open_judge(self) -> None:
        """Call it only while no job runs. Raises UserError if the course cannot be judged as it is set up."""
        version = self.version
        self.close_judge()
        opening = open_class_judge(version.course, version.command.config, log)
        self._class_judge = self._judging.enter_context(opening)
        self._judged_with = self._judging_needs(version)

    def close_judge(self) -> None:
        self._judged_with = None
        self._judging.close()

    @staticmethod
    def _judging_needs(version: CourseVersion) -> object:
        course = version.course
        settings = structs.replace(course.settings, server=None)
        signing = (version.rules.signed_logs, group_tasks(course), course.coursedir.course_id)
        return settings, version.seed, course.private_paths(version.command.config), signing

    def _file_stamps(self) -> dict[Path, object]:
        course, stamps = self.course, dict[Path, object]()
        masters = course.root / course.coursedir.source_directory
        watched = [
            *(self._root / name for name in (FILE_NAME, "nbgrader_config.py", "nbgrader_config.json")),
            course.private / seed.FILE_NAME,
            masters / BUILD_RECORD,
            *masters.glob(f"*/*{SUFFIX}"),
            *(course.root / course.coursedir.release_directory).glob("*/*.ipynb"),
        ]
        for path in watched:
            with suppress(OSError):
                status = path.stat()
                stamps[path] = (status.st_ino, status.st_mtime_ns, status.st_size)
        # An open connection would go on writing to a file that a restored copy has replaced.
        database = Path(course.coursedir.db_url.removeprefix("sqlite:///"))
        with suppress(OSError):
            stamps[database] = database.stat().st_ino
        return stamps
