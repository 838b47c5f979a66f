"""The built-in course's tasks, and how the later ones give way to a course's own work.

Version 0.1.0 had eleven tasks. A course from then may have a task12 of its own, or an exercise whose id a
later task uses too. Its marks rest on those, so the course keeps them and goes without that later task.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from tilecamp.exercises.spec_files import own_ids
from tilecamp.records.syllabus import TaskEntry, read_syllabus_file

BUILT_IN = Path(__file__).parent / "syllabus.toml"
FIRST_TASKS = 11


@cache
def built_in_tasks() -> tuple[TaskEntry, ...]:
    return read_syllabus_file(BUILT_IN).task


def later_tasks() -> tuple[TaskEntry, ...]:
    return built_in_tasks()[FIRST_TASKS:]


def later_task_with(exercise: str) -> TaskEntry | None:
    return next((each for each in later_tasks() if exercise in each.exercises), None)


def holds_ours(folder: Path, task: TaskEntry) -> bool:
    """Whether its notebook sets any of the built-in task's exercises. A course may have added others."""
    with suppress(OSError):
        notebook = (folder / f"{task.name}.ipynb").read_bytes()
        return any(f'"{each}"'.encode() in notebook for each in task.exercises.keys() - own_ids(folder))
    return False


def displaced(folders: Iterable[Path], ids: Collection[str] = ()) -> list[str]:
    """The later tasks whose name, or one of whose ids, these tasks' folders use. No spec is run.

    `ids` are further exercises of the course's own.
    """
    own = {folder: names for folder in {*folders} if (names := own_ids(folder))}
    taken = {*ids}.union(*own.values())

    def is_named(folder: Path, task: TaskEntry) -> bool:
        return folder.resolve().name == task.name or (folder / f"{task.name}.ipynb").is_file()

    return [
        task.name
        for task in later_tasks()
        if taken & task.exercises.keys()
        or any(is_named(folder, task) and not holds_ours(folder, task) for folder in own)
    ]
