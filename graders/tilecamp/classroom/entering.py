"""Making a Mark count: its file, the files that are derived from it, and its rows of the gradebook."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tilecamp.classroom import gradebook
from tilecamp.classroom.course import Course
from tilecamp.classroom.graded_notebook import graded_notebook
from tilecamp.classroom.marks import REPORT_NAME, Mark, write_files, write_mark
from tilecamp.classroom.submission import TIMESTAMP
from tilecamp.classroom.tasks import Task
from tilecamp.report import write_report


@dataclass(frozen=True)
class Clerk:
    """Writes one task's Marks. The caller holds `Course.lock`, and uses it from one thread."""

    course: Course
    book: Any
    task: Task
    file_mode: int
    late_penalty: gradebook.LatePenalty

    def folder(self, student: str) -> Path:
        return self.course.folder("autograded", self.task.name, student)

    def commit(self, mark: Mark) -> None:
        """For a student whom `gradebook.admit` has seen. If it is cut short, the Mark is not `entered`."""
        folder = self.folder(mark.student)
        write_mark(folder, replace(mark, entered=False), self.file_mode)
        self.render(mark)
        gradebook.enter(self.book, self.task, mark, self.late_penalty)
        write_mark(folder, replace(mark, entered=True, review=()), self.file_mode)

    def penalty_due(self, student: str) -> float:
        """The gradebook's late penalty falls behind this when a mark or a due date is set in Formgrader."""
        sheet = self.book.find_submission_notebook(self.task.name, self.task.name, student)
        if (late := sheet.assignment.total_seconds_late) <= 0:
            return 0.0
        penalty = self.late_penalty(student, sheet.score, late)
        return float(sheet.late_submission_penalty or 0) if penalty is None else penalty

    def render(self, mark: Mark) -> None:
        """Write the derived files that are missing or differ."""
        folder = self.folder(mark.student)
        files = {
            REPORT_NAME: write_report(mark.report),
            f"{self.task.name}.ipynb": graded_notebook(self.task, mark, self.course.languages),
        }
        if mark.paper.timestamp:
            files[TIMESTAMP] = mark.paper.timestamp.encode()
        else:
            (folder / TIMESTAMP).unlink(missing_ok=True)
        write_files(folder, files, self.file_mode)


def other_work(task: Task, earlier: Mark | None, mark: Mark) -> tuple[str, ...]:
    """For `Mark.review`: the cells whose work differs from what a TA may have marked."""
    if earlier is None:
        return ()
    cells = {cell for cell, text in mark.paper.answers.items() if text != earlier.paper.answers.get(cell)}
    if earlier.hand_in != mark.hand_in:
        cells |= {part.cell for part in task.counted}
    return tuple(sorted({*cells, *earlier.review}))
