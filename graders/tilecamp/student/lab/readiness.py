"""What is still missing from a task's folder, by the grader's own marking."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from tilecamp.classroom.tasks import REFLECTION, Part, parts_of
from tilecamp.exercises.local import unloaded_specs
from tilecamp.exercises.syllabus import Syllabus, TaskPlan, plan_in
from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.clues import clue, printable
from tilecamp.records.errors import UsageError
from tilecamp.records.report import Finding, Report, Verdict, finding
from tilecamp.records.settings import find_settings
from tilecamp.server.login import is_logged_in
from tilecamp.show.text import aligned
from tilecamp.student.checking import exercises_in, existing_folder, with_logs_marked
from tilecamp.student.logs import with_next_step
from tilecamp.student.notebook import present, without_traceback
from tilecamp.student.reflection import read_reflection, reflection_place
from tilecamp.student.runners.interface import Checking
from tilecamp.student.terms import due_line

SHOWN_CHARACTERS = 40
"""Of the reflection, so that a student knows which text was read."""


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
    due: datetime | None = None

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
            "student/ready.html",
            lambda result: _text(result, language),
            bool,
            advice=_advice,
            summary=_summary,
            due_line=due_line,
        )


def _plan_in(folder: Path) -> TaskPlan:
    """A folder that has neither a task's name nor its notebook is known by its answers."""
    if plan := plan_in(folder):
        return plan
    tasks = list(dict.fromkeys(exercise.task for exercise in exercises_in(folder)))
    if len(tasks) > 1:
        raise UsageError("ready_which_task", folder=folder, tasks=", ".join(tasks))
    return Syllabus().plan(tasks[0])


def _readiness(folder: Path, device: str | None) -> Readiness:
    if specs := unloaded_specs(folder):
        raise UsageError("spec_not_loaded", path=specs[0], folder=folder)
    plan = _plan_in(folder)
    parts = [part for part in parts_of(plan, find_settings(folder)) if part.kind != "speed"]
    report = with_logs_marked(device, Checking(folder, plan.exercises, logs=plan.logs))
    written = [_reflection(folder, plan.name)] if plan.entry.reflection else []
    return Readiness(plan.name, (*(_item(part, report) for part in parts), *written), plan.due)


def _item(part: Part, report: Report) -> Item:
    result = part.result(report)
    assert result
    reason = next((each for each in result.findings if each.severity in ("error", "not_graded")), None)
    if reason is None:
        caveat = next((each for each in result.findings if each.kind == "stored_more_cases"), None)
        return Item(part.cell, result.verdict, caveat)
    if part.kind == "log":
        reason = with_next_step(reason, part.subject)
    else:
        reason = replace(reason, hint="", zh=replace(reason.zh, hint=""))
    return Item(part.cell, "not_implemented" if reason.kind == "log_missing" else result.verdict, reason)


def _reflection(folder: Path, task: str) -> Item:
    """Its reason says which cell is read, whether or not that holds an answer."""
    name, found = f"{task}.ipynb", read_reflection(folder, task)
    place = reflection_place(folder / name)
    if found.text:
        elsewhere = next((each for each in found.notes if each.key == "note_other_notebook"), None)
        start = printable(" ".join(found.text.split()), SHOWN_CHARACTERS)
        read = clue("ready_reflection_read", number=place.number, start=start) if place else None
        note = elsewhere or read
        return Item(REFLECTION, "pass", finding(note) if note else None)
    if found.notes:
        first, lost = found.notes[0], clue("ready_reflection_lost", name=name)
        return Item(REFLECTION, "fail", finding(lost if first.key == "note_cell_lost" else first))
    if place is None:
        return Item(REFLECTION, "not_implemented", finding(clue("ready_no_reflection", name=name)))
    heading = place.heading or task
    empty = clue("ready_reflection_cell", name=name, number=place.number, count=place.count, heading=heading)
    return Item(REFLECTION, "not_implemented", finding(empty))


def _advice(item: Item, language: Language) -> str:
    words = item.reason and item.reason.wording(language)
    return f"{words.message} {words.hint}".strip() if words else ""


def _summary(result: Readiness) -> str:
    if not result:
        return "ready_not_yet"
    return "client_ready" if is_logged_in() else "ready_yes"


def _text(result: Readiness, language: Language) -> str:
    rows = [
        (say(f"verdict_{item.verdict}", language), item.name, _advice(item, language))
        for item in result.items
    ]
    closing = say(_summary(result), language, task=result.task, count=len(result.missing))
    return f"{aligned(rows, left=3)}\n\n{closing}\n{due_line(result.due, language)}".rstrip()
