"""`tilecamp report`: one page about a task's whole class, which needs no network and holds no script."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from tilecamp.classroom.course import CourseError
from tilecamp.classroom.export import save
from tilecamp.classroom.marks import Mark, read_mark
from tilecamp.classroom.seed import alias, course_seed
from tilecamp.classroom.tasks import Task
from tilecamp.exercises import of_task
from tilecamp.files import make_folders
from tilecamp.messages import catalogue
from tilecamp.report import ExerciseResult, Finding, Verdict
from tilecamp.show.html import (
    Languages,
    badge,
    document,
    escape,
    finding_html,
    folded,
    grid,
    label,
    paragraphs,
    sentence,
    verbatim,
)
from tilecamp.staff.office import Office, full_name
from tilecamp.staff.similarity import unusually_alike
from tilecamp.staff.totals import Total, totals

BINS = 10
MOST_FINDINGS = 8
MOST_LEADERS = 20
MOST_PAIRS = 30
VERDICTS: tuple[Verdict, ...] = ("pass", "fail", "not_implemented", "not_graded")
STYLE = """
.spread { display: flex; gap: 4px; align-items: flex-end; margin: 1em 0; }
.spread > div { flex: 1; text-align: center; font-size: 12px; white-space: nowrap; }
.spread .bar { background: #3572b0; border-radius: 3px 3px 0 0; border-bottom: 1px solid #59636e; }
.tilecamp .people td, .tilecamp .people th { text-align: left; white-space: normal; vertical-align: top; }
.tilecamp .people td:first-child { white-space: nowrap; }
.tilecamp .people table { width: 100%; }
.counts { display: flex; flex-wrap: wrap; gap: .8em; margin: 1em 0; }
.counts > div { flex: 1; background: var(--shade); border-radius: 6px; padding: .6em .9em; min-width: 9em; }
.counts b { display: block; font-size: 1.8em; line-height: 1.2; }
.tilecamp h3 code { font-size: 1em; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: .8em; }
h3 { font-size: 1em; margin: 1.3em 0 .2em; }
"""


def _span(start: int, width: int, most: float) -> str:
    end = min(start + width - 1, most)
    return f"{start}–{end:g}" if end > start else str(start)


@dataclass
class _Page:
    task: Task
    marks: Mapping[str, Mark]
    totals: Sequence[Total]
    names: Mapping[str, str]
    languages: Languages

    def say(self, key: str, /, **values: object) -> str:
        return label(f"report_{key}", self.languages, **values)

    def section(self, key: str, body: str) -> str:
        note = sentence(f"report_{key}_note", self.languages, "quiet")
        return f"<h2>{self.say(key)}</h2>{note}" + (body or sentence(f"report_{key}_none", self.languages))

    def who(self, student: str) -> str:
        return f"<code>{escape(student)}</code> {escape(self.names.get(student, ''))}"

    def results(self, exercise: str | None = None) -> Iterator[tuple[str, ExerciseResult]]:
        for student, mark in self.marks.items():
            yield from ((student, each) for each in mark.report.exercises if exercise in (None, each.id))

    def spread(self) -> str:
        graded = [each for each in self.totals if each.state in ("graded", "unmarked")]
        points = [max(sum(filter(None, each.cells.values())) - each.late_penalty, 0) for each in graded]
        if not points:
            return ""
        width = math.ceil((graded[0].max_points + 1) / BINS)
        last = int(graded[0].max_points // width)
        counts = Counter(min(int(each // width), last) for each in points)
        tallest = max(counts.values())
        bars = "".join(
            f'<div>{counts[at] or ""}<div class="bar" style="height:{120 * counts[at] // tallest}px">'
            f"</div>{_span(at * width, width, graded[0].max_points)}</div>"
            for at in range(last + 1)
        )
        figures = {"mean": f"{statistics.mean(points):.1f}", "median": f"{statistics.median(points):g}"}
        summary = sentence("report_figures", self.languages, most=f"{graded[0].max_points:g}", **figures)
        rows = []
        for exercise in of_task(self.task.name):
            verdicts = Counter(result.verdict for _, result in self.results(exercise.id))
            rows.append([f"<code>{escape(exercise.id)}</code>", *(str(verdicts[each]) for each in VERDICTS)])
        heading = [self.say("exercise"), *(badge(each, self.languages) for each in VERDICTS)]
        return f'{summary}<div class="spread">{bars}</div>{grid(heading, rows)}'

    def commonest(self, with_code: bool) -> str:
        seen: dict[tuple[str, str], dict[str, Finding]] = defaultdict(dict)
        for student, result in self.results():
            for found in result.findings:
                if found.severity == "error" and found.kind != "not_implemented":
                    seen[result.id, found.kind].setdefault(student, found)
        parts = []
        for (exercise, kind), cases in sorted(seen.items(), key=lambda pair: -len(pair[1]))[:MOST_FINDINGS]:
            words = label(f"kind_{kind}" if f"kind_{kind}" in catalogue() else "kind_other", self.languages)
            count = self.say("students", count=len(cases))
            parts.append(f"<h3><code>{escape(exercise)}</code>: {words} ({count})</h3>")
            if with_code:
                typical = Counter(each.source for each in cases.values()).most_common(1)[0][0]
                example = next(each for each in cases.values() if each.source == typical)
                parts.append(finding_html(replace(example, again="", detail=""), self.languages))
            else:
                # A finding's other words may quote the student's code.
                first = next(iter(cases.values()))
                parts.append(paragraphs((each, first.wording(each).lesson) for each in self.languages))
        return "".join(parts)

    def stuck(self) -> str:
        rows = []
        for total in self.totals:
            mark = self.marks.get(total.student)
            behind = [each for each in (mark.report.exercises if mark else ()) if each.verdict != "pass"]
            items = [self._trouble(result) for result in behind]
            if total.state == "missing" or (total.state == "not_graded" and not behind):
                items = [self.say(total.state)]
            if items:
                rows.append(
                    (total.state != "missing", -len(behind), self.who(total.student), "<br>".join(items))
                )
        table = grid([self.say("student"), self.say("where")], [row[2:] for row in sorted(rows)])
        return f'<div class="people">{table}</div>' if rows else ""

    def _trouble(self, result: ExerciseResult) -> str:
        first = result.findings[0].wording(self.languages[0]).message if result.findings else ""
        said = "" if result.verdict == "not_implemented" else escape(first.split("\n")[0][:160])
        return f"{badge(result.verdict, self.languages)} <code>{escape(result.id)}</code> {said}"

    def leaders(self, seed: int) -> str:
        parts = []
        for exercise in of_task(self.task.name):
            timed = [
                (speed.ratio, speed.microseconds, student)
                for student, result in self.results(exercise.id)
                if (speed := result.speed) and speed.ratio and speed.points is not None
            ]
            rows = [
                (f"{rank}. {alias(seed, student)}", f"{time:.1f}", f"{ratio:.3f}")
                for rank, (ratio, time, student) in enumerate(sorted(timed, reverse=True)[:MOST_LEADERS], 1)
            ]
            heading = [
                self.say("alias"),
                *(label(key, self.languages) for key in ("column_time", "column_ratio")),
            ]
            parts += [f"<h3><code>{escape(exercise.id)}</code></h3>{grid(heading, rows)}"] * bool(rows)
        return "".join(parts)

    def similar(self, release: Path) -> str:
        parts = []
        for exercise in of_task(self.task.name):
            answers = {name: mark.paper.sources.get(exercise.file, "") for name, mark in self.marks.items()}
            pairs = unusually_alike(answers, (release / exercise.file).read_text(encoding="utf-8"))
            if pairs:
                parts.append(
                    f"<h3><code>{escape(exercise.id)}</code>: {self.say('pairs', count=len(pairs))}</h3>"
                )
            for pair in pairs[:MOST_PAIRS]:
                sides = "".join(
                    f"<div>{self.who(each)}{verbatim(answers[each])}</div>" for each in pair.students
                )
                title = f"{' ↔ '.join(map(self.who, pair.students))} ({pair.share:.0%})"
                parts.append(folded(title, f'<div class="pair">{sides}</div>'))
        return "".join(parts)


def write_class_report(office: Office, name: str, path: Path, public: bool) -> None:
    """A `public` page has no student's id, name or code."""
    task, course = office.task(name), office.course
    if path.suffix.lower() not in (".html", ".htm"):
        raise CourseError("export_wrong_suffix", path=path, suffix=".html")
    graded = (
        read_mark(course.folder("autograded", name, each)) for each in course.students("autograded", name)
    )
    marks = {mark.student: mark for mark in graded if mark}
    if not marks:
        raise CourseError("class_nothing_graded", task=name)
    with office.gradebook() as book:
        names = {each.id: full_name(each) for each in book.students}
        page = _Page(task, marks, totals(office, book, [name]), names, course.languages)
    states = Counter(each.state for each in page.totals)
    counts = (
        f"<div><b>{states[state]}</b>{page.say(state)}</div>"
        for state in ("graded", "unmarked", "not_graded", "missing")
    )
    parts = [
        f"<h1>{escape(name)}: {page.say('title')}</h1>",
        f'<div class="counts">{"".join(counts)}</div>',
        "" if public else sentence("report_private", course.languages, "quiet"),
        page.section("spread", page.spread()),
        page.section("commonest", page.commonest(with_code=not public)),
        "" if public else page.section("stuck", page.stuck()),
        page.section("leaders", page.leaders(course_seed(course.private))),
        "" if public else page.section("similar", page.similar(course.folder("release", name))),
    ]
    make_folders(path.parent)
    save(path, document(name, "".join(parts), course.languages, STYLE).encode())
