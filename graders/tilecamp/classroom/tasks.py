"""A task as nbgrader sees it: one notebook, with a graded cell for each part of each exercise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from tilecamp.classroom.authoring.built import require_built
from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.exercises.needs import settings_for
from tilecamp.exercises.spec import Exercise, TaskLog
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.records.errors import UserError
from tilecamp.records.report import ExerciseResult, LogMark, Report, SpeedMark
from tilecamp.records.settings import Settings

Result = ExerciseResult | LogMark | SpeedMark
REFLECTION = "reflection"
"""The name of the cell in which a student answers a task's question."""
PLACEHOLDERS = {"en": "YOUR ANSWER HERE", "zh": "请在此作答"}
"""What a question's cell holds until a student answers. The English one is nbgrader's."""


@dataclass(frozen=True)
class Part:
    subject: Exercise | TaskLog
    kind: Literal["correctness", "log", "speed"]
    max_points: float
    """Zero for speed in a course where it does not count. The cell stays, so that it can count later."""

    @property
    def cell(self) -> str:
        return self.subject.id if self.kind == "correctness" else f"{self.subject.id}_{self.kind}"

    def result(self, report: Report) -> Result | None:
        if isinstance(self.subject, TaskLog):
            return report.logs.get(self.subject.id)
        whole = next((each for each in report.exercises if each.id == self.subject.id), None)
        return whole and {"correctness": whole, "log": whole.log, "speed": whole.speed}[self.kind]

    def points(self, report: Report) -> float | None:
        """None, and never zero, for a part that was not graded."""
        result = self.result(report)
        return 0 if not self.max_points else result.points if result else None


def chosen_tasks(course: Course) -> list[str]:
    if names := course.task_names(course.coursedir.assignment_id):
        return names
    raise CourseError(
        "class_unknown_task", task=course.coursedir.assignment_id, known=", ".join(course.task_names())
    )


def without_blocked(
    course: Course, classes: dict[str, list[str]], tell: Callable[[str], None]
) -> dict[str, list[str]]:
    """Each task's students, less the tasks with a mistake in a spec or the syllabus, which it tells."""
    usable = {}
    for name, students in classes.items():
        try:
            course.plan(name)
            usable[name] = students
        except UserError as mistake:
            tell(told("spec_blocks_task", task=name, mistake=mistake))
    return usable


def parts_of(plan: TaskPlan, settings: Settings) -> list[Part]:
    parts = []
    for exercise in plan.exercises:
        parts.append(Part(exercise, "correctness", exercise.points))
        if (benchmark := exercise.benchmark) and benchmark.log_points:
            parts.append(Part(exercise, "log", benchmark.log_points))
        if benchmark and benchmark.speed_points:
            is_timed = settings_for(exercise, settings).speed
            parts.append(Part(exercise, "speed", benchmark.speed_points if is_timed else 0))
    return [*parts, *(Part(log, "log", log.points) for log in plan.logs)]


def role(cell: Any) -> dict[str, Any]:
    """What nbgrader knows of a cell."""
    return dict(cell.metadata.get("nbgrader", {}))


def set_points(notebook: Any, plan: TaskPlan, settings: Settings) -> None:
    """The syllabus and the settings decide the points of their cells, whatever the notebook says."""
    cells = {role(cell)["grade_id"]: cell for cell in notebook.cells if role(cell).get("grade")}
    for part in parts_of(plan, settings):
        if part.cell not in cells:
            raise CourseError("class_cell_missing", task=plan.name, cell=part.cell)
        cells[part.cell].metadata.nbgrader["points"] = part.max_points


@dataclass(frozen=True)
class Task:
    plan: TaskPlan
    parts: list[Part]
    notebook: Any
    """The released notebook, which holds no answer."""

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def counted(self) -> list[Part]:
        return [part for part in self.parts if part.max_points]

    @property
    def points(self) -> dict[str, float]:
        """Of each cell that takes a mark. An instructor may have added nbgrader's "task" cells."""
        roles = map(role, self.notebook.cells)
        return {each["grade_id"]: each["points"] for each in roles if each.get("grade") or each.get("task")}

    @property
    def counted_points(self) -> dict[str, float]:
        return {cell: points for cell, points in self.points.items() if points}

    @property
    def cell_names(self) -> set[str]:
        """Of all the cells that the gradebook keeps."""
        roles, kinds = map(role, self.notebook.cells), ("grade", "solution", "locked", "task")
        return {each["grade_id"] for each in roles if any(map(each.get, kinds))}

    @property
    def questions(self) -> dict[str, str]:
        """The cells that students write in, each with the text that it was released with."""
        cells = self.notebook.cells
        return {role(cell)["grade_id"]: cell.source for cell in cells if role(cell).get("solution")}


def read_task(course: Course, name: str, step: str = "release") -> Task:
    # Imported here, since it takes seconds to load, and `tilecamp status` needs the rest of this module.
    import nbformat

    plan = course.plan(name)
    path = course.folder(step, name) / f"{name}.ipynb"
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        nbformat.validate(notebook)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        key = "class_no_release" if step == "release" else "class_no_source"
        raise CourseError(key, path=path, task=name, reason=error) from None
    try:
        set_points(notebook, plan, course.settings)
    except CourseError:
        # The cell may be one that the next build will add.
        require_built(course, name)
        raise
    return Task(plan, parts_of(plan, course.settings), notebook)
