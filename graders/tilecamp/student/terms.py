"""What a syllabus means for a student: a task's points, its due date, and the rules for late work."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path

from tilecamp.classroom.tasks import parts_of
from tilecamp.exercises.syllabus import Syllabus, TaskPlan
from tilecamp.messages import Language, say
from tilecamp.records.settings import Settings, SettingsError, read_settings
from tilecamp.records.syllabus import SyllabusFile
from tilecamp.show.times import time_text


def due_line(due: datetime | None, language: Language, zone: tzinfo | None = None) -> str:
    """In `zone`, or else in this machine's. Empty if there is no due date."""
    return say("lab_due", language, due=time_text(due, zone)) if due else ""


def policy_lines(rules: SyllabusFile, language: Language) -> list[str]:
    lines, late = [], rules.late
    if late and late.percent_per_day and late.max_percent:
        if late.grace_minutes:
            lines.append(say("lab_late_grace", language, minutes=f"{late.grace_minutes:g}"))
        percent, most = f"{late.percent_per_day:g}", f"{late.max_percent:g}"
        lines.append(say("lab_late_cost", language, percent=percent, most=most))
        if late.slip_days:
            lines.append(say("lab_late_slip_days", language, days=late.slip_days))
    elif late:
        lines.append(say("lab_late_free", language))
    return lines + [say("lab_best_attempt", language)] * (rules.attempt == "best")


def part_points(
    syllabus: Syllabus, plan: TaskPlan, exercises: Sequence[str], folder: Path | None
) -> tuple[dict[str, float], bool]:
    """The points of each part that counts, and whether that is surely all of them.

    An instructor's spec is not run for this. Only the task's notebook tells whether it has a benchmark.
    """
    unloaded = [name for name in exercises if not plan.exercise(name)]
    cells = _cell_points(folder / f"{plan.name}.ipynb") if folder and unloaded else {}
    theirs = [name + suffix for name in unloaded for suffix in ("", "_log", "_speed")]
    points = {cell: cells.get(cell, 0) for cell in theirs} | plan.entry.exercises
    points |= {part.cell: part.max_points for part in parts_of(plan, _settings(syllabus))}
    points["reflection"] = plan.entry.reflection
    ordered = {name: points.get(name, 0) for name in exercises}
    counted = ordered | {cell: worth for cell, worth in points.items() if worth}
    return counted, bool(exercises) and bool(cells or not unloaded)


def log_files(plan: TaskPlan, cells: Iterable[str]) -> dict[str, str | None]:
    """The logs among a task's parts, by subject. A file is None if only an unloaded spec knows it."""
    known = {each.id: each.benchmark.log_name for each in plan.exercises if each.benchmark}
    known |= {each.id: each.file for each in plan.logs}
    subjects = (cell.removesuffix("_log") for cell in cells if cell.endswith("_log"))
    return {name: known.get(name) for name in subjects if f"{name}_log" not in plan.entry.exercises}


def _settings(syllabus: Syllabus) -> Settings:
    """A mistake in them is for `tilecamp check` to report."""
    with suppress(SettingsError):
        return read_settings(syllabus.path)
    return Settings()


def _cell_points(notebook: Path) -> dict[str, float]:
    """Empty if the student has damaged the notebook."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        roles = (cell["metadata"].get("nbgrader", {}) for cell in json.loads(notebook.read_bytes())["cells"])
        return {role["grade_id"]: float(role["points"]) for role in roles if role.get("grade")}
    return {}
