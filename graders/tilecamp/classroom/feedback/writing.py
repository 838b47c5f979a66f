"""`nbgrader generate_feedback`, and the check that `release_feedback` sends no page older than the marks."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from markupsafe import Markup
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.classroom.adapters.exchange import autograde_command
from tilecamp.classroom.adapters.nbgrader import Command
from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.feedback.fault_views import fault_views
from tilecamp.classroom.feedback.page import FeedbackPage
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempts import attempts_of
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.losses import whole_gradebook
from tilecamp.classroom.grading.marks import write_files
from tilecamp.classroom.grading.seed import alias, course_seed
from tilecamp.classroom.grading.submission import SECRET, TIMESTAMP
from tilecamp.classroom.grading.totals import readable_mark, total, warnings
from tilecamp.classroom.tasks import chosen_tasks, read_task, without_blocked
from tilecamp.records.errors import UserError
from tilecamp.show.pages import render


def generate_feedback(command: Command) -> bool:
    """Pages are always made afresh, so that none outlives a regrade or a TA's mark."""
    course, log = Course(command.coursedir), command.log
    try:
        found = {name: course.chosen_students("autograded", name) for name in chosen_tasks(course)}
        classes = without_blocked(course, found, log.error)
        complete = not any(found[name] for name in found.keys() - classes.keys())
        if not any(found.values()):
            raise CourseError("class_nothing_graded", task=course.coursedir.assignment_id)
        with whole_gradebook(course) as book:
            for name in filter(classes.get, classes):
                with course.lock(name, log.warning):
                    complete &= not _Pages(command, course, book, name).write(classes[name])
    except (UserError, OSError, SQLAlchemyError) as error:
        log.error(str(error))
        return False
    return complete


@contextmanager
def current_feedback(command: Command) -> Iterator[bool]:
    """Make again each chosen page that is behind the marks, and keep the marks still meanwhile.

    A page that cannot be made again is set aside. Gives whether there was none such.
    """
    course, complete = Course(command.coursedir), True
    with ExitStack() as locks:
        chosen = course.task_names(course.coursedir.assignment_id)
        for name in (each for each in chosen if course.students("feedback", each)):
            locks.enter_context(course.lock(name, command.log.warning))
            try:
                with whole_gradebook(course) as book:
                    complete &= _Pages(command, course, book, name).refresh()
            except SQLAlchemyError as error:
                raise CourseError("staff_gradebook", reason=getattr(error, "orig", error)) from None
        yield complete


class _Pages:
    """The feedback pages of one task. The caller holds the task's lock."""

    def __init__(self, command: Command, course: Course, book: Any, name: str) -> None:
        self.command, self.course, self.name = command, course, name
        late_penalty = autograde_command(course.coursedir, command.config, command.log).late_penalty
        self.records = TaskRecords(course, book, read_task(course, name), command.file_mode, late_penalty)

    def write(self, students: Sequence[str]) -> list[str]:
        """Returns those whose page could not be made."""
        failed = []
        with fault_views(self.course, self.command.config) as views:
            for student, own in zip(students, views.of_class(self.name, students), strict=True):
                try:
                    self._write(student, own)
                except (ValueError, OSError) as error:
                    self.command.log.error(told("class_no_feedback", student=student, reason=error))
                    failed.append(student)
        return failed

    def refresh(self) -> bool:
        """Whether every chosen student who had a page has a current one now."""
        students = self.course.chosen_students("feedback", self.name)
        behind = [student for student in students if self._is_behind(student)]
        failed = self.write(behind) if behind else []
        for student in failed:
            self._set_aside(student)
            self.command.log.error(told("feedback_held_back", student=student))
        return not failed

    def _path(self, student: str) -> Path:
        return self.course.folder("feedback", self.name, student) / f"{self.name}.html"

    def _aside(self, student: str) -> Path:
        """nbgrader releases every file that ends in .html."""
        return self._path(student).with_suffix(".html.outdated")

    def _set_aside(self, student: str) -> None:
        if self._path(student).exists():
            self._path(student).replace(self._aside(student))

    def _is_behind(self, student: str) -> bool:
        if not self._path(student).exists():
            return self._aside(student).exists()
        try:
            return _stamp(feedback_page(self.records, student)) not in self._path(student).read_bytes()
        except (ValueError, OSError):
            return True

    def _write(self, student: str, views: Mapping[str, Markup]) -> None:
        command, path = self.command, self._path(student)
        if readable_mark(self.records, student) is None:
            self._set_aside(student)
        page = feedback_page(self.records, student)
        command.before(self.name, student)
        # release_feedback needs a secret, which a hand-in has only if it came through the exchange.
        seed = course_seed(self.course.private)
        spare = hashlib.sha256(repr((seed, self.name, student)).encode()).hexdigest()
        # Whichever attempt counts, students look for feedback on their newest.
        attempts = attempts_of(self.course, self.records.task, student)
        paper = attempts[-1].submission.paper if attempts else page.mark.paper
        files = {
            TIMESTAMP: paper.timestamp.encode(),
            SECRET: (paper.secret or spare).encode(),
            path.name: page.html(views).encode() + _stamp(page),
        }
        write_files(path.parent, files, command.file_mode)
        self._aside(student).unlink(missing_ok=True)
        command.after(self.name, student)
        command.log.info(told("class_feedback_written", path=path))
        if cells := ", ".join(page.total.not_graded):
            command.log.warning(told("class_feedback_incomplete", student=student, cells=cells))
        for line in warnings(page.total):
            command.log.warning(line)


def feedback_page(records: TaskRecords, student: str) -> FeedbackPage:
    """Raises CourseError if the student's hand-in is not graded."""
    course, name, mark = records.course, records.task.name, readable_mark(records, student)
    if mark is None:
        raise CourseError("feedback_no_mark", task=name)
    if not mark.entered:
        raise CourseError("class_unfinished", task=name)
    return FeedbackPage(
        task=records.task,
        mark=mark,
        now=gradebook.standing(records.book, name, student),
        total=total(records, student),
        languages=course.languages,
        known_as=alias(course_seed(course.private), student),
    )


def current_page(records: TaskRecords, student: str) -> bytes:
    """The page that `generate_feedback` wrote or, if that is behind the marks, one without pictures."""
    page, name = feedback_page(records, student), records.task.name
    path = records.course.folder("feedback", name, student) / f"{name}.html"
    written = path.read_bytes() if path.is_file() else b""
    return written if _stamp(page) in written else page.html({}).encode()


def _stamp(page: FeedbackPage) -> bytes:
    """A page's last line. It is a digest of all but the pictures, which are slow to make."""
    return render("classroom/stamp.html", digest=hashlib.sha256(page.html({}).encode()).hexdigest()).encode()
