"""Where a student stands in the course. It reads what earlier checks found, and runs nothing."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from tilecamp.exercises import EXERCISES, of_task
from tilecamp.exercises.local import SUFFIX
from tilecamp.messages import Language, catalogue, say
from tilecamp.show.text import aligned
from tilecamp.student.progress import State, read_progress, state_of, unchanged


@dataclass(frozen=True)
class TaskStatus:
    """Paths are relative to the course's folder, and None where there is no such file."""

    name: str
    title: str
    folder: str | None
    notebook: str | None
    lesson: str | None
    feedback: str | None
    exercises: dict[str, State]
    ready: bool

    @property
    def passed(self) -> int:
        return sum(state == "pass" for state in self.exercises.values())

    @property
    def open_exercise(self) -> str | None:
        return next((name for name, state in self.exercises.items() if state != "pass"), None)


@dataclass(frozen=True)
class Status:
    tasks: list[TaskStatus]
    language: Language

    @property
    def next_task(self) -> TaskStatus | None:
        """The first with an exercise left or, failing that, the first that is not ready to hand in."""
        present = [task for task in self.tasks if task.folder]
        unfinished = [task for task in present if task.open_exercise]
        return next(iter(unfinished or [task for task in present if not task.ready]), None)

    def task_line(self, task: TaskStatus) -> str:
        if not task.folder:
            return say("lab_not_fetched", self.language)
        if task.open_exercise:
            return say("lab_count", self.language, passed=task.passed, count=len(task.exercises))
        return say("lab_task_ready" if task.ready else "lab_task_passed", self.language)

    def next_line(self) -> str:
        if task := self.next_task:
            key = "lab_next" if task.open_exercise else "lab_next_hand_in"
            return say(key, self.language, task=task.name, id=task.open_exercise)
        done = all(each.folder for each in self.tasks)
        return say("lab_all_done" if done else "lab_next_fetch", self.language)


def task_folders(root: Path, pattern: str = "*") -> dict[str, Path]:
    """The course's tasks, and an instructor's own, which are known by their spec files."""
    known = {exercise.task for exercise in EXERCISES.values()}
    found = (path for path in sorted(root.glob(pattern)) if os.path.isdir(path))
    return {
        path.name: path
        for path in found
        if path.name in known
        or (os.path.isfile(path / f"{path.name}.ipynb") and any(path.glob(f"*{SUFFIX}")))
    }


def course_status(root: Path, language: Language) -> Status:
    # nbgrader can be set to fetch into a folder that is named after the course.
    folders = task_folders(root) or task_folders(root, "[!.]*/*")
    names = dict.fromkeys([*(exercise.task for exercise in EXERCISES.values()), *folders])
    return Status([_task(root, name, folders.get(name), language) for name in names], language)


def _task(root: Path, name: str, folder: Path | None, language: Language) -> TaskStatus:
    def first(*paths: Path) -> str | None:
        return next((path.relative_to(root).as_posix() for path in paths if os.path.exists(path)), None)

    title = say(f"title_{name}", language) if f"title_{name}" in catalogue() else ""
    page = f"course/{language}/lesson{name.removeprefix('task')}.ipynb"
    states: dict[str, State] = {exercise.id: "unchecked" for exercise in of_task(name)}
    if folder is None:
        return TaskStatus(name, title, None, None, first(root / page), None, states, False)
    progress = read_progress(folder)
    own = (path.name.removesuffix(SUFFIX) for path in sorted(folder.glob(f"*{SUFFIX}")))
    states = {each: state_of(folder, progress.exercises.get(each)) for each in (*states, *own)}
    return TaskStatus(
        name=name,
        title=title,
        folder=first(folder),
        notebook=first(folder / f"{name}.ipynb"),
        lesson=first(folder.parent / page, root / page),
        feedback=first(*sorted(folder.glob(f"feedback/*/{name}.html"), reverse=True)),
        exercises=states,
        ready=set(states.values()) == {"pass"} and unchanged(folder, progress.ready),
    )


def status_text(status: Status) -> str:
    """A line for each task, and one for each exercise of a task that is under way."""
    rows = []
    for task in status.tasks:
        rows.append((task.name, task.title, status.task_line(task)))
        if task.open_exercise and set(task.exercises.values()) != {"unchecked"}:
            states = task.exercises.items()
            rows += [("", f"  {name}", say(f"verdict_{state}", status.language)) for name, state in states]
    return f"{aligned(rows, left=3)}\n\n{status.next_line()}"


def status_json(status: Status) -> str:
    task = status.next_task
    coming = task and {"task": task.name, "exercise": task.open_exercise}
    return json.dumps({"format": 1, "tasks": [*map(vars, status.tasks)], "next": coming}, indent=1)
