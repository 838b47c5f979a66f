"""What is still missing from a task's folder, by the grader's own marking."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from nbgrader.preprocessors import ClearSolutions

from tilecamp.capture.hand_in import read_hand_in
from tilecamp.classroom.scaffold import REFLECTION
from tilecamp.classroom.submission import written_answers
from tilecamp.classroom.tasks import Part, parts_of
from tilecamp.clues import Clue, clue
from tilecamp.exercises import EXERCISES, of_task
from tilecamp.exercises.local import SUFFIX
from tilecamp.messages import Language, preferred_language, say
from tilecamp.report import Finding, Report, Verdict, finding
from tilecamp.show.html import badge, escape, paragraphs, sentence
from tilecamp.show.text import aligned
from tilecamp.student.checking import exercises_in, existing_folder, judged, student_conditions
from tilecamp.student.logs import file_and_command, with_next_step
from tilecamp.student.notebook import present, without_traceback
from tilecamp.student.progress import answer_files, remember_ready, snapshot
from tilecamp.tools.common import UsageError


@dataclass(frozen=True)
class Item:
    name: str
    """The graded cell's, such as `tl_add`, `tl_add_log` or `reflection`."""
    verdict: Verdict
    reason: Finding | None = None


@dataclass(frozen=True)
class Readiness:
    """True if nothing is missing."""

    task: str
    items: tuple[Item, ...]

    @property
    def missing(self) -> list[str]:
        return [item.name for item in self.items if item.verdict != "pass"]

    @property
    def exit_status(self) -> int:
        return 2 if any(item.verdict == "not_graded" for item in self.items) else int(not self)

    def __bool__(self) -> bool:
        return not self.missing


def ready(folder: str | os.PathLike[str] = ".", *, device: str | None = None) -> Readiness:
    """Check a task's answers, logs and reflection as they are saved, and list what is missing."""
    language = preferred_language()
    with without_traceback():
        path = existing_folder(folder)
        return present(
            lambda: _readiness(path, device),
            lambda result: _html(result, language),
            lambda result: _text(result, language),
            bool,
        )


def _task_in(folder: Path) -> str:
    """A renamed folder is known by its notebook, or else by its answers."""
    names = (folder.resolve().name, *sorted(path.stem for path in folder.glob("*.ipynb")))
    if task := next(filter(of_task, names), None):
        return task
    tasks = list(dict.fromkeys(exercise.task for exercise in exercises_in(folder)))
    if len(tasks) > 1:
        raise UsageError("ready_which_task", folder=folder, tasks=", ".join(tasks))
    return tasks[0]


def _readiness(folder: Path, device: str | None) -> Readiness:
    for spec in folder.glob(f"*{SUFFIX}"):
        if spec.name.removesuffix(SUFFIX) not in EXERCISES:
            raise UsageError("spec_not_loaded", path=spec, folder=folder)
    task, conditions = _task_in(folder), student_conditions(folder, device)
    parts = [part for part in parts_of(task, conditions.settings) if part.kind != "speed"]
    hand_in = read_hand_in(folder)
    answers = {name for exercise in of_task(task) for name in answer_files(exercise, hand_in)}
    before = snapshot(
        folder, answers | {file_and_command(part.subject.id)[0] for part in parts if part.kind == "log"}
    )
    report = judged(folder, of_task(task), conditions, with_logs=True)
    result = Readiness(task, (*(_item(part, report) for part in parts), _reflection(folder, task)))
    remember_ready(folder, before if result else None)
    return result


def _item(part: Part, report: Report) -> Item:
    result = part.result(report)
    assert result
    reason = next((each for each in result.findings if each.severity in ("error", "not_graded")), None)
    if reason is None:
        return Item(part.cell, result.verdict)
    if part.kind == "log":
        reason = with_next_step(reason, part.subject.id)
    else:
        reason = replace(reason, hint="", zh=replace(reason.zh, hint=""))
    return Item(part.cell, "not_implemented" if reason.kind == "log_missing" else result.verdict, reason)


def _reflection(folder: Path, task: str) -> Item:
    notes: list[Clue] = []
    text = written_answers(folder, task, {REFLECTION: ClearSolutions().text_stub}, notes)[REFLECTION]
    if text:
        return Item(REFLECTION, "pass")
    if notes:
        return Item(REFLECTION, "fail", finding(notes[0]))
    empty = clue("ready_no_reflection", name=f"{task}.ipynb")
    return Item(REFLECTION, "not_implemented", finding(empty))


def _advice(item: Item, language: Language) -> str:
    words = item.reason and item.reason.wording(language)
    return f"{words.message} {words.hint}".strip() if words else ""


def _summary(result: Readiness) -> str:
    return "ready_yes" if result else "ready_not_yet"


def _text(result: Readiness, language: Language) -> str:
    rows = [
        (say(f"verdict_{item.verdict}", language), item.name, _advice(item, language))
        for item in result.items
    ]
    closing = say(_summary(result), language, task=result.task, count=len(result.missing))
    return f"{aligned(rows, left=3)}\n\n{closing}"


def _html(result: Readiness, language: Language) -> str:
    rows = "".join(
        f"<div>{badge(item.verdict, [language])}</div><div><code>{escape(item.name)}</code></div>"
        f"<div>{paragraphs([(language, _advice(item, language))])}</div>"
        for item in result.items
    )
    heading = sentence(_summary(result), [language], "lead", task=result.task, count=len(result.missing))
    return f'{heading}<div class="checklist">{rows}</div>'
