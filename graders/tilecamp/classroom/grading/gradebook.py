"""nbgrader's gradebook, the one record of marks. A hand-in's rows change in one transaction or not at all."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from nbgrader.api import Assignment, Comment, Grade, MissingEntry, SubmittedAssignment
from sqlalchemy import inspect, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import joinedload, undefer

from tilecamp.classroom.adapters.nbgrader import save_cells
from tilecamp.classroom.course import Course, CourseError
from tilecamp.classroom.grading.marks import Mark
from tilecamp.classroom.grading.submission import read_time
from tilecamp.classroom.tasks import Task

LatePenalty = Callable[[str, float, float], float | None]
"""`(student, score, seconds late)` to the points taken off."""

NO_RESPONSE = "No response."
INDEXED = (("grade", "notebook_id"), ("comment", "notebook_id"), ("submitted_notebook", "assignment_id"))
"""nbgrader leaves these without an index, so that finding one hand-in's rows would read the whole term's."""


@dataclass(frozen=True)
class Score:
    """One cell of one hand-in, as the gradebook has it."""

    auto: float | None = None
    manual: float | None = None
    extra_credit: float = 0
    max_points: float = 0
    needs_a_look: bool = True

    @property
    def marked(self) -> bool:
        return self.auto is not None or self.manual is not None

    @property
    def points(self) -> float:
        """What counts. As in nbgrader, it is zero where there is no mark."""
        given = self.auto if self.manual is None else self.manual
        return 0.0 if given is None else given + self.extra_credit


@dataclass(frozen=True)
class Standing:
    """One hand-in, as the gradebook has it."""

    scores: dict[str, Score]
    comments: dict[str, str]
    late_penalty: float = 0
    """As it is stored, which may be behind `penalty_due`."""
    timestamp: datetime | None = None
    class_due: datetime | None = None
    extension: timedelta = timedelta()

    @property
    def points(self) -> float:
        """Before the late penalty."""
        return round(math.fsum(score.points for score in self.scores.values()), 6)

    @property
    def has_marks(self) -> bool:
        return any(score.marked for score in self.scores.values())

    @property
    def due(self) -> datetime | None:
        return self.class_due + self.extension if self.class_due else None

    @property
    def seconds_late(self) -> float:
        return max(0.0, (self.timestamp - self.due).total_seconds()) if self.timestamp and self.due else 0.0

    def penalty_due(self, student: str, late_penalty: LatePenalty) -> float:
        """The one place where a late penalty is worked out. A plugin's None is no penalty."""
        due = (late_penalty(student, self.points, self.seconds_late) or 0.0) if self.seconds_late else 0.0
        return self.late_penalty if math.isclose(due, self.late_penalty, abs_tol=1e-6) else round(due, 6)

    def settled(self, cell: str) -> bool:
        return cell in self.scores and self.scores[cell].manual is not None

    def not_graded(self, task: Task, mark: Mark) -> list[str]:
        """The cells for which neither the grader nor a TA has marked this hand-in."""
        cells = (part.cell for part in task.parts if part.points(mark.report) is None)
        return [cell for cell in cells if not self.settled(cell)]

    def outscored(self, task: Task, mark: Mark) -> dict[str, float]:
        """The grader's points, where they top a manual mark that nobody has looked at since they came."""
        found = {}
        for part in task.counted:
            score, points = self.scores[part.cell], part.points(mark.report)
            if score.needs_a_look and score.manual is not None and points and points > score.manual:
                found[part.cell] = points
        return found

    def after(self, task: Task, mark: Mark) -> "Standing":
        """What entering the Mark makes of this, but for the late penalty."""
        computed = {part.cell: part.points(mark.report) for part in task.parts}
        scores = {}
        for cell, score in self.scores.items():
            if cell in computed:
                points = computed[cell]
                # Points that an earlier hand-in earned stay until this one has been graded.
                auto = (score.auto or None) if points is None else points
            else:
                points = auto = 0 if mark.paper.answers.get(cell) == "" else None
            if score.manual is None:
                needs_a_look = points is None or mark.asks_for_a_look(cell)
            else:
                needs_a_look = score.needs_a_look or cell in mark.review or auto != score.auto
            scores[cell] = replace(score, auto=auto, needs_a_look=needs_a_look)
        return replace(self, scores=scores, timestamp=read_time(mark.paper.timestamp))


def register(book: Any, course: Course, task: Task) -> None:
    """See that the gradebook has the task, with the cells and points of its released notebook."""
    if book.engine.dialect.name in ("sqlite", "postgresql"):
        _add_indexes(book)
    book.update_or_create_assignment(task.name)
    try:
        known = book.find_notebook(task.name, task.name)
        if (
            stored_points(known) == task.points
            and {each.name for each in known.source_cells} == task.cell_names
        ):
            return
    except MissingEntry:
        pass
    book.db.rollback()
    try:
        save_cells(course.coursedir, task.name, task.name, task.notebook)
    except RuntimeError:
        raise CourseError("class_cells_changed", task=task.name) from None


def stored_points(notebook: Any) -> dict[str, float]:
    """`Task.points`, as the gradebook's row for the notebook has them."""
    return {cell.name: cell.max_score for cell in (*notebook.grade_cells, *notebook.task_cells)}


def _add_indexes(book: Any) -> None:
    """They only save time. PostgreSQL refuses them to a TA who does not own the tables."""
    book.db.commit()
    for table, column in INDEXED:
        try:
            if not inspect(book.db.connection()).has_index(table, f"tilecamp_{table}"):
                book.db.execute(text(f"CREATE INDEX tilecamp_{table} ON {table} ({column})"))
            book.db.commit()
        except DBAPIError:
            book.db.rollback()


def admit(book: Any, task: str, student: str, create: bool) -> None:
    """Give the hand-in its rows. They have no mark yet, and say that they need one."""
    try:
        book.find_student(student)
    except MissingEntry:
        if not create:
            raise CourseError("class_not_enrolled", student=student) from None
        book.add_student(student)
    try:
        book.find_submission(task, student)
    except MissingEntry:
        with book.db.no_autoflush:
            book.add_submission(task, student)


def _grades(book: Any, sheet: Any) -> list[Any]:
    """`sheet.grades` with their names and points, in one query where it would take two for each."""
    wanted = (joinedload(Grade.cell), undefer(Grade.max_score))
    return list(book.db.query(Grade).filter_by(notebook_id=sheet.id).options(*wanted))


def _comments(book: Any, sheet: Any) -> list[Any]:
    return list(book.db.query(Comment).filter_by(notebook_id=sheet.id).options(joinedload(Comment.cell)))


def standing(book: Any, task: str, student: str) -> Standing:
    """Raises MissingEntry if the gradebook does not have the hand-in."""
    book.db.rollback()
    sheet = book.find_submission_notebook(task, task, student)
    scores = {
        each.name: Score(
            auto=each.auto_score,
            # A mark for speed stays stored when speed is turned off, and earns nothing meanwhile.
            manual=0.0 if each.manual_score and not each.max_score else each.manual_score,
            extra_credit=each.extra_credit or 0,
            max_points=each.max_score,
            needs_a_look=each.needs_manual_grade,
        )
        for each in _grades(book, sheet)
    }
    return Standing(
        scores,
        comments={each.name: each.manual_comment for each in _comments(book, sheet) if each.manual_comment},
        late_penalty=sheet.late_submission_penalty or 0.0,
        timestamp=sheet.assignment.timestamp,
        class_due=sheet.assignment.assignment.duedate,
        extension=sheet.assignment.extension or timedelta(),
    )


def class_due(book: Any, task: str) -> datetime | None:
    return next((each.duedate for each in book.assignments if each.name == task), None)


def deadline(book: Any, task: str, student: str) -> Standing:
    """Only the due date and the extension, as far as the gradebook has them."""
    now = Standing({}, {})
    with suppress(MissingEntry):
        now = replace(now, class_due=book.find_assignment(task).duedate)
        now = replace(now, extension=book.find_submission(task, student).extension or timedelta())
    return now


def last_extension(book: Any, task: str) -> datetime | None:
    """The latest due date that any student has through an extension."""
    rows = book.db.query(Assignment.duedate, SubmittedAssignment.extension).select_from(SubmittedAssignment)
    found = rows.join(Assignment).filter(Assignment.name == task, SubmittedAssignment.extension.is_not(None))
    return max((due + extension for due, extension in found if due and extension), default=None)


def term_dates(book: Any, student: str) -> dict[str, Standing]:
    """For each assignment that has a due date: that, the student's extension, and when they handed in."""
    dated = book.db.query(Assignment.name, Assignment.duedate).filter(Assignment.duedate.is_not(None))
    found = {name: Standing({}, {}, class_due=due) for name, due in dated}
    rows = book.db.query(Assignment.name, SubmittedAssignment.timestamp, SubmittedAssignment.extension)
    own = (
        rows.select_from(SubmittedAssignment)
        .join(Assignment)
        .filter(SubmittedAssignment.student_id == student)
    )
    for name, timestamp, extension in own:
        if name in found:
            found[name] = replace(found[name], timestamp=timestamp, extension=extension or timedelta())
    return found


def standing_or_blank(book: Any, task: Task, student: str) -> Standing:
    """With every cell of the task. What the gradebook lacks, be it the whole hand-in, has no mark."""
    try:
        now = standing(book, task.name, student)
    except MissingEntry:
        now = deadline(book, task.name, student)
    blank = {cell: Score(max_points=points) for cell, points in task.points.items()}
    return replace(now, scores=blank | now.scores)


def agrees(now: Standing, task: Task, mark: Mark) -> bool:
    """False for a gradebook that was lost, or restored from an older copy."""
    pairs = [(part.points(mark.report), now.scores[part.cell].auto) for part in task.parts]
    return all(entered != 0 if points is None else entered == points for points, entered in pairs)


def enter(book: Any, task: Task, mark: Mark, late_penalty: LatePenalty) -> None:
    """Write the automatic scores. Manual marks, extra credit, comments and extensions are not touched."""
    new = standing(book, task.name, mark.student).after(task, mark)
    # Working it out may read the gradebook anew, which would drop rows that are changed and not committed.
    penalty = new.penalty_due(mark.student, late_penalty)
    sheet = book.find_submission_notebook(task.name, task.name, mark.student)
    for grade in _grades(book, sheet):
        grade.auto_score = new.scores[grade.name].auto
        grade.needs_manual_grade = new.scores[grade.name].needs_a_look
    for comment in _comments(book, sheet):
        comment.auto_comment = NO_RESPONSE if mark.paper.answers.get(comment.name) == "" else None
    sheet.assignment.timestamp = new.timestamp
    sheet.late_submission_penalty = penalty or None
    book.db.commit()


def store_penalty(book: Any, task: str, student: str, penalty: float) -> None:
    book.find_submission_notebook(task, task, student).late_submission_penalty = penalty or None
    book.db.commit()
