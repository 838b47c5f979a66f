"""A task as nbgrader sees it: one notebook, with a graded cell for each part of each exercise."""

import fnmatch
from dataclasses import dataclass
from typing import Any, Literal

import nbformat

from tilecamp.classroom.course import Course, CourseError
from tilecamp.exercises import EXERCISES, logs_of_task, of_task
from tilecamp.exercises.spec import Exercise, TaskLog
from tilecamp.report import ExerciseResult, LogMark, Report, SpeedMark
from tilecamp.settings import Settings

Result = ExerciseResult | LogMark | SpeedMark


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


def task_names(pattern: str = "*") -> list[str]:
    names = {exercise.task for exercise in EXERCISES.values()}
    return fnmatch.filter(sorted(names, key=lambda name: (len(name), name)), pattern)


def chosen_tasks(course: Course) -> list[str]:
    if names := task_names(course.coursedir.assignment_id):
        return names
    raise CourseError(
        "class_unknown_task", task=course.coursedir.assignment_id, known=", ".join(task_names())
    )


def parts_of(task: str, settings: Settings) -> list[Part]:
    parts = []
    for exercise in of_task(task):
        parts.append(Part(exercise, "correctness", exercise.points))
        if benchmark := exercise.benchmark:
            parts.append(Part(exercise, "log", benchmark.log_points))
            parts.append(Part(exercise, "speed", benchmark.speed_points if settings.speed else 0))
    return [*parts, *(Part(log, "log", log.points) for log in logs_of_task(task))]


def role(cell: Any) -> dict[str, Any]:
    """What nbgrader knows of a cell."""
    return dict(cell.metadata.get("nbgrader", {}))


def set_points(notebook: Any, task: str, settings: Settings) -> None:
    """The exercises and the settings decide the points of their cells, whatever the notebook says."""
    cells = {role(cell)["grade_id"]: cell for cell in notebook.cells if role(cell).get("grade")}
    for part in parts_of(task, settings):
        if part.cell not in cells:
            raise CourseError("class_cell_missing", task=task, cell=part.cell)
        cells[part.cell].metadata.nbgrader["points"] = part.max_points


@dataclass(frozen=True)
class Task:
    name: str
    parts: list[Part]
    notebook: Any
    """The released notebook, which holds no answer."""

    @property
    def counted(self) -> list[Part]:
        return [part for part in self.parts if part.max_points]

    @property
    def questions(self) -> dict[str, str]:
        """The cells that students write in, each with the text that it was released with."""
        cells = self.notebook.cells
        return {role(cell)["grade_id"]: cell.source for cell in cells if role(cell).get("solution")}


def read_task(course: Course, name: str, step: str = "release") -> Task:
    path = course.folder(step, name) / f"{name}.ipynb"
    try:
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        nbformat.validate(notebook)
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise CourseError(f"class_no_{step}", path=path, task=name, reason=error) from None
    set_points(notebook, name, course.settings)
    return Task(name, parts_of(name, course.settings), notebook)
