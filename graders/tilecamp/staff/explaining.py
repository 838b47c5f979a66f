"""`tilecamp explain`: how a hand-in got its marks, and whether the same run gives them again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from msgspec import structs

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.classroom import gradebook
from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.gradebook import Standing
from tilecamp.classroom.marks import Mark
from tilecamp.classroom.panel import course_pool
from tilecamp.classroom.seed import alias, course_seed
from tilecamp.classroom.submission import hand_in_digest
from tilecamp.classroom.tasks import Task
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import parse_token
from tilecamp.judge.conditions import conditions_for
from tilecamp.judge.grading import check_exercise
from tilecamp.messages import preferred_language
from tilecamp.report import ExerciseResult, Report, SpeedMark
from tilecamp.show.text import findings_text, points_text
from tilecamp.staff.by_hand import history
from tilecamp.staff.differences import number
from tilecamp.staff.office import Office
from tilecamp.staff.totals import cell_points, totals
from tilecamp.workers.pool import Pool


@dataclass(frozen=True)
class Explanation:
    report: Report
    reproduced: bool | None
    """Whether every case got the same verdict again. None if it was not run."""
    text: str

    def __str__(self) -> str:
        return self.text


def explain(office: Office, student: str, name: str, rerun: bool) -> Explanation:
    task, course = office.task(name), office.course
    with office.gradebook() as book:
        mark = office.graded(office.clerk(book, task), student)
        now = gradebook.standing(book, name, student)
        (total,) = totals(office, book, [name], [student])
        hand_in = book.find_submission(name, student)
        due, extension = hand_in.duedate, hand_in.extension or timedelta()
    try:
        current = bool(mark.hand_in) and hand_in_digest(course, name, student) == mark.hand_in
    except OSError:
        current = False
    about = {
        "digest": mark.hand_in[:12],
        "time": mark.paper.timestamp or "-",
        "alias": alias(course_seed(course.private), student),
    }
    parts = [told("explain_heading", student=student, task=name, **about)]
    parts += [told("explain_replaced")] * (not current)
    parts += [findings_text(mark.paper.notes, name, preferred_language()), *_cells(task, mark, now)]
    closing = [told("explain_due", due=due, days=number(extension / timedelta(days=1)))] * bool(due)
    closing += [told("explain_late", points=number(now.late_penalty))] * bool(now.late_penalty)
    closing += [told("export_stale_penalty", task=name, students=student)] * total.stale_penalty
    closing.append(told("explain_total", points=points_text(total.points, total.max_points)))
    parts.append("\n".join(closing))
    parts += history(office, name, student)
    reproduced = None
    if rerun:
        work = (
            read_hand_in(course.folder("submitted", name, student)) if current else HandIn(mark.paper.sources)
        )
        with course_pool(course, office.command.config) as pool:
            outcomes = [_again(office, pool, mark, result, work) for result in mark.report.exercises]
        reproduced = all(same for same, _ in outcomes)
        parts.append("\n".join(line for _, line in outcomes))
    return Explanation(mark.report, reproduced, "\n\n".join(filter(None, parts)))


def _cells(task: Task, mark: Mark, now: Standing) -> Iterator[str]:
    missing, parts = now.not_graded(task, mark), {part.cell: part for part in task.parts}
    for cell, most in cell_points(task).items():
        score, part = now.scores[cell], parts.get(cell)
        unknown = cell in missing or (score.auto is None and score.manual is None)
        lines = []
        if score.manual is not None:
            lines.append(told("explain_manual", auto=number(score.auto)))
        if comment := now.comments.get(cell):
            lines.append(told("explain_comment", text=comment))
        if others := mark.same_log.get(cell):
            lines.append(told("explain_same_log", others=", ".join(others)))
        result = part and part.result(mark.report)
        if isinstance(result, ExerciseResult):
            lines += _provenance(mark, result)
        if isinstance(result, SpeedMark) and result.ratio:
            lines.append(told("explain_speed", ours=result.microseconds, theirs=result.peer_microseconds))
        block = "\n  ".join([f"{cell}: {points_text(None if unknown else score.points, most)}", *lines])
        found = findings_text(result.findings, cell, preferred_language()) if result else ""
        yield f"{block}\n\n{found}".rstrip()


def _provenance(mark: Mark, result: ExerciseResult) -> Iterator[str]:
    origin = mark.origin(result.id)
    device = f"{origin.device.name} ({origin.device.arch})"
    yield told(
        "explain_origin",
        when=origin.judged,
        device=device,
        seed=origin.seed,
        kernel=result.kernel_hash[:12] or "-",
    )
    yield ", ".join(f"{library} {version}" for library, version in origin.versions.items())
    for group in result.groups:
        verdicts = [case.verdict for case in result.cases if case.group == group.name]
        points = points_text(group.points, group.max_points)
        yield told(
            "explain_group",
            name=group.name,
            points=points,
            passed=verdicts.count("pass"),
            count=len(verdicts),
        )


def _again(office: Office, pool: Pool, mark: Mark, result: ExerciseResult, work: HandIn) -> tuple[bool, str]:
    """The cases come from the Report's own tokens, so a new seed changes nothing here."""
    device, exercise = mark.origin(result.id).device, EXERCISES.get(result.id)
    if exercise is None:
        raise CourseError("explain_no_exercise", id=result.id)
    settings = structs.replace(office.course.settings, arch=device.arch)
    conditions = conditions_for(settings, "auto" if device.kind == "cuda" else "cpu")
    cases = [replace(parse_token(exercise, case.token), group=case.group) for case in result.cases]
    again = check_exercise(pool, exercise, work, conditions, cases)
    pairs = zip(result.cases, again.cases, strict=True)
    others = [
        f"{old.label}: {old.verdict} → {new.verdict}" for old, new in pairs if old.verdict != new.verdict
    ]
    key = "explain_differs" if others else "explain_same"
    line = told(key, id=result.id, count=len(others or cases), device=conditions.device.name)
    return not others, "\n    ".join([line, *others])
