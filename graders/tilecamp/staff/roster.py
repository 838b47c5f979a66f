"""Entering a roster in the gradebook: all of it in one transaction, or none."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nbgrader.api import Student
from nbgrader.auth import Authenticator

from tilecamp.classroom.course import told
from tilecamp.staff.office import Office
from tilecamp.staff.roster_file import RosterError, likeness, read_roster


@dataclass(frozen=True)
class RosterImport:
    added: tuple[str, ...]
    updated: tuple[str, ...]
    unchanged: tuple[str, ...]
    absent: tuple[str, ...]
    """In the gradebook and not in the file. They stay, with their marks."""
    lines: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join(self.lines)


def import_roster(office: Office, path: Path, id_column: str | None, dry_run: bool) -> RosterImport:
    roster = read_roster(path, id_column)
    added, updated, unchanged, problems, lines = [], [], [], [], list(roster.notes)
    with office.lock("roster"), office.gradebook() as book:
        known = {student.id: student for student in book.students}
        alike = {likeness(name): name for name in known}
        for row in roster.students:
            student = known.get(row.id)
            if student is None and (other := alike.get(likeness(row.id))):
                problems.append(told("roster_near_known", place=row.place, id=row.id, other=other))
            elif student is None:
                book.db.add(Student(id=row.id, **row.details))
                added.append(row.id)
                lines.append(told("roster_added", id=row.id, details=_shown(row.details.items())))
            elif news := {name: text for name, text in row.details.items() if getattr(student, name) != text}:
                for name, text in news.items():
                    setattr(student, name, text)
                updated.append(row.id)
                lines.append(told("roster_updated", id=row.id, details=_shown(news.items())))
            else:
                unchanged.append(row.id)
        if problems or dry_run:
            book.db.rollback()
        else:
            book.db.commit()
    if problems:
        raise RosterError(problems)
    if not dry_run:
        # Under JupyterHub this puts them in the course's group, as `nbgrader db student add` does.
        hub = Authenticator(config=office.command.config)
        for row in roster.students:
            hub.add_student_to_course(row.id, office.course.coursedir.course_id)
    absent = sorted(known.keys() - {row.id for row in roster.students})
    if absent:
        lines.append(told("roster_absent", ids=", ".join(absent)))
    lines.append(told("roster_summary", added=len(added), updated=len(updated), unchanged=len(unchanged)))
    lines += [told("staff_dry_run")] * dry_run
    return RosterImport(tuple(added), tuple(updated), tuple(unchanged), tuple(absent), tuple(lines))


def _shown(details: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{name}={text}" for name, text in sorted(details) if text)
