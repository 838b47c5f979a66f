"""`tilecamp export`: a row for each student and a column for each task, for people, Canvas or Moodle."""

import io
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.export import save
from tilecamp.staff.office import Office, full_name
from tilecamp.staff.totals import Total, totals
from tilecamp.tools.csv_text import csv_bytes
from tilecamp.tools.grids import Cell

WHO = ("student_id", "last_name", "first_name", "email")
NOT_CSV = (".db", ".py", ".toml", ".xls", ".ods")
Rows = list[Sequence[Cell]]


@dataclass(frozen=True)
class Marks:
    students: Sequence[Any]
    tasks: dict[str, float]
    """With the points that each is worth."""
    totals: dict[tuple[str, str], Total]

    def of(self, student: Any) -> list[Total]:
        absent = (Total(student.id, name, "missing", None, most) for name, most in self.tasks.items())
        return [self.totals.get((student.id, each.task), each) for each in absent]


def _who(student: Any) -> list[Cell]:
    return [student.id, student.last_name, student.first_name, student.email]


def _overview(marks: Marks) -> Rows:
    rows: Rows = [[*WHO, *(f"{name} ({most:g})" for name, most in marks.tasks.items()), "notes"]]
    for student in marks.students:
        notes = "; ".join(
            f"{each.task}: {each.state}" for each in marks.of(student) if each.state != "graded"
        )
        rows.append([*_who(student), *(each.points for each in marks.of(student)), notes])
    return rows


def _xlsx(marks: Marks) -> bytes:
    from openpyxl import Workbook

    from tilecamp.tools.xlsx import add_table

    book = Workbook()
    book.remove(book.worksheets[0])
    heading, *rows = _overview(marks)
    add_table(book, "totals", [*map(str, heading)], rows)
    for at, name in enumerate(marks.tasks):
        pairs = [(student, marks.of(student)[at]) for student in marks.students]
        cells = sorted({cell for _, total in pairs for cell in total.cells})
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
        add_table(book, name[:31], [*WHO, "state", "points", "late_penalty", *cells], lines)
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
    office: Office, path: Path, layout: str | None, tasks: Collection[str], missing_as_zero: bool
) -> list[Total]:
    layout = layout or ("xlsx" if path.suffix.lower() == ".xlsx" else "csv")
    if layout not in WRITERS:
        raise CourseError("export_unknown_format", name=layout, known=", ".join(WRITERS))
    if (layout == "xlsx") != (path.suffix.lower() == ".xlsx") or path.suffix.lower() in NOT_CSV:
        raise CourseError("export_wrong_suffix", path=path, suffix=".xlsx" if layout == "xlsx" else ".csv")
    with office.gradebook() as book:
        found = totals(office, book, tasks)
        if not found:
            raise CourseError("export_nothing")
        if missing_as_zero:
            found = [replace(each, points=0.0) if each.state == "missing" else each for each in found]
        roster = {each.id: each for each in book.students}
        unknown = dict.fromkeys(("last_name", "first_name", "email", "lms_user_id"))
        students = [
            roster.get(name) or SimpleNamespace(id=name, **unknown)
            for name in sorted({each.student for each in found})
        ]
        worth = {each.task: each.max_points for each in found}
        save(
            path, WRITERS[layout](Marks(students, worth, {(each.student, each.task): each for each in found}))
        )
    return found


def remarks(found: Sequence[Total]) -> list[str]:
    """A line for each reason why cells of a task were left empty, or may yet change."""
    groups: dict[tuple[str, str], list[str]] = {}
    for each in found:
        doubts = {"flagged": bool(each.flagged), "stale_penalty": each.stale_penalty}
        for key in [f"blank_{each.state}"] if each.points is None else filter(doubts.get, doubts):
            groups.setdefault((each.task, key), []).append(each.student)
    return [
        told(f"export_{key}", task=task, count=len(students), students=", ".join(students))
        for (task, key), students in groups.items()
    ]
