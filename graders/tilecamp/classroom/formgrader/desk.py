"""Answers one of Formgrader's requests. Every edit is checked, logged, and followed by the late penalty."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import mistune
from nbgrader.api import MissingEntry

from tilecamp.classroom.adapters.formgrader import Busy, Row, Visit
from tilecamp.classroom.adapters.nbgrader import open_gradebook
from tilecamp.classroom.authoring.built import dropped_tasks, require_due_date
from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.due_dates import move_due_date, read_due
from tilecamp.classroom.formgrader.lists import Lists
from tilecamp.classroom.formgrader.wording import name_of, number, shown
from tilecamp.classroom.grading.comments import set_comment
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.group_marks import grade_of, marking
from tilecamp.classroom.grading.groups import overridden
from tilecamp.classroom.grading.history import Action, Journal
from tilecamp.classroom.grading.totals import total, warnings
from tilecamp.classroom.student_ids import LONGEST_DETAIL, id_problem, likeness
from tilecamp.classroom.tasks import read_task
from tilecamp.records.errors import UserError

WORDS = {
    "again": "grading_again",
    "guide": "grading_guide",
    "half_date": "grading_half_date",
    "no_answer": "grading_no_answer",
    "not_saved": "grading_not_saved",
    "only_this_member": "groups_only_this_member",
    "total": "grading_total",
    "zone": "grading_zone",
}
"""The messages that formgrader.js shows, by its names for them."""
LOCK_PATIENCE_SECONDS = 3
"""Another TA's edit is over by then. A class's autograde is not, and an edit is refused while it runs."""
LONGEST_COMMENT = 100_000


class Desk:
    def __init__(self, visit: Visit) -> None:
        self._visit = visit

    @cached_property
    def _course(self) -> Course:
        return Course(self._visit.command.coursedir)

    def words(self) -> Row:
        return {word: told(key) for word, key in WORDS.items()}

    def listed(self, kind: str, rows: list[Row], task: str | None) -> list[Row]:
        with self._gradebook() as book:
            dropped = dropped_tasks(self._course)
            lists = Lists(
                self._visit,
                self._course.task_names(),
                [each for each in book.assignments if each.name in dropped],
                partial(self._records, book),
                partial(self._handed_in, book),
            )
            amended: list[Row] = getattr(lists, kind)(rows, *filter(None, [task]))
            return amended

    def grading_page(self, sheet_id: str) -> Row | None:
        try:
            with self._gradebook() as book:
                if not (sheet := _of_a_task(self._course, book.find_submission_notebook_by_id, sheet_id)):
                    return None
                records, student = self._records(book, sheet.assignment.name), sheet.student
                return {
                    "name": name_of(student.id, student.last_name, student.first_name),
                    "guides": _guides(records),
                    "standing": _standing(records, student.id),
                }
        except UserError as error:
            return {
                "guides": {},
                "standing": {"total": "–", "notes": [str(error)], "warnings": [], "cells": {}},
            }

    def comments(self, sheet_id: str) -> list[Row] | None:
        with self._gradebook() as book:
            if not (sheet := _of_a_task(self._course, book.find_submission_notebook_by_id, sheet_id)):
                return None
            cells = [each.name for each in sheet.comments] + [each.name for each in sheet.grades]
            return [_comment_row(sheet, cell) for cell in dict.fromkeys(cells)]

    def save_grade(self, grade_id: str, sent: Row) -> Row | None:
        with self._gradebook() as book:
            if not (grade := _of_a_task(self._course, book.find_grade_by_id, grade_id)):
                return None
            manual = _points(sent.get("manual_score"), grade.max_score, grade.manual_score)
            extra = _points(sent.get("extra_credit"), math.inf, grade.extra_credit)
            records, student = self._records(book, grade.assignment.name), grade.student.id
            with self._editing(records, "mark") as journal:
                flag = manual is None and grade.auto_score is None
                alone, own = _apart(records, student, grade.name, sent)
                clears = manual is None and not extra
                before = (grade.manual_score, grade.extra_credit or 0, grade.needs_manual_grade)
                if before != (manual, extra or 0, flag) or (alone and own == clears):
                    with marking(records, journal, student, grade.name, alone, clears) as sheets:
                        for each in [grade_of(sheet, grade.name) for sheet in sheets]:
                            each.manual_score, each.extra_credit = manual, extra or None
                            each.needs_manual_grade = manual is None and each.auto_score is None
            return {**grade.to_dict(), "tilecamp": _standing(records, student)}

    def save_comment(self, comment_id: str, sent: Row) -> Row | None:
        with self._gradebook() as book:
            # A part's comment goes by its grade's id.
            row = _of_a_task(self._course, book.find_comment_by_id, comment_id) or _of_a_task(
                self._course, book.find_grade_by_id, comment_id
            )
            if not row:
                return None
            sheet, cell, text = row.notebook, row.name, _text(sent, "manual_comment")
            if len(text) > LONGEST_COMMENT:
                raise CourseError("grading_long_comment", most=LONGEST_COMMENT)
            records, student = self._records(book, sheet.assignment.name), sheet.student.id
            with self._editing(records, "mark") as journal:
                if text != (_comment_row(sheet, cell)["manual_comment"] or ""):
                    alone, _ = _apart(records, student, cell, sent)
                    with marking(records, journal, student, cell, alone) as sheets:
                        for each in sheets:
                            set_comment(each, cell, text)
            return _comment_row(sheet, cell)

    def save_due_date(self, task: str, sent: Row) -> str | None:
        """Returns the date in UTC. For an assignment that has no hand-ins, storing it is left to nbgrader."""
        clock, zone = _text(sent, "duedate_notimezone"), _text(sent, "duedate_timezone").strip()
        due = read_due(clock, zone or self._visit.timezone) if clock else None
        with self._gradebook() as book:
            known = next((each for each in book.assignments if each.name == task), None)
            if sent.get("adding") and (known or self._course.folder("source", task).exists()):
                raise CourseError("grading_known_assignment", task=task)
            if sent.get("adding") and ("+" in task or "/" in task):
                raise CourseError("grading_bad_assignment")
            if entry := self._course.syllabus.entries.get(task):
                require_due_date(entry, due)
            if known and task in self._course.task_names() and known.submissions and known.duedate != due:
                records = self._records(book, task)
                with self._editing(records, "due_date") as journal:
                    move_due_date(records, journal, due)
        return due.isoformat() if due else None

    def check_student(self, student: str, sent: Row) -> None:
        """Raises CourseError unless nbgrader may store this."""
        about = {"place": "Formgrader", "id": student}
        if any(len(_text(sent, field)) > LONGEST_DETAIL for field in ("first_name", "last_name", "email")):
            raise CourseError("roster_too_long", **about)
        with self._gradebook() as book:
            known = {each.id: name_of(each.id, each.last_name, each.first_name) for each in book.students}
        if student in known:
            # Both dialogs send the same request, but an edit sends back the whole row of the list.
            if "id" in sent and "max_score" not in sent:
                raise CourseError("grading_known_student", id=student, name=known[student])
        elif not any(
            student in self._course.students("submitted", task) for task in self._course.task_names()
        ):
            if problem := id_problem(student):
                raise CourseError(problem, **about)
            if other := next((each for each in known if likeness(each) == likeness(student)), None):
                raise CourseError("roster_near_known", other=other, **about)

    def _gradebook(self) -> Any:
        return open_gradebook(self._course.coursedir)

    def _records(self, book: Any, task: str) -> TaskRecords:
        command = self._visit.command
        return TaskRecords(
            self._course, book, read_task(self._course, task), command.file_mode, command.late_penalty
        )

    def _handed_in(self, book: Any, task: str) -> set[str]:
        """Everyone who may have a hand-in. `total` has the last word."""
        students = {*self._course.students("submitted", task), *self._course.students("autograded", task)}
        return students | {each.student_id for each in book.assignment_submissions(task)}

    @contextmanager
    def _editing(self, records: TaskRecords, action: Action) -> Iterator[Journal]:
        """Holds the task's lock, and reads the gradebook's rows anew. Raises Busy if the lock stays taken."""

        def refuse(_: str) -> None:
            raise Busy(told("grading_busy", task=records.task.name))

        deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
        with ExitStack() as held:
            while True:
                try:
                    held.enter_context(self._course.lock(records.task.name, refuse))
                    break
                except Busy:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)
            records.book.db.rollback()
            yield Journal(records, action, told("grading_why"), self._visit.who)


def _of_a_task(course: Course, find: Callable[[str], Any], row_id: str) -> Any:
    """The gradebook's row, or None if there is none or its assignment is not one of tilecamp's tasks."""
    with suppress(MissingEntry):
        row = find(row_id)
        return row if row.assignment.name in course.task_names() else None
    return None


def _apart(records: TaskRecords, student: str, cell: str, sent: Row) -> tuple[bool, bool]:
    """Whether an edit is for this member of a group alone, and whether the cell is overridden already."""
    own = cell in overridden(records.course, records.task.name, student)
    return own or sent.get("alone") is True, own


def _text(sent: Row, field: str) -> str:
    text = sent.get(field)
    if not isinstance(text, str | None):
        raise CourseError("grading_not_text", field=field)
    return text or ""


def _points(sent: Any, most: float, stored: float | None) -> float | None:
    """The page sends a number as it was typed. It also sends back the one that was not edited."""
    if sent is None or sent == "":
        return None
    with suppress(TypeError, ValueError, OverflowError):
        points = float(sent)
        if points == stored or (math.isfinite(points) and 0 <= points <= most):
            return points
    key = "grading_bad_mark" if math.isfinite(most) else "grading_bad_extra"
    raise CourseError(key, points=sent, most=f"{most:g}")


def _comment_row(sheet: Any, cell: str) -> Row:
    if stored := next((each for each in sheet.comments if each.name == cell), None):
        return dict(stored.to_dict())
    grade = next(each for each in sheet.grades if each.name == cell).to_dict()
    blank = {field: grade[field] for field in ("id", "name", "notebook", "assignment", "student")}
    return blank | {"auto_comment": None, "manual_comment": None}


def _standing(records: TaskRecords, student: str) -> Row:
    """The total, and under `cells` a warning for each manual mark that later work has outscored."""
    found = total(records, student)
    # The page hides whose work it is, so its lines do not name the student.
    doubts = warnings(replace(found, student=told("grading_this_student"), outscored={}))
    cells = {
        cell: told("grading_outscored", auto=number(auto), manual=number(found.cells[cell] or 0))
        for cell, auto in found.outscored.items()
    }
    if cells:
        doubts.append(told("grading_outscored_cells", cells=", ".join(cells)))
    return shown(found) | {"warnings": doubts, "cells": cells, "in_group": bool(found.group)}


def _guides(records: TaskRecords) -> dict[str, str]:
    """As HTML, what the master has in each answer cell. It is read for each page, and written to no file."""
    try:
        master = read_task(records.course, records.task.name, "source").questions
    except CourseError:
        master = {}
    path = f"{records.course.coursedir.source_directory}/{records.task.name}/{records.task.name}.ipynb"
    guides = {}
    for cell, released in records.task.questions.items():
        text = master.get(cell, released)
        text = told("grading_no_guide", path=path) if text.strip() in ("", released.strip()) else text
        guides[cell] = str(mistune.markdown(text, escape=True))
    return guides
