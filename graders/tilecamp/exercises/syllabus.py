"""A course's tasks, each with its exercises as that course sets them: their order, points and files."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import msgspec

from tilecamp.exercises import BLOCKED, EXERCISES, LOGS
from tilecamp.exercises.built_in import BUILT_IN, built_in_tasks, displaced, later_tasks
from tilecamp.exercises.placement import placed, placement_of
from tilecamp.exercises.spec import Exercise, TaskLog
from tilecamp.exercises.stored import load_stored
from tilecamp.messages import Language
from tilecamp.records.clues import printable
from tilecamp.records.errors import UsageError
from tilecamp.records.key_checks import nearest
from tilecamp.records.settings import FILE_NAME, SettingsError
from tilecamp.records.syllabus import SyllabusFile, TaskEntry, Titles, read_syllabus_file


@dataclass(frozen=True)
class TaskPlan:
    entry: TaskEntry
    exercises: tuple[Exercise, ...]
    """Those that are loaded, each with this task's name, and with its points and file names here."""
    logs: tuple[TaskLog, ...]

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def due(self) -> datetime | None:
        return self.entry.due

    def title(self, language: Language) -> str:
        """Empty if the task has none."""
        title = self.entry.title
        return getattr(title, language) or title.en or title.zh if isinstance(title, Titles) else title

    def exercise(self, name: str) -> Exercise | None:
        return next((each for each in self.exercises if each.id == name), None)


@dataclass(frozen=True)
class Syllabus:
    path: Path = BUILT_IN
    file: SyllabusFile = field(default_factory=SyllabusFile)
    folders: tuple[Path, ...] = ()
    """Tasks' folders that may hold specs which are not loaded, as a student's do."""

    @property
    def is_own(self) -> bool:
        """Whether the course lists its tasks. Otherwise it has the built-in ones."""
        return bool(self.file.task)

    @property
    def entries(self) -> dict[str, TaskEntry]:
        """By name, in order. The built-in course gains each instructor's spec, in the task that it names."""
        if self.is_own:
            return {each.name: each for each in self.file.task}
        loaded = [each for each in list(EXERCISES.values()) if each.source]
        own = [(each.task, each.id, each.points) for each in loaded]
        own += [(task, name, 0) for task, blocked in list(BLOCKED.items()) for name in blocked.ids]
        folders = (*self.folders, *(each.path.parent for each in loaded))
        left_out = displaced(folders, [name for _, name, _ in own])
        entries = {each.name: None if each.name in left_out else each for each in built_in_tasks()}
        for task, name, points in sorted(own, key=lambda each: (len(each[0]), each[0])):
            entry = entries.get(task) or TaskEntry(name=task, exercises={})
            entries[task] = msgspec.structs.replace(entry, exercises={**entry.exercises, name: points})
        return {name: entry for name, entry in entries.items() if entry}

    def task_in(self, folder: Path) -> str | None:
        """The task that a folder holds. A renamed folder is known by its notebook."""
        names = (folder.resolve().name, *sorted(path.stem for path in folder.glob("*.ipynb")))
        known = self.entries
        return next((name for name in names if name in known), None)

    def plan(self, name: str) -> TaskPlan:
        """An exercise that is not loaded is left out, as a spec in a student's folder may be.

        Raises SpecError if the task needs a spec that has a mistake.
        """
        entry = self.entries[name]
        for task, blocked in list(BLOCKED.items()):
            if task == name or entry.exercises.keys() & set(blocked.ids):
                raise blocked.mistake.with_traceback(None)
        known = [EXERCISES[each] for each in entry.exercises if each in EXERCISES]
        renamed = _clashing(known) if self.is_own else set()
        set_with = tuple(each for task in self.file.task for each in task.exercises)
        exercises = tuple(_as_set(each, entry, each.id in renamed, set_with) for each in known)
        weights = entry.logs if isinstance(entry.logs, dict) else {}
        logs = (replace(LOGS[each], points=weights[each]) for each in LOGS if weights.get(each))
        return TaskPlan(entry, exercises, tuple(logs))

    def whole_plan(self, name: str) -> TaskPlan:
        """Like `plan`, and raises SettingsError unless every name in the task stands for something."""
        plan = self.plan(name)
        if problem := _problem(plan):
            raise SettingsError(f"{self.path}: task `{name}`: {problem}")
        return plan


def _weight(weights: float | Mapping[str, float], name: str) -> float | None:
    return weights.get(name) if isinstance(weights, Mapping) else weights


def _clashing(exercises: list[Exercise]) -> set[str]:
    """The ids of those that want a file which an earlier one has. Ours go before an instructor's."""
    taken: set[str] = set()
    clashing = set()
    for each in sorted(exercises, key=lambda each: bool(each.source)):
        wanted = {each.file, *([each.benchmark.script] if each.benchmark else [])}
        if wanted & taken:
            clashing.add(each.id)
            wanted = {f"{each.id}.py", f"benchmark_{each.id}.py"}
        taken |= wanted
    return clashing


def _shares(groups: Mapping[str, float], points: float) -> dict[str, float]:
    """The groups keep their proportions, to a hundredth of a point, and add up to `points`."""
    whole, shares, given, passed = sum(groups.values()), {}, 0.0, 0.0
    for name, worth in groups.items():
        passed += worth
        upto = points if passed == whole else min(points, round(points * passed / whole, 2))
        shares[name], given = round(upto - given, 6), upto
    return shares


def _as_set(exercise: Exercise, entry: TaskEntry, renamed: bool, set_with: tuple[str, ...]) -> Exercise:
    where = placement_of(exercise)._replace(task=entry.name, set_with=set_with)
    if renamed:
        where = where._replace(file=f"{exercise.id}.py", script=f"benchmark_{exercise.id}.py")
    if (points := entry.exercises[exercise.id]) != exercise.points:
        where = where._replace(groups=tuple(_shares(exercise.groups, points).items()))
    if (log := _weight(entry.logs, exercise.id)) is not None:
        where = where._replace(log_points=log)
    if (speed := _weight(entry.speed, exercise.id)) is not None:
        where = where._replace(speed_points=speed)
    return placed(exercise, where)


def _problem(plan: TaskPlan) -> str:
    entry, timed = plan.entry, [each.id for each in plan.exercises if each.benchmark]
    lists = (
        ("exercises", entry.exercises, list(EXERCISES), "there is no exercise called"),
        ("logs", entry.logs, [*timed, *LOGS], "this task has no log called"),
        ("speed", entry.speed, timed, "this task has no timed exercise called"),
    )
    for key, weights, known, complaint in lists:
        if not isinstance(weights, dict):
            if weights and not timed:
                return f"`{key}` has points, and none of the task's exercises has a benchmark"
        elif unknown := [name for name in weights if name not in known]:
            return f"`{key}`: {complaint} `{printable(unknown[0], 80)}`{nearest(unknown[0], known)}"
    for log in plan.logs:
        if lacking := [name for name in log.needs if name not in entry.exercises]:
            return f"`logs.{log.id}` needs these in `exercises`: {', '.join(lacking)}"
    return ""


def read_syllabus(path: Path) -> Syllabus:
    """Raises SettingsError."""
    return Syllabus(path, read_syllabus_file(path))


def newest_syllabus(task_folders: Iterable[Path]) -> Syllabus | None:
    """Of the copies that came with these tasks. A course's own goes before the built-in one.

    Raises SettingsError if there are copies, and none can be read.
    """
    copies = [folder / FILE_NAME for folder in task_folders if os.path.isfile(folder / FILE_NAME)]
    found, mistakes = [], []
    for path in sorted(copies, key=lambda path: (path.stat().st_mtime_ns, path), reverse=True):
        try:
            found.append(read_syllabus(path))
        except SettingsError as mistake:
            mistakes.append(mistake)
        else:
            if found[-1].is_own:
                return found[-1]
    if mistakes and not found:
        raise mistakes[0]
    return next(iter(found), None)


def _newest_in(root: Path) -> Syllabus | None:
    """The newest copy of a course's own syllabus among the tasks in a student's folder."""
    with suppress(SettingsError, OSError):
        tasks = (each for each in root.iterdir() if os.path.isfile(each / f"{each.name}.ipynb"))
        newest = newest_syllabus(tasks)
        return newest if newest and newest.is_own else None
    return None


def find_syllabus(folder: Path) -> Syllabus:
    """That of a task's folder, of a student's or of a course's master. Failing those, the built-in one.

    Each task comes with a copy of the file, and the newest that a student has counts for all of their tasks.
    """
    whole = folder.resolve()
    files = (place / FILE_NAME for place in (folder, whole.parent, whole.parent.parent))
    found = next((read_syllabus(path) for path in files if path.is_file()), None)
    near = (folder, *(folder / under / each.name for under in ("", "solutions") for each in later_tasks()))
    if found is None:
        return _newest_in(whole) or Syllabus(folders=near)
    is_a_copy = found.path.parent == folder and found.is_own and whole.name in found.entries
    newest = _newest_in(whole.parent) if is_a_copy else None
    return newest if newest and whole.name in newest.entries else replace(found, folders=near)


def plan_in(folder: Path) -> TaskPlan | None:
    load_stored(folder)
    syllabus = find_syllabus(folder)
    task = syllabus.task_in(folder)
    return syllabus.plan(task) if task else None


def exercise_in(folder: Path, name: str) -> Exercise:
    """As the folder's task sets it, or else as its spec has it. Raises UsageError."""
    load_stored(folder)
    for blocked in BLOCKED.values():
        if name in blocked.ids:
            raise blocked.mistake.with_traceback(None)
    if name not in EXERCISES:
        raise UsageError("unknown_exercise", name=name, known=", ".join(EXERCISES))
    syllabus = find_syllabus(folder)
    task = syllabus.task_in(folder)
    if task and name in syllabus.entries[task].exercises:
        return syllabus.plan(task).exercise(name) or EXERCISES[name]
    return EXERCISES[name]
