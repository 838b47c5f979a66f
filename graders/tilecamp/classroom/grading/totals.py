"""Where a student stands in a task. Every page, export and command takes its figures from `total`.

Nothing here writes. A total that is not final is None, and never a smaller number.
"""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from tilecamp.classroom.course import CourseError, told, usable_id
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempts import attempts_of
from tilecamp.classroom.grading.entering import TaskRecords
from tilecamp.classroom.grading.gradebook import Standing
from tilecamp.classroom.grading.groups import group_of, overridden
from tilecamp.classroom.grading.late_rules import Lateness
from tilecamp.classroom.grading.marks import Mark, read_mark
from tilecamp.classroom.grading.submission import read_submission, read_time, senders
from tilecamp.classroom.grading.term import SlipBudget, Weighed, all_graded, best_of
from tilecamp.classroom.tasks import Task
from tilecamp.messages import Language, say

State = Literal["graded", "missing", "not_graded", "unmarked"]
Doubt = Literal[
    "replaced",
    "unreadable",
    "damaged",
    "unfinished",
    "attempts",
    "outranked",
    "slip_days",
    "reweighed",
    "regrouped",
]
DOUBTS = {
    "replaced": "total_replaced",
    "regrouped": "groups_total_regrouped",
    "unreadable": "total_unreadable",
    "damaged": "total_damaged",
    "unfinished": "total_unfinished",
    "attempts": "total_attempts",
    "outranked": "total_outranked",
    "slip_days": "total_slip_days",
    "reweighed": "total_reweighed",
}


@dataclass(frozen=True)
class AttemptTotal:
    time: datetime | None
    automatic: float | None
    """The grader's points. None while the attempt is not wholly graded."""
    lateness: Lateness
    percent_off: float
    counts: bool


@dataclass(frozen=True)
class Total:
    student: str
    task: str
    state: State
    """`unmarked` waits for a TA to read the reflection, and `not_graded` for the grader."""
    points: float | None
    """After the late penalty. None unless the state is `graded`."""
    max_points: float
    late_penalty: float = 0
    """For the marks, the due date and the extension as they are now."""
    cells: dict[str, float | None] = field(default_factory=dict)
    flagged: tuple[str, ...] = ()
    """Cells whose points count, and which Formgrader asks a person to look at."""
    stale_penalty: bool = False
    """The gradebook stores another penalty than `late_penalty`, until `settle_penalty` is called."""
    raw_points: float | None = None
    """Before the late penalty. If the state is `unmarked`, it lacks the cells that have no mark yet."""
    seconds_late: float = 0
    """Past `due`."""
    extension_seconds: float = 0
    due: datetime | None = None
    """In UTC, with the extension."""
    not_graded: tuple[str, ...] = ()
    """The cells that wait for the grader."""
    doubt: Doubt | None = None
    """Why none of the gradebook's marks can be taken to be for the work that is handed in now."""
    by_hand: tuple[str, ...] = ()
    """Cells whose points are a manual mark."""
    outscored: dict[str, float] = field(default_factory=dict)
    """What the grader now gives, for each cell where that is more than a manual mark given before."""
    group: str = ""
    """Its name. Empty for a student who works alone."""
    overridden: tuple[str, ...] = ()
    """Cells that a TA has marked apart from the group."""
    lateness: Lateness | None = None
    """How the penalty came about, in a course that has a `[late]` table."""
    budget: SlipBudget = field(default_factory=SlipBudget)
    """The slip days, as the tasks that are due earlier leave them."""
    slip_days_left: int = 0
    """After all of the student's tasks, later ones too."""
    attempts: tuple[AttemptTotal, ...] = ()
    """Oldest first, if there are several and the best one counts."""

    @property
    def points_so_far(self) -> float | None:
        """Like `points`, but also while a TA has yet to mark a cell."""
        return None if self.raw_points is None else round(max(0.0, self.raw_points - self.late_penalty), 6)

    @property
    def awaited(self) -> bool:
        """Nothing is handed in, and an extension has not run out."""
        running = self.extension_seconds and self.due and self.due > datetime.now(UTC).replace(tzinfo=None)
        return self.state == "missing" and bool(running)


def total(records: TaskRecords, student: str) -> Total:
    """For any id, with or without a hand-in. It rolls back what the gradebook has not committed."""
    task, worth = records.task, records.task.counted_points
    now = gradebook.standing_or_blank(records.book, task, student)
    found = Total(student, task.name, "missing", None, sum(worth.values()))
    found = replace(found, due=now.due, extension_seconds=now.extension.total_seconds())
    if group := group_of(records.course, task.name, student)[0]:
        found = replace(found, group=group, overridden=overridden(records.course, task.name, student))
    if not (now.has_marks or senders(records.course, task.name, student) or _was_graded(records, student)):
        # The gradebook has rows without marks for an extension that was given in advance.
        return found

    mark = readable_mark(records, student)
    budget = records.term.budget(student, task.name)
    lateness = Lateness(records.term.rules, now.seconds_late, budget.left)
    try:
        attempts = attempts_of(records.course, task, student)
        weighed = records.term.weigh(task, student, attempts, budget.left) if len(attempts) > 1 else []
        doubt = _doubt(records, student, now, mark, weighed)
    except (OSError, CourseError):
        weighed, doubt = [], "unreadable"
    if budget.waits_for and any(each.days for each in (lateness, *(each.lateness for each in weighed))):
        doubt = "slip_days" if doubt in (None, "outranked") else doubt
    if doubt:
        waiting = [part.cell for part in task.counted]
    elif mark:
        waiting = now.not_graded(task, mark)
    else:
        waiting = [part.cell for part in task.counted if not now.scores[part.cell].marked]
    known = {cell: now.scores[cell] for cell in worth if not doubt and cell not in waiting}
    known = {cell: score for cell, score in known.items() if score.marked}
    penalty = now.penalty_due(student, records.late_penalty)
    found = replace(
        found,
        state="not_graded" if waiting else "graded" if len(known) == len(worth) else "unmarked",
        raw_points=None if waiting else now.points,
        late_penalty=penalty,
        stale_penalty=not waiting and penalty != now.late_penalty,
        seconds_late=now.seconds_late,
        cells={cell: known[cell].points if cell in known else None for cell in worth},
        flagged=tuple(cell for cell, score in known.items() if score.needs_a_look),
        not_graded=tuple(waiting),
        doubt=doubt,
        by_hand=tuple(cell for cell in known if now.settled(cell)),
        outscored=now.outscored(task, mark) if mark and not doubt else {},
        lateness=lateness if records.term.has_rules else None,
        budget=budget,
        slip_days_left=slip_days_left(records, student),
        attempts=tuple(_attempt_total(task, each, each.attempt.entered and not doubt) for each in weighed),
    )
    return replace(found, points=found.points_so_far) if found.state == "graded" else found


def _attempt_total(task: Task, weighed: Weighed, counts: bool) -> AttemptTotal:
    mark, automatic = weighed.attempt.mark, None
    if mark and weighed.worth is not None:
        automatic = round(sum(part.points(mark.report) or 0 for part in task.parts), 6)
    return AttemptTotal(weighed.attempt.time, automatic, weighed.lateness, weighed.percent_off, counts)


def slip_days_left(records: TaskRecords, student: str) -> int:
    """After all that the student has handed in, for any task."""
    return records.term.budget(student).left


def students_of(records: TaskRecords) -> list[str]:
    """The gradebook's students, and then any others who have work for the task."""
    course, name = records.course, records.task.name
    with_work = filter(usable_id, {*course.students("submitted", name), *course.students("autograded", name)})
    return list(dict.fromkeys([*(each.id for each in records.book.students), *sorted(with_work)]))


def readable_mark(records: TaskRecords, student: str) -> Mark | None:
    """One student's bad file must not keep the totals of the others from being read."""
    try:
        mark = read_mark(records.folder(student)) if usable_id(student) else None
    except (ValueError, OSError, RecursionError):
        return None
    return mark if mark and (mark.student, mark.task) == (student, records.task.name) else None


def _was_graded(records: TaskRecords, student: str) -> bool:
    return usable_id(student) and os.path.lexists(records.folder(student))


def _doubt(
    records: TaskRecords, student: str, now: Standing, mark: Mark | None, weighed: Sequence[Weighed]
) -> Doubt | None:
    """Raises OSError if the hand-in cannot be read."""
    handed_in = bool(senders(records.course, records.task.name, student))
    if mark is None:
        # Where both folders have been cleared away, the gradebook is all the record that there is.
        was_graded = handed_in and any(score.auto is not None for score in now.scores.values())
        return "damaged" if was_graded or _was_graded(records, student) else None
    members = group_of(records.course, records.task.name, student)[1]
    if mark.members != members and (handed_in or mark.author not in members):
        return "regrouped"
    if weighed:
        if any(each.worth is None and not each.attempt.entered for each in weighed):
            return "attempts"
        best = best_of(weighed)
        if best and all_graded(weighed) and not best.attempt.entered:
            return "outranked"
    elif handed_in:
        work = read_submission(records.course, records.task, student)
        graded = (mark.hand_in, read_time(mark.paper.timestamp), mark.paper.answers)
        if (work.digest, read_time(work.paper.timestamp), work.paper.answers) != graded:
            return "replaced"
    own_points = records.course.syllabus.is_own or any(each.source for each in records.task.plan.exercises)
    if own_points and _has_other_points(records.task, mark):
        return "reweighed"
    return None if mark.entered and gradebook.agrees(now, records.task, mark) else "unfinished"


def _has_other_points(task: Task, mark: Mark) -> bool:
    results = ((part, part.result(mark.report)) for part in task.counted)
    return any(
        each and each.points is not None and each.max_points != part.max_points for part, each in results
    )


def dates(found: Total, language: Language) -> str:
    """The due date, any extension and any lateness in words. Empty if the task has no due date."""
    if found.due is None:
        return ""
    days = f"{round(timedelta(seconds=found.extension_seconds) / timedelta(days=1), 4):g}"
    words = [
        say(
            "total_due_extended" if found.extension_seconds else "total_due",
            language,
            due=found.due,
            days=days,
        )
    ]
    if found.seconds_late and not found.doubt:
        hours, minutes = divmod(math.ceil(found.seconds_late / 60), 60)
        words.append(say("total_late_by", language, hours=hours, minutes=minutes))
    return " ".join(words)


def warnings(found: Total) -> list[str]:
    """For the staff, a line for each thing about this total that they should act on."""
    about = {"student": found.student, "task": found.task, "earlier": ", ".join(found.budget.waits_for)}
    lines = [told(DOUBTS[found.doubt], **about)] if found.doubt else []
    return lines + outscored_lines(found.student, found.task, found.outscored, found.cells)


def outscored_lines(
    student: str, task: str, outscored: Mapping[str, float], counting: Mapping[str, float | None]
) -> list[str]:
    """`outscored` has the grader's points by cell, and `counting` the manual marks."""
    about = {"student": student, "task": task}
    return [
        told("total_outscored", cell=cell, auto=f"{auto:g}", manual=f"{counting[cell]:g}", **about)
        for cell, auto in outscored.items()
    ]
