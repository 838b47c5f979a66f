"""What Formgrader's page and the feedback page both show of a hand-in. sections.html draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from msgspec.structs import replace

from tilecamp.classroom.grading.marks import Mark
from tilecamp.classroom.grading.withheld import for_student
from tilecamp.classroom.tasks import Part, Result, Task
from tilecamp.exercises.spec import Exercise
from tilecamp.records.clues import clue
from tilecamp.records.report import Finding, Report, Verdict, finding


@dataclass(frozen=True)
class Section:
    """One graded part of the task."""

    part: Part
    verdict: Verdict
    findings: Sequence[Finding]
    """Those that are shown above the result, which has its own."""
    result: Result | None
    source: str | None
    view: Markup | None = None
    """The run, frozen at its fault."""
    by_hand: bool = False


@dataclass(frozen=True)
class About:
    """What concerns the hand-in as a whole."""

    findings: Sequence[Finding]
    helpers: Mapping[str, str]
    """The Python files that belong to no one exercise."""
    report: Report


def section(part: Part, mark: Mark, for_staff: bool, looked_at: bool = False) -> Section:
    """Only the staff are told what the work matches. A student hears of it until a TA has `looked_at` it."""
    report = mark.report
    if isinstance(exercise := part.subject, Exercise) and not for_staff:
        own = (for_student(each, exercise) for each in report.exercises if each.id == exercise.id)
        report = replace(report, exercises=tuple(own))
    result = part.result(report)
    notes = [] if result else [clue("note_no_result")]
    if others := mark.same_log.get(part.cell):
        if for_staff:
            notes.append(clue("note_same_log_as", others=", ".join(others)))
        elif not looked_at:
            notes.append(clue("note_same_log"))
    if published := mark.like_published.get(part.cell):
        if for_staff:
            notes.append(clue("note_like_published_as", published=published))
        elif not looked_at:
            notes.append(clue("note_like_published"))
    source = mark.paper.sources.get(part.subject.file) if part.kind == "correctness" else None
    return Section(part, result.verdict if result else "not_graded", [*map(finding, notes)], result, source)


def about(task: Task, mark: Mark, settled: bool = False) -> About:
    """`settled` says that every part has a mark, so that a reason why one was not graded no longer holds."""
    found = [*mark.paper.notes, *(each for each in mark.report.findings if each.kind != "course_mismatch")]
    found = [each for each in found if not (settled and each.severity == "not_graded")]
    answers = {part.subject.file for part in task.parts}
    helpers = {name: text for name, text in mark.paper.sources.items() if name not in answers}
    return About(found, helpers, mark.report)
