"""Formgrader's lists, with the one total in place of nbgrader's sums, which know of no penalty or doubt."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from statistics import fmean
from typing import Any

from nbgrader.api import MissingEntry

from tilecamp.classroom.adapters.formgrader import Row, Visit
from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.due_dates import read_due
from tilecamp.classroom.formgrader.wording import name_of, score, shown
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.totals import Total, total
from tilecamp.records.errors import UserError

AVERAGES = ("average_score", "average_code_score", "average_written_score")


class Lists:
    """Each public method amends one kind of list. Assignments that are not tasks stay as they are.

    `records(task)` raises UserError for a task that cannot be read, whose rows then say why.
    `dropped` has the gradebook's rows of the tasks that have left the syllabus.
    """

    def __init__(
        self,
        visit: Visit,
        tasks: Sequence[str],
        dropped: Sequence[Any],
        records: Callable[[str], TaskRecords],
        handed_in: Callable[[str], set[str]],
    ):
        self._visit, self._tasks, self._dropped = visit, tasks, dropped
        self._records, self._handed_in = cache(records), handed_in

    def hand_ins(self, rows: list[Row], task: str) -> list[Row]:
        """Without the rows that hold only an extension, given before any work came."""
        for row in rows:
            self._enter_total(row, task)
            row["tilecamp"]["name"] = name_of(row["student"], row["last_name"], row["first_name"])
        return [row for row in rows if row["tilecamp"].get("state") != "missing"]

    def tasks_of_student(self, rows: list[Row]) -> list[Row]:
        for row in rows:
            self._enter_total(row, row["name"])
        return rows

    def notebooks(self, rows: list[Row], task: str) -> list[Row]:
        for row in rows:
            self._enter_averages(row, task)
        return rows

    def assignments(self, rows: list[Row]) -> list[Row]:
        for row in rows:
            if self._visit.wants_averages:
                self._enter_averages(row, row["name"])
            else:
                row.update(dict.fromkeys(AVERAGES))
            row["duedate_timezone"] = _zone_to_offer(row, self._visit.timezone)
        return rows

    def students(self, rows: list[Row]) -> list[Row]:
        """nbgrader's sum over all assignments, with each task's share replaced by its total."""
        by_id = {row["id"]: row for row in rows}
        for assignment in self._dropped:
            scores = {each.student_id: each.score for each in assignment.submissions}
            for student, row in by_id.items():
                row["score"] -= scores.get(student, 0)
                row["max_score"] -= assignment.max_score
        open_tasks, late_tasks = defaultdict(list), defaultdict(list)
        for task in self._tasks:
            students = self._handed_in(task) & by_id.keys()
            for student in students:
                try:
                    records = self._records(task)
                except UserError:
                    open_tasks[student].append(task)
                    continue
                found = total(records, student)
                by_id[student]["score"] += (found.points_so_far or 0) - _nbgraders_sum(records, student)
                if found.state in ("unmarked", "not_graded") or found.awaited:
                    open_tasks[student].append(task)
                if found.late_penalty and found.raw_points is not None:
                    late_tasks[student].append(task)
        for student, row in by_id.items():
            lists = {"grading_open_tasks": open_tasks[student], "grading_late_tasks": late_tasks[student]}
            notes = [told(key, tasks=", ".join(tasks)) for key, tasks in lists.items() if tasks]
            row["score"] = round(max(0.0, row["score"]), 6)
            row["tilecamp"] = score(row["score"], row["max_score"], not open_tasks[student], notes)
            row["tilecamp"]["name"] = name_of(student, row["last_name"], row["first_name"])
        return rows

    def _enter_total(self, row: Row, task: str) -> None:
        row["tilecamp"] = {}
        if task not in self._tasks:
            return
        try:
            found = total(self._records(task), row["student"])
        except UserError as error:
            row.update(score=None, tilecamp=score(None, row["max_score"], False, [str(error)]))
            return
        row.update(score=found.points_so_far, max_score=found.max_points, tilecamp=shown(found))
        row["needs_manual_grade"] = _needs_a_person(found)
        if found.doubt and "autograded" in row:
            row["autograded"] = False

    def _enter_averages(self, row: Row, task: str) -> None:
        if task not in self._tasks:
            return
        row.update(dict.fromkeys(AVERAGES))
        try:
            records = self._records(task)
        except UserError as error:
            row["tilecamp"] = score(None, row["max_score"], False, [str(error)])
            return
        row["max_score"] = sum(records.task.counted_points.values())
        everyone = (total(records, student) for student in self._handed_in(task))
        hand_ins = [each for each in everyone if each.state != "missing"]
        final = [each for each in hand_ins if each.state == "graded"]
        if final:
            code = {part.cell for part in records.task.parts}
            row["average_score"] = fmean(each.points or 0 for each in final)
            row["average_code_score"] = fmean(_sum_of(each, code) for each in final)
            row["average_written_score"] = fmean(_sum_of(each, each.cells.keys() - code) for each in final)
        left_out = len(hand_ins) - len(final)
        notes = [told("grading_average", final=len(final), left_out=left_out)] if left_out else []
        row["tilecamp"] = score(row["average_score"], row["max_score"], not left_out, notes)
        row["num_submissions"] = len(hand_ins)
        if "needs_manual_grade" in row:
            row["needs_manual_grade"] = any(map(_needs_a_person, hand_ins))


def _needs_a_person(found: Total) -> bool:
    return found.state in ("unmarked", "not_graded") or bool(found.flagged)


def _sum_of(found: Total, cells: Iterable[str]) -> float:
    return sum(found.cells.get(cell) or 0 for cell in cells)


def _nbgraders_sum(records: TaskRecords, student: str) -> float:
    try:
        return float(records.book.find_submission(records.task.name, student).score)
    except MissingEntry:
        return 0.0


def _zone_to_offer(row: Row, zone: str) -> str:
    """One that keeps the date if the dialog is saved. nbgrader offers today's offset in any season."""
    if not row["duedate"]:
        return zone if "/" in zone else str(row["duedate_timezone"])
    due = datetime.fromisoformat(row["duedate"])
    with suppress(CourseError):
        if "/" in zone and read_due(row["duedate_notimezone"], zone) == due:
            return zone
    minutes = round((datetime.fromisoformat(row["duedate_notimezone"]) - due).total_seconds() / 60)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}{abs(minutes) % 60:02}"
