"""nbgrader's gradebook, the one record of marks. A hand-in's rows change in one transaction or not at all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nbgrader.api import Comment, Grade, MissingEntry
from sqlalchemy import text
from sqlalchemy.orm import joinedload, undefer

from tilecamp.adapters.nbgrader import save_cells
from tilecamp.classroom.course import Course, CourseError
from tilecamp.classroom.marks import Mark
from tilecamp.classroom.submission import read_time
from tilecamp.classroom.tasks import Task, role

LatePenalty = Callable[[str, float, float], float | None]
"""`(student, score, seconds late)` to the points taken off."""

NO_RESPONSE = "No response."
INDEXED = (("grade", "notebook_id"), ("comment", "notebook_id"), ("submitted_notebook", "assignment_id"))
"""nbgrader leaves these without an index, so that finding one hand-in's rows would read the whole term's."""


@dataclass(frozen=True)
class Score:
    """One cell of one hand-in, as the gradebook has it."""

    auto: float | None
    manual: float | None
    points: float
    """What counts, extra credit included. nbgrader makes it zero where there is no mark."""
    max_points: float
    needs_a_look: bool


@dataclass(frozen=True)
class Standing:
    scores: dict[str, Score]
    comments: dict[str, str]
    late_penalty: float

    def settled(self, cell: str) -> bool:
        return cell in self.scores and self.scores[cell].manual is not None

    def not_graded(self, task: Task, mark: Mark) -> list[str]:
        """The cells for which neither the grader nor a TA has marked this hand-in."""
        cells = (part.cell for part in task.parts if part.points(mark.report) is None)
        return [cell for cell in cells if not self.settled(cell)]


def register(book: Any, course: Course, task: Task) -> None:
    """See that the gradebook has the task, with the cells and points of its released notebook."""
    roles = [role(cell) for cell in task.notebook.cells]
    points = {each["grade_id"]: each["points"] for each in roles if each.get("grade")}
    named = {
        each["grade_id"] for each in roles if any(map(each.get, ("grade", "solution", "locked", "task")))
    }
    if book.engine.dialect.name in ("sqlite", "postgresql"):
        for table, column in INDEXED:
            book.db.execute(text(f"CREATE INDEX IF NOT EXISTS tilecamp_{table} ON {table} ({column})"))
    book.update_or_create_assignment(task.name)
    try:
        known = book.find_notebook(task.name, task.name)
        same_points = {cell.name: cell.max_score for cell in known.grade_cells} == points
        if same_points and {cell.name for cell in known.source_cells} == named:
            return
    except MissingEntry:
        pass
    book.db.rollback()
    try:
        save_cells(course.coursedir, task.name, task.name, task.notebook)
    except RuntimeError:
        raise CourseError("class_cells_changed", task=task.name) from None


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
            each.auto_score, each.manual_score, each.score, each.max_score, each.needs_manual_grade
        )
        for each in _grades(book, sheet)
    }
    comments = {each.name: each.manual_comment for each in _comments(book, sheet) if each.manual_comment}
    return Standing(scores, comments, sheet.late_submission_penalty or 0.0)


def agrees(now: Standing, task: Task, mark: Mark) -> bool:
    """False for a gradebook that was lost, or restored from an older copy."""
    pairs = [(part.points(mark.report), now.scores[part.cell].auto) for part in task.parts]
    return all(entered != 0 if points is None else entered == points for points, entered in pairs)


def enter(book: Any, task: Task, mark: Mark, late_penalty: LatePenalty) -> None:
    """Write the automatic scores. Manual marks, extra credit, comments and extensions are not touched."""
    book.db.rollback()
    sheet = book.find_submission_notebook(task.name, task.name, mark.student)
    computed = {part.cell: part.points(mark.report) for part in task.parts}
    for grade in _grades(book, sheet):
        before = grade.auto_score
        if grade.name in computed:
            points = computed[grade.name]
            # Points that an earlier hand-in earned stay until this one has been graded.
            grade.auto_score = (before or None) if points is None else points
        else:
            points = grade.auto_score = 0 if mark.paper.answers.get(grade.name) == "" else None
        if grade.manual_score is None:
            grade.needs_manual_grade = points is None or grade.name in mark.same_log
        elif grade.name in mark.review or grade.auto_score != before:
            grade.needs_manual_grade = True
    for comment in _comments(book, sheet):
        comment.auto_comment = NO_RESPONSE if mark.paper.answers.get(comment.name) == "" else None
    hand_in = sheet.assignment
    hand_in.timestamp = read_time(mark.paper.timestamp)
    book.db.flush()
    book.db.expire(sheet)
    if hand_in.total_seconds_late <= 0:
        sheet.late_submission_penalty = None
    elif (penalty := late_penalty(mark.student, sheet.score, hand_in.total_seconds_late)) is not None:
        sheet.late_submission_penalty = penalty
    book.db.commit()
