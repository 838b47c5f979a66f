"""Making a Mark count: its file, the files that are derived from it, and its rows of the gradebook.

If new work cannot be graded, the earlier points stay in the gradebook, flagged, and there is no total.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tilecamp.classroom.adapters.nbgrader import LatePlugin
from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempts import TaskAttempt, attempts_of, keep_mark
from tilecamp.classroom.grading.graded_notebook import graded_notebook
from tilecamp.classroom.grading.marks import FILE_NAME, REPORT_NAME, Mark, read_mark, write_files, write_mark
from tilecamp.classroom.grading.submission import TIMESTAMP
from tilecamp.classroom.grading.term import Term, Weighed, best_of
from tilecamp.classroom.tasks import Task
from tilecamp.records.errors import UserError
from tilecamp.records.report import write_report


class TaskRecords:
    """Writes one task's Marks. The caller holds `Course.lock`, and uses it from one thread."""

    def __init__(self, course: Course, book: Any, task: Task, file_mode: int, plugin: LatePlugin) -> None:
        self.course, self.book, self.task, self.file_mode = course, book, task, file_mode
        self.term, self._plugin = Term(course, book, plugin), plugin

    def late_penalty(self, student: str, points: float, seconds_late: float) -> float | None:
        """By the course's `[late]` table, or else by nbgrader's plugin."""
        return self.term.penalty(self.task.name, student, points, seconds_late)

    def weigh(self, student: str, attempts: Sequence[TaskAttempt]) -> list[Weighed]:
        slip_days = self.term.budget(student, self.task.name).left
        return self.term.weigh(self.task, student, attempts, slip_days)

    def better_attempt(self, student: str) -> Mark | None:
        """The Mark of the best attempt that is graded, if another is entered."""
        attempts = attempts_of(self.course, self.task, student)
        weighed = self.weigh(student, attempts) if attempts else []
        # One that waits for the grader stays entered, where a TA can see it and mark it by hand.
        waits = any(each.attempt.entered and each.worth is None for each in weighed)
        best = None if waits else best_of(weighed)
        return best.attempt.mark if best and not best.attempt.entered else None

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
        """The late penalty for the gradebook's present marks and dates."""
        return gradebook.standing_or_blank(self.book, self.task, student).penalty_due(
            student, self.late_penalty
        )

    def settle_penalty(self, student: str) -> bool:
        """Enter the attempt that counts, and store the penalty that is due, for nbgrader's own readers.

        The student's other tasks follow, since the slip days may have moved. Returns whether this task
        changed. Commit a change to marks or dates first. An id that has no hand-in is left alone.
        """
        changed = self._settle(student)
        for name in self.term.late_tasks(student) if self.term.rules.slip_days else ():
            if name != self.task.name:
                self._settle_other(name, student)
        return changed

    def _settle_other(self, name: str, student: str) -> None:
        """It waits for no lock: the holder of that one may be waiting for this task's."""

        def refuse(_: str) -> None:
            raise CourseError("late_task_busy")

        log, about = logging.getLogger("tilecamp"), {"student": student, "task": name}
        try:
            other = TaskRecords(self.course, self.book, self.term.task(name), self.file_mode, self._plugin)
            old = gradebook.standing_or_blank(self.book, other.task, student)
            right = old.late_penalty == other.penalty_due(student) and not other.better_attempt(student)
            if right or not old.has_marks:
                return
            with self.course.lock(name, refuse):
                other._settle(student)
        except (UserError, OSError) as error:
            log.warning(told("late_other_task_left", reason=error, **about))
            return
        new = gradebook.standing(self.book, name, student)
        before, after = (f"{each.points - each.late_penalty:g}" for each in (old, new))
        log.warning(told("late_other_task", old=before, new=after, **about))

    def _settle(self, student: str) -> bool:
        if better := self.better_attempt(student):
            if earlier := read_mark(self.folder(student)):
                keep_mark(self.course, earlier, self.file_mode)
            self.commit(replace(better, review=other_work(self.task, earlier, better)))
        now = gradebook.standing_or_blank(self.book, self.task, student)
        due = now.penalty_due(student, self.late_penalty)
        if due != now.late_penalty:
            gradebook.store_penalty(self.book, self.task.name, student, due)
        return bool(better) or due != now.late_penalty

    def remove(self, student: str) -> None:
        """The Mark, and the files that are derived from it."""
        folder = self.folder(student)
        for name in (FILE_NAME, REPORT_NAME, TIMESTAMP, f"{self.task.name}.ipynb"):
            (folder / name).unlink(missing_ok=True)
        # nbgrader takes the folder itself to mean that the hand-in is graded.
        with suppress(OSError):
            folder.rmdir()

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
        # If there are manual marks, nothing says which work they were given for.
        return tuple(sorted({*task.questions, *(part.cell for part in task.counted)}))
    cells = {cell for cell, text in mark.paper.answers.items() if text != earlier.paper.answers.get(cell)}
    if earlier.hand_in != mark.hand_in:
        cells |= {part.cell for part in task.counted}
    return tuple(sorted({*cells, *earlier.review}))
