"""What a student is told of a hand-in while anyone can still submit.

The answer's Python sees the secret cases, and can put them into any text, line number or kind of fault. So
only verdicts and points leave that run. Findings come from a second one, on the public cases, in workers
that never saw a secret.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from msgspec.structs import replace

from tilecamp.classroom.course import CourseError
from tilecamp.classroom.feedback.writing import current_page
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempts import best_counts, kept_marks
from tilecamp.classroom.grading.marks import Mark
from tilecamp.classroom.grading.policy_words import policy_lines
from tilecamp.classroom.grading.submission import hand_in_digest
from tilecamp.classroom.grading.totals import Total, dates, readable_mark, total
from tilecamp.classroom.tasks import Part, Task
from tilecamp.exercises.cases import cases_for
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.judge.grading import report_on
from tilecamp.judge.sharing import Grader
from tilecamp.messages import LANGUAGE_NAMES, Language, say
from tilecamp.records.report import Finding
from tilecamp.server.context import ServerContext
from tilecamp.server.ledger import LedgerEntry
from tilecamp.server.protocol import Feedback, PartScore, Receipt
from tilecamp.server.refusals import RequestRefused
from tilecamp.server.submitting import attempts_left, own_entries, require_task
from tilecamp.server.tokens import Identity

KIND = "findings"


async def feedback(context: ServerContext, user: Identity, task: str, receipt_id: str = "") -> Feedback:
    """On the newest hand-in of the user's group, or on the one that has this receipt."""
    require_task(context, task)
    entries = [each for each in own_entries(context, task, user.name) if receipt_id in ("", each.receipt.id)]
    if not entries:
        raise RequestRefused(404, "serve_no_hand_in", task=task)
    return await context.read(partial(_feedback, context, user.name, entries[-1]))


async def whole_page(context: ServerContext, user: Identity, task: str) -> bytes:
    """The page of `nbgrader generate_feedback`, which shows the secret cases."""
    require_task(context, task)

    def read(book: Any) -> bytes:
        if not secrets_are_spent(context, book, task):
            raise RequestRefused(403, "serve_page_held", task=task)
        try:
            return current_page(context.staff.records(book, context.staff.task(task)), user.name)
        except CourseError:
            raise RequestRefused(404, "serve_no_hand_in", task=task) from None

    return await context.read(read)


def secrets_are_spent(context: ServerContext, book: Any, task: str) -> bool:
    """Whether nobody can hand in any of the task's exercises again. Every task draws them the same cases."""
    entries, now = context.course.syllabus.entries, datetime.now(UTC).replace(tzinfo=None)
    sharing = [name for name, each in entries.items() if each.exercises.keys() & entries[task].exercises]
    return all(
        name in context.staff.rules.closed and (gradebook.last_extension(book, name) or now) <= now
        for name in sharing
    )


def _feedback(context: ServerContext, student: str, entry: LedgerEntry, book: Any) -> Feedback:
    receipt = entry.receipt
    if entry.state == "waiting":
        return replace(_bare(context, student, entry), job=receipt.id)
    if (mark := context.ledger.mark(receipt)) is None:
        return _with_lines(_bare(context, student, entry))
    task = context.staff.task(receipt.task)
    records = context.staff.records(book, task)
    standing, counting = total(records, student), readable_mark(records, student)
    digest = mark.hand_in
    # A build that adds or drops a part changes which files the digest covers.
    with suppress(OSError):
        digest = hand_in_digest(context.course, task.name, student, context.ledger.folder(receipt))
    counts = counting is not None and counting.is_for(digest, mark.paper) and not standing.doubt
    if counting and counts:
        # The staff may have graded it again since, or marked by hand what the grader could not.
        mark = counting
        if entry.state == "not_graded" and not standing.not_graded:
            context.marker.graded(receipt)
            entry = context.ledger.entry(receipt)
    else:
        # Where the best attempt counts, a regrade judges the others again too.
        kept = kept_marks(context.course, task.name, student) if best_counts(context.course) else ()
        mark = next((each for each in kept if each.is_for(digest, mark.paper)), mark)
    told = _bare(context, student, entry)
    if told.level == "nothing":
        return _with_lines(told)
    told = replace(told, notes=mark.paper.notes)
    # A hand-in that uses no attempt shows no points, or a fault could be provoked to get a free try.
    if told.state == "graded":
        # An attempt that was replaced has no result for a part that was added since.
        parts = (part for part in task.counted if counts or part.result(mark.report))
        told = replace(
            told,
            parts=tuple(_score(part, mark, standing if counts else None) for part in parts),
            total=standing.points_so_far,
            max_total=standing.max_points,
            notes=(*told.notes, *_log_faults(task, mark)),
        )
    if told.level == "findings":
        told = _with_findings(context, told, task, mark)
    return _with_lines(told, standing, counts)


def _bare(context: ServerContext, student: str, entry: LedgerEntry) -> Feedback:
    """With nothing from the Mark."""
    task = entry.receipt.task
    due, closed = context.staff.dates(task, student)
    past = closed or (due and due < datetime.now(UTC))
    return Feedback(
        receipt=entry.receipt.against(due),
        state=entry.state,
        level="findings" if past else context.staff.rules.before_due,
        attempts_left=attempts_left(context, task, own_entries(context, task, student)),
    )


def _score(part: Part, mark: Mark, standing: Total | None) -> PartScore:
    """`standing` is given if this is the attempt that counts, and then a TA's marks apply."""
    result, points = part.result(mark.report), part.points(mark.report)
    verdict = result.verdict if result else "not_graded"
    if standing and part.cell in standing.by_hand:
        points = standing.cells[part.cell]
        verdict = "pass" if (points or 0) >= part.max_points else "fail"
    # An attempt that was replaced is not judged again, and keeps the points that the task had then.
    most = result.max_points if result and points is not None and not standing else part.max_points
    return PartScore(cell=part.cell, verdict=verdict, points=points, max_points=most)


def _log_faults(task: Task, mark: Mark) -> tuple[Finding, ...]:
    """Their text comes from the log and from our own rows, and none of it from the answer's Python."""
    logs = filter(None, (part.result(mark.report) for part in task.counted if part.kind == "log"))
    return tuple(each for log in logs for each in log.findings if each.severity == "error")


def _with_findings(context: ServerContext, told: Feedback, task: Task, mark: Mark) -> Feedback:
    passed = {each.id for each in mark.report.exercises if each.verdict == "pass" and told.state == "graded"}
    receipt, wanted = told.receipt, [each for each in task.plan.exercises if each.id not in passed]
    if not wanted:
        return told
    check = context.ledger.check(receipt)
    found = {each.id: each for each in check.exercises} if check else {}
    job_id = f"{receipt.id}-{KIND}"
    # The queue remembers a job for some minutes. After that, a check that failed us is made again.
    job = context.queue.find(job_id)
    tried = job is not None and job.outcome.done()
    whole = all(each.verdict != "not_graded" for each in found.values())
    if check and all(each.id in found for each in wanted) and (whole or tried):
        return replace(told, report=replace(check, exercises=tuple(found[each.id] for each in wanted)))
    if job and tried and job.outcome.exception():
        return told
    context.queue.ensure(job_id, receipt.student, KIND, partial(_check_in_public, context, receipt, wanted))
    return replace(told, job=job_id)


def _check_in_public(context: ServerContext, receipt: Receipt, exercises: Sequence[Exercise]) -> None:
    conditions = context.public_conditions
    grader = Grader(context.class_judge.stages, conditions, context.class_judge.cache)

    def public_cases(exercise: Exercise) -> list[Case]:
        cases = cases_for(exercise, conditions.seed)
        return cases[: len(exercise.listed)] if exercise.private else cases

    check = report_on(
        context.ledger.folder(receipt),
        exercises,
        conditions,
        lambda exercise, hand_in: grader.grade_rows(exercise, hand_in, public_cases(exercise)),
        for_marks=False,
    )
    context.ledger.keep_check(receipt, check)


def _with_lines(told: Feedback, standing: Total | None = None, counts: bool = False) -> Feedback:
    return replace(told, lines={each: tuple(_lines(told, standing, counts, each)) for each in LANGUAGE_NAMES})


def _lines(told: Feedback, standing: Total | None, counts: bool, language: Language) -> Iterator[str]:
    if told.state == "not_graded":
        yield say("serve_not_graded", language)
    elif told.level == "nothing":
        yield say("serve_marks_held", language)
    elif standing:
        if told.total is not None and not (counts or standing.attempts):
            yield say("serve_other_counts", language)
        if standing.by_hand and told.total is not None:
            marks = ", ".join(f"{cell} {standing.cells[cell]:g}" for cell in standing.by_hand)
            yield say("serve_marked_by_hand", language, marks=marks)
        yield from filter(None, [dates(standing, language), *policy_lines(standing, language)])
        if standing.state == "unmarked":
            yield say("serve_reflection_waits", language)
        if told.level == "points":
            yield say("serve_findings_held", language)
        for result in told.report.exercises if told.report else ():
            if result.verdict == "pass":
                yield say("serve_fails_in_secret", language, exercise=result.id)
