"""`tilecamp export`: a row for each student and a column for each task, for people, Canvas or Moodle."""

import io
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.export import name_dropped_tasks, save
from tilecamp.classroom.grading.totals import Total, warnings
from tilecamp.classroom.staff.totals import totals
from tilecamp.classroom.staff_course import StaffCourse, full_name
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.formats.csv_text import csv_bytes
from tilecamp.formats.grids import Cell
from tilecamp.messages import Language, preferred_language
from tilecamp.show.times import time_text

WHY_BLANK = {
    "missing": "export_blank_missing",
    "not_graded": "export_blank_not_graded",
    "unmarked": "export_blank_unmarked",
}
WHO = ("student_id", "last_name", "first_name", "email")
NOT_CSV = (".db", ".py", ".toml", ".xls", ".ods")
Rows = list[Sequence[Cell]]


@dataclass(frozen=True)
class Marks:
    students: Sequence[Any]
    tasks: dict[str, float]
    """With the points that each is worth."""
    totals: dict[tuple[str, str], Total]
    plans: dict[str, TaskPlan]
    """Only of a course with its own syllabus. The built-in course's sheets have names and no titles."""
    language: Language

    def heading(self, task: str) -> str:
        """For people. Canvas and Moodle get the name alone, by which they find the column again."""
        title = self.plans[task].title(self.language) if self.plans else ""
        return f"{task}{': ' * bool(title)}{title} ({self.tasks[task]:g})"

    def of(self, student: Any) -> list[Total]:
        absent = (Total(student.id, name, "missing", None, most) for name, most in self.tasks.items())
        return [self.totals.get((student.id, each.task), each) for each in absent]


def _who(student: Any) -> list[Cell]:
    return [student.id, student.last_name, student.first_name, student.email]


def _notes(total: Total) -> Iterator[str]:
    if total.state != "graded":
        yield total.state
    for cell, auto in total.outscored.items():
        yield told("export_note_outscored", cell=cell, auto=f"{auto:g}", manual=f"{total.cells[cell]:g}")


def _overview(marks: Marks) -> Rows:
    rows: Rows = [[*WHO, *map(marks.heading, marks.tasks), "notes"]]
    for student in marks.students:
        notes = "; ".join(f"{each.task}: {note}" for each in marks.of(student) for note in _notes(each))
        rows.append([*_who(student), *(each.points for each in marks.of(student)), notes])
    return rows


def _sheet_name(wanted: str, taken: Sequence[str]) -> str:
    """Excel allows 31 characters, and takes names that differ only in case for one."""
    endings = chain([""], (f" ({number})" for number in count(2)))
    names = (wanted[: 31 - len(ending)] + ending for ending in endings)
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def _xlsx(marks: Marks) -> bytes:
    from openpyxl import Workbook

    from tilecamp.formats.xlsx import add_table

    book = Workbook()
    book.remove(book.worksheets[0])
    heading, *rows = _overview(marks)
    add_table(book, "totals", [*map(str, heading)], rows)
    for at, name in enumerate(marks.tasks):
        pairs = [(student, marks.of(student)[at]) for student in marks.students]
        cells = list(dict.fromkeys(cell for _, total in pairs for cell in total.cells))
        cells = cells if marks.plans else sorted(cells)
        lines = (
            [
                *_who(student),
                total.state,
                total.points,
                total.late_penalty or None,
                *map(total.cells.get, cells),
            ]
            for student, total in pairs
        )
        add_table(
            book, _sheet_name(name, book.sheetnames), [*WHO, "state", "points", "late_penalty", *cells], lines
        )
    if marks.plans:
        about: Rows = [
            [name, plan.title(marks.language), marks.tasks[name], time_text(plan.due) if plan.due else None]
            for name, plan in marks.plans.items()
        ]
        add_table(book, _sheet_name("syllabus", book.sheetnames), ["task", "title", "points", "due"], about)
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()


def _canvas(marks: Marks) -> bytes:
    """Canvas wants these five columns first. It tries its own ID, and then each of the other two."""
    rows: Rows = [["Student", "ID", "SIS User ID", "SIS Login ID", "Section", *marks.tasks]]
    rows.append(["Points Possible", None, None, None, None, *marks.tasks.values()])
    for each in marks.students:
        ids = [each.lms_user_id, None if each.lms_user_id else each.id, each.id]
        rows.append([full_name(each) or each.id, *ids, None, *(total.points for total in marks.of(each))])
    return csv_bytes(rows, bom=False)


def _moodle(marks: Marks) -> bytes:
    """Only a dash means "no grade" both to a new grade item and to an existing one."""
    rows: Rows = [["ID number", "Email address", "First name", "Last name", *marks.tasks]]
    for each in marks.students:
        points = ("-" if total.points is None else total.points for total in marks.of(each))
        rows.append([each.id, each.email, each.first_name, each.last_name, *points])
    return csv_bytes(rows, bom=False)


WRITERS: dict[str, Callable[[Marks], bytes]] = {
    "csv": lambda marks: csv_bytes(_overview(marks)),
    "xlsx": _xlsx,
    "canvas": _canvas,
    "moodle": _moodle,
}


def export(
    staff_course: StaffCourse, path: Path, layout: str | None, tasks: Collection[str], missing_as_zero: bool
) -> list[Total]:
    layout = layout or ("xlsx" if path.suffix.lower() == ".xlsx" else "csv")
    if layout not in WRITERS:
        raise CourseError("export_unknown_format", name=layout, known=", ".join(WRITERS))
    if (layout == "xlsx") != (path.suffix.lower() == ".xlsx") or path.suffix.lower() in NOT_CSV:
        raise CourseError("export_wrong_suffix", path=path, suffix=".xlsx" if layout == "xlsx" else ".csv")
    if not tasks:
        name_dropped_tasks(staff_course.course, staff_course.command.log)
    with staff_course.gradebook() as book:
        found = totals(staff_course, book, tasks)
        if not found:
            raise CourseError("export_nothing")
        if missing_as_zero:
            found = [
                replace(each, points=0.0) if each.state == "missing" and not each.awaited else each
                for each in found
            ]
        roster = {each.id: each for each in book.students}
        unknown = dict.fromkeys(("last_name", "first_name", "email", "lms_user_id"))
        students = [
            roster.get(name) or SimpleNamespace(id=name, **unknown)
            for name in sorted({each.student for each in found})
        ]
        worth = {each.task: each.max_points for each in found}
        course, by_both = staff_course.course, {(each.student, each.task): each for each in found}
        plans = {name: course.plan(name) for name in worth if course.syllabus.is_own}
        language = preferred_language() if preferred_language() in course.languages else course.languages[0]
        save(path, WRITERS[layout](Marks(students, worth, by_both, plans, language)))
    return found


def remarks(found: Sequence[Total]) -> list[str]:
    """A line for each reason why cells of a task were left empty, or may yet change."""
    groups: dict[tuple[str, str], list[str]] = {}
    for each in found:
        doubts = {"export_flagged": bool(each.flagged), "export_stale_penalty": each.stale_penalty}
        blank = "export_blank_awaited" if each.awaited else WHY_BLANK.get(each.state, "")
        for key in [blank] if each.points is None else filter(doubts.get, doubts):
            groups.setdefault((each.task, key), []).append(each.student)
    lines = [
        told(key, task=task, count=len(students), students=", ".join(students))
        for (task, key), students in groups.items()
    ]
    return lines + [line for each in found for line in warnings(each)]
