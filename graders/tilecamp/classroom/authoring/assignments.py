"""The gradebook's side of a build: each task's cells, points and due date, and what that does to marks."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from tilecamp.classroom.adapters.exchange import all_inbound, collector_of
from tilecamp.classroom.adapters.nbgrader import one_transaction, set_cells, supposing
from tilecamp.classroom.course import Course, told
from tilecamp.classroom.grading.gradebook import stored_points
from tilecamp.classroom.grading.groups import overridden, set_overridden
from tilecamp.classroom.grading.history import Journal
from tilecamp.classroom.staff.differences import number
from tilecamp.classroom.staff.regrading import Regrade, regrade
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import Task

WHY = "tilecamp build"


def assignment_in(book: Any, name: str) -> Any:
    return next((each for each in book.assignments if each.name == name), None)


def has_hand_ins(staff_course: StaffCourse, book: Any, name: str) -> bool:
    """Those that wait in the exchange count too, and so does an extension that was given in advance."""
    known = assignment_in(book, name)
    collected = any(staff_course.course.students(step, name) for step in ("submitted", "autograded"))
    return bool(
        (known and known.submissions) or collected or all_inbound(collector_of(staff_course.command), name)
    )


@dataclass
class Assignment:
    """A task as the gradebook should have it."""

    task: Task
    due: datetime | None
    known: Any
    """nbgrader's row, if there is one."""

    def __post_init__(self) -> None:
        name = self.task.name
        sheet = (
            next((each for each in self.known.notebooks if each.name == name), None) if self.known else None
        )
        self.old, self.new = stored_points(sheet) if sheet else {}, self.task.points
        self.old_due = self.known and self.known.duedate
        self.moves = self.due != self.old_due
        self.reweighs = self.old != self.new
        same_cells = sheet and self.task.cell_names == {each.name for each in sheet.source_cells}
        self.differs = self.moves or self.reweighs or not same_cells
        self.sheets = {each.student.id: each for each in sheet.submissions} if sheet else {}
        grades = (grade for sheet in self.sheets.values() for grade in sheet.grades)
        marked = (grade.auto_score is not None or grade.manual_score is not None for grade in grades)
        self.touches_marks = (self.moves or self.reweighs) and any(marked)

    def _reweighed(self) -> list[str]:
        return [cell for cell in {**self.old, **self.new} if self.old.get(cell) != self.new.get(cell)]

    def lines(self) -> Iterator[str]:
        """What changes for the whole class."""
        name = self.task.name
        if self.moves:
            yield told("build_due", task=name, old=self.old_due or "-", new=self.due or "-")
        for cell in self._reweighed() if self.old else ():
            old, new = (f"{each[cell]:g}" if cell in each else "-" for each in (self.old, self.new))
            yield told("build_points", task=name, cell=cell, old=old, new=new)

    def _grades(self) -> Iterator[tuple[str, Any]]:
        """Those of the cells whose points change, or which go."""
        cells = self._reweighed()
        for student, sheet in sorted(self.sheets.items()):
            yield from ((student, grade) for grade in sheet.grades if grade.name in cells)

    def mark_lines(self) -> Iterator[str]:
        """The changes to marks that judging again does not show."""
        for student, grade in self._grades():
            about = {
                "student": student,
                "task": self.task.name,
                "cell": grade.name,
                "points": number(grade.score),
            }
            if grade.name not in self.new and (grade.score or grade.manual_score is not None):
                yield told("build_mark_goes", **about)
            elif grade.manual_score is not None:
                yield told("build_manual_stays", most=number(self.new[grade.name]), **about)

    def dropped_marks(self) -> list[list[object]]:
        """A row for each mark of a cell that goes, under a heading. Empty if there is none."""
        comments = {
            (student, each.name): each.manual_comment
            for student, sheet in (self.sheets.items() if self.old.keys() - self.new.keys() else ())
            for each in sheet.comments
        }
        rows: list[list[object]] = [
            [
                student,
                each.name,
                each.auto_score,
                each.manual_score,
                each.extra_credit,
                comments.get((student, each.name)),
            ]
            for student, each in self._grades()
            if each.name not in self.new
        ]
        return rows and [["student_id", "cell", "auto", "manual", "extra_credit", "comment"], *rows]

    def enter(self, book: Any) -> None:
        for _, grade in self._grades():
            if grade.manual_score is not None:
                grade.needs_manual_grade = True
        book.update_or_create_assignment(self.task.name, duedate=self.due)
        set_cells(book, self.task.name, self.task.notebook)

    def end_overrides(self, course: Course) -> None:
        """Of the cells that go. If one comes back, the group's mark for it must reach every member."""
        name = self.task.name
        for student in self.sheets if self.old.keys() - self.new.keys() else ():
            set_overridden(course, name, student, self.new.keys() & overridden(course, name, student))


def enter_all(staff_course: StaffCourse, book: Any, assignments: list[Assignment], gone: list[str]) -> None:
    """In one transaction. `gone` are tasks without hand-ins. The caller holds the tasks' locks."""
    with ExitStack() as history:
        for each in (each for each in assignments if each.touches_marks):
            journal = Journal(staff_course.records(book, each.task), "build", WHY)
            for student in sorted(each.sheets):
                history.enter_context(journal.changing(student))
        with one_transaction(book):
            for name in gone:
                book.remove_assignment(name)
            for each in assignments:
                if each.differs:
                    each.enter(book)
        for each in assignments:
            each.end_overrides(staff_course.course)


def _penalties(
    staff_course: StaffCourse, book: Any, assignments: list[Assignment]
) -> dict[tuple[str, str], float]:
    records = {each.task.name: (staff_course.records(book, each.task), each.sheets) for each in assignments}
    return {
        (name, student): each.penalty_due(student)
        for name, (each, sheets) in records.items()
        for student in sheets
    }


def penalty_lines(staff_course: StaffCourse, book: Any, assignments: list[Assignment]) -> Iterator[str]:
    """What the new due dates do, in every task: slip days that one uses up are missing in the next."""
    if moved := {each.known: each.due for each in assignments if each.moves and each.sheets}:
        before = _penalties(staff_course, book, assignments)
        with supposing(book, moved):
            after = _penalties(staff_course, book, assignments)
        for (name, student), old in sorted(before.items()):
            if old != (new := after[name, student]):
                late = told("history_late", old=number(old), new=number(new))
                yield told("staff_text", text=f"{name}, {student}: {late}")


def settle_penalties(staff_course: StaffCourse, book: Any, assignments: list[Assignment]) -> None:
    for each in assignments if any(each.moves for each in assignments) else ():
        records = staff_course.records(book, each.task)
        with staff_course.lock(each.task.name):
            for student in sorted(each.sheets):
                records.settle_penalty(student)


def regraded(
    staff_course: StaffCourse, assignments: list[Assignment], dry_run: bool
) -> Mapping[str, Regrade]:
    """Judge again the hand-ins that have marks. For a dry run, the tasks need not have been released yet."""
    course, results = staff_course.course, {}
    moved = {each.task.name: each.due for each in assignments if each.moves and each.sheets}
    for task in (each.task for each in assignments if each.reweighs and each.touches_marks):
        if graded := {*course.students("autograded", task.name)} & {*course.students("submitted", task.name)}:
            found = regrade(
                staff_course, task, sorted(graded), (), ["changed"], WHY, None, dry_run, moved, "build"
            )
            # A build is taken back by another, so no change is named for `tilecamp undo`.
            results[task.name] = replace(found, change=None)
    return results
