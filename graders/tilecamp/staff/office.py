"""A course folder, opened as nbgrader's own commands open it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nbgrader.api import MissingEntry
from sqlalchemy.exc import SQLAlchemyError

from tilecamp.adapters.nbgrader import command_in, open_gradebook
from tilecamp.classroom.course import Course, CourseError
from tilecamp.classroom.entering import Clerk
from tilecamp.classroom.marks import Mark, read_mark
from tilecamp.classroom.tasks import Task, read_task, task_names
from tilecamp.settings import FILE_NAME
from tilecamp.tools.grids import plain


class Office:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        path = Path(folder)
        if not all((path / name).is_file() for name in ("nbgrader_config.py", FILE_NAME)):
            raise CourseError("staff_no_course", folder=path.resolve())
        self.command = command_in(path)
        self.course = Course(self.command.coursedir)

    def task(self, name: str) -> Task:
        if name not in task_names():
            raise CourseError("class_unknown_task", task=name, known=", ".join(task_names()))
        return read_task(self.course, name)

    @contextmanager
    def gradebook(self) -> Iterator[Any]:
        try:
            with open_gradebook(self.course.coursedir) as book:
                yield book
        except SQLAlchemyError as error:
            raise CourseError("staff_gradebook", reason=getattr(error, "orig", error)) from None

    def clerk(self, book: Any, task: Task) -> Clerk:
        return Clerk(self.course, book, task, self.command.file_mode, self.command.late_penalty)

    def graded(self, clerk: Clerk, student: str) -> Mark:
        """Raises CourseError unless both the folder and the gradebook have the hand-in."""
        try:
            clerk.book.find_submission(clerk.task.name, student)
            mark = read_mark(clerk.folder(student))
        except MissingEntry:
            mark = None
        if mark is None:
            self.require_student(clerk, student)
            raise CourseError("staff_not_graded", student=student, task=clerk.task.name)
        return mark

    def require_student(self, clerk: Clerk, student: str) -> None:
        """Raises CourseError unless the id is in the gradebook, or has a hand-in."""
        names = {each.id: plain(full_name(each)) for each in clerk.book.students}
        if student not in names and student not in self.course.students("submitted", clerk.task.name):
            ids = [each for each, name in names.items() if name and name == plain(student)]
            key = "staff_name_for_id" if ids else "staff_unknown_student"
            raise CourseError(key, student=student, ids=", ".join(sorted(ids)))

    def lock(self, name: str) -> Any:
        return self.course.lock(name, self.command.log.warning)


def full_name(student: Any) -> str:
    return ", ".join(filter(None, (student.last_name, student.first_name)))
