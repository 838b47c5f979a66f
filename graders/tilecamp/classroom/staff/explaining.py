"""`tilecamp explain`: how a hand-in got its marks, and whether the same run gives them again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from msgspec import structs

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.grading import gradebook, totals
from tilecamp.classroom.grading.attempts import graded_folder
from tilecamp.classroom.grading.class_judge import course_pool
from tilecamp.classroom.grading.gradebook import Standing
from tilecamp.classroom.grading.marks import Mark
from tilecamp.classroom.grading.policy_words import policy_lines
from tilecamp.classroom.grading.seed import alias, course_seed
from tilecamp.classroom.grading.totals import Total
from tilecamp.classroom.staff.by_hand import history
from tilecamp.classroom.staff.differences import number
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import Task
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import parse_token
from tilecamp.judge.conditions import conditions_for
from tilecamp.judge.grading import check_exercise
from tilecamp.messages import preferred_language
from tilecamp.records.report import ExerciseResult, Report, SpeedMark
from tilecamp.sandbox.pool import Pool
from tilecamp.show.text import compiled_notes, findings_text, points_text
from tilecamp.show.times import in_zone


@dataclass(frozen=True)
class Explanation:
    report: Report
    reproduced: bool | None
    """Whether every case got the same verdict again. None if it was not run."""
    text: str

    def __str__(self) -> str:
        return self.text


def explain(staff_course: StaffCourse, student: str, name: str, rerun: bool) -> Explanation:
    task, course = staff_course.task(name), staff_course.course
    with staff_course.gradebook() as book:
        records = staff_course.records(book, task)
        total = totals.total(records, student)
        if total.doubt == "damaged":
            raise CourseError("total_damaged", student=student, task=name)
        mark = staff_course.graded(records, student)
        now = gradebook.standing_or_blank(book, task, student)
    try:
        current = graded_folder(course, mark)
    except OSError:
        current = None
    about = {
        "digest": mark.hand_in[:12],
        "time": mark.paper.timestamp or "-",
        "alias": alias(course_seed(course.private), student),
    }
    parts = [told("explain_heading", student=student, task=name, **about)]
    if group := mark.group:
        parts.append(
            told("groups_work", name=group.name, members=", ".join(group.members), author=group.author)
        )
    parts += [told("explain_replaced")] * (not current or total.doubt == "replaced")
    parts += [findings_text(mark.paper.notes, name, preferred_language()), *_cells(task, mark, now, total)]
    parts.append("\n".join(filter(None, _closing(total))))
    parts += history(staff_course, name, student)
    reproduced = None
    if rerun:
        work = read_hand_in(current) if current else HandIn(mark.paper.sources)
        with course_pool(course, staff_course.command.config) as pool:
            outcomes = [_again(course, pool, mark, result, work) for result in mark.report.exercises]
        reproduced = all(same for same, _ in outcomes)
        parts.append("\n".join(line for _, line in outcomes))
    return Explanation(mark.report, reproduced, "\n\n".join(filter(None, parts)))


def _closing(total: Total) -> Iterator[str]:
    yield in_zone(totals.dates(total, preferred_language()))
    yield from map(in_zone, policy_lines(total, preferred_language()))
    if total.late_penalty and not total.doubt:
        yield told("explain_late", points=number(None if total.not_graded else total.late_penalty))
    yield told("explain_total", points=points_text(total.points, total.max_points))
    if total.state == "unmarked":
        yield told("explain_so_far", points=points_text(total.points_so_far, total.max_points))
    if total.overridden:
        yield told("groups_overridden", cells=", ".join(total.overridden))
    if total.flagged:
        yield told("explain_flagged", cells=", ".join(total.flagged))
    yield from totals.warnings(total)


def _cells(task: Task, mark: Mark, now: Standing, total: Total) -> Iterator[str]:
    parts = {part.cell: part for part in task.parts}
    for cell, most in task.counted_points.items():
        score, part, points = now.scores[cell], parts.get(cell), total.cells[cell]
        if total.doubt == "replaced" and score.marked and cell not in now.not_graded(task, mark):
            # An appeal is about the work that was graded, though its points no longer make a total.
            points = score.points
        lines = []
        if score.manual is not None:
            auto = part.points(mark.report) if part else score.auto
            lines.append(told("explain_manual", manual=number(score.manual), auto=number(auto)))
        if comment := now.comments.get(cell):
            lines.append(told("explain_comment", text=comment))
        if others := mark.same_log.get(cell):
            lines.append(told("explain_same_log", others=", ".join(others)))
        if published := mark.like_published.get(cell):
            lines.append(told("note_like_published_as", published=published))
        result = part and part.result(mark.report)
        if isinstance(result, ExerciseResult):
            lines += _provenance(mark, result)
        if isinstance(result, SpeedMark) and result.ratio:
            lines.append(told("explain_speed", ours=result.microseconds, theirs=result.peer_microseconds))
        block = "\n  ".join([f"{cell}: {points_text(points, most)}", *lines])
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
    yield from compiled_notes([result], preferred_language())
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


def _again(course: Course, pool: Pool, mark: Mark, result: ExerciseResult, work: HandIn) -> tuple[bool, str]:
    """The cases come from the Report's own tokens, so a new seed changes nothing here."""
    device = mark.origin(result.id).device
    exercise = course.plan(mark.task).exercise(result.id) or EXERCISES.get(result.id)
    if exercise is None:
        raise CourseError("explain_no_exercise", id=result.id)
    settings = structs.replace(course.settings, arch=device.arch)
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
