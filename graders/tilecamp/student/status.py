"""Where a student stands in the course. It reads what earlier checks found, and runs nothing."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path

import msgspec

from tilecamp.exercises import BLOCKED
from tilecamp.exercises.help import lesson_path, lessons_of
from tilecamp.exercises.spec_files import SpecError, own_ids
from tilecamp.exercises.syllabus import Syllabus, TaskPlan
from tilecamp.installed import is_thin
from tilecamp.messages import Language, say
from tilecamp.records.syllabus import TaskEntry
from tilecamp.server.protocol import TaskState
from tilecamp.show.text import aligned
from tilecamp.show.times import time_text
from tilecamp.student.course_folder import CourseFolder, Supply, read_course_folder
from tilecamp.student.progress import LogState, State, log_state, read_progress, state_of
from tilecamp.student.receipts import received_line
from tilecamp.student.received import Received
from tilecamp.student.reflection import read_reflection
from tilecamp.student.submissions import Submitted, last_submitted
from tilecamp.student.terms import due_line, log_files, part_points, policy_lines

LOG_NEEDS_MAKING = ("not_implemented", "fail", "changed")
HOW_TO_GET_TASKS: dict[Supply, str] = {
    "exchange": "lab_next_fetch",
    "lost_exchange": "lab_next_ask",
    "lab": "lab_next_release",
    "by_hand": "lab_next_ask",
}


@dataclass(frozen=True)
class TaskStatus:
    """Paths are relative to the course's folder, and None where there is no such file."""

    name: str
    title: str
    folder: str | None
    notebook: str | None
    lesson: str | None
    """The first of `lessons`."""
    feedback: str | None
    exercises: dict[str, State]
    ready: bool
    lessons: dict[str, str]
    """By number."""
    due: datetime | None
    parts: dict[str, float]
    """The points of each exercise, log and timing, and of the reflection, by its name in the notebook."""
    points: float | None
    """Their sum. None until the task is fetched, if it has an exercise of the instructor's own."""
    server: TaskState | None = None
    """What the course's server has received. None if it was not asked, or does not have the task."""
    logs: dict[str, LogState] = field(default_factory=dict)
    """By the name of the exercise, or "doctor" or "llama"."""
    reflection: bool | None = None
    """Whether the saved notebook has one. None if the task asks for none."""
    submitted: Submitted | None = None
    """The last hand-in that was made from this machine."""

    @property
    def handed_in(self) -> bool:
        return bool(self.submitted or (self.server and self.server.receipts))

    @property
    def changed_since(self) -> bool:
        """It is not known if the server has a later hand-in, from a partner or another machine."""
        receipts = self.server.receipts if self.server else ()
        last = self.submitted
        return bool(last and last.changed and all(each.time <= last.time for each in receipts))

    @property
    def is_to_be_sent(self) -> bool:
        refused = self.server and (self.server.closed or self.server.attempts_left == 0)
        return self.ready and not refused and (self.changed_since or not self.handed_in)

    @property
    def is_begun(self) -> bool:
        states = {*self.exercises.values(), *self.logs.values()}
        return bool(self.reflection or states - {"unchecked", "not_implemented"})

    @property
    def open_log(self) -> str | None:
        return next((name for name, state in self.logs.items() if state in LOG_NEEDS_MAKING), None)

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
    syllabus: Syllabus
    problem: str = ""
    supply: Supply = "exchange"
    received: Received | None = None
    """None if the course's server has not been asked."""

    @property
    def notes(self) -> list[str]:
        """What holds for the whole course."""
        rules = [self.problem] if self.problem else policy_lines(self.syllabus.file, self.language)
        lost = [say("lab_exchange_lost", self.language)] if self.supply == "lost_exchange" else []
        return [*rules, *lost, *self._server_notes()]

    def _server_notes(self) -> list[str]:
        received, language = self.received, self.language
        if received is None:
            return []
        if received.problem:
            return [say("client_status_unknown", language, reason=received.problem)]
        if received.account:
            who = say("client_logged_in", language, name=received.account.name, url=received.url)
            return [who, say("client_how_to_submit", language)]
        return [say("client_not_logged_in", language)] if is_thin() else []

    def received_line(self, task: TaskStatus, zone: tzinfo | None = None) -> str:
        lines = [received_line(task.server, self.language, zone)] if task.server else []
        if task.submitted and not (task.server and task.server.receipts):
            time = time_text(task.submitted.time.replace(microsecond=0), zone)
            lines.insert(0, say("lab_submitted", self.language, task=task.name, time=time))
        if task.changed_since:
            lines.append(say("lab_changed_since", self.language))
        return " ".join(filter(None, lines))

    @property
    def _has_server(self) -> bool:
        return bool(self.received and self.received.account)

    def _is_unset(self, task: TaskStatus) -> bool:
        """Whether it came with tilecamp, and the class's server does not offer it."""
        served = any(each.server for each in self.tasks)
        return served and not (task.server or task.handed_in or self.syllabus.is_own)

    @property
    def next_task(self) -> TaskStatus | None:
        """One that only needs sending, or else one with an exercise left, or else one that is not ready."""
        present = [task for task in self.tasks if task.folder and not self._is_unset(task)]
        by_exchange = self.supply == "exchange" and not self._has_server
        unsent = [task for task in present if task.is_to_be_sent and (task.server or by_exchange)]
        unsolved = [task for task in present if task.open_exercise]
        unready = [task for task in present if not (task.ready or task.handed_in)]
        return next(iter(unsent + unsolved + unready), None)

    def task_line(self, task: TaskStatus) -> str:
        if blocked := BLOCKED.get(task.name):
            return str(blocked.mistake)
        if not task.folder:
            return say("lab_not_fetched", self.language)
        if self._is_unset(task):
            return say("lab_not_set", self.language)
        if task.open_exercise:
            return say("lab_count", self.language, passed=task.passed, count=len(task.exercises))
        if task.handed_in and not task.changed_since:
            return say("lab_task_handed_in", self.language)
        if task.open_log:
            return say("lab_task_needs_log", self.language, id=task.open_log)
        if task.reflection is False:
            return say("lab_task_needs_reflection", self.language)
        return say("lab_task_ready" if task.ready else "lab_task_passed", self.language)

    def terms(self, task: TaskStatus, zone: tzinfo | None = None) -> list[str]:
        """A task's points and its due date, either of which may be empty."""
        points = "" if task.points is None else say("lab_points", self.language, points=f"{task.points:g}")
        return [points, due_line(task.due, self.language, zone)]

    def next_line(self) -> str:
        if task := self.next_task:
            return say(
                _next_step(task), self.language, task=task.name, id=task.open_exercise or task.open_log
            )
        if not all(each.folder for each in self.tasks):
            return say(HOW_TO_GET_TASKS[self.supply], self.language)
        tasks = (each for each in self.tasks if not self._is_unset(each))
        sent = all(each.handed_in and not each.changed_since for each in tasks)
        return say("lab_all_handed_in" if sent else "lab_all_done", self.language)


def _next_step(task: TaskStatus) -> str:
    if task.open_exercise:
        return "lab_next"
    if task.open_log:
        return "lab_next_log"
    if task.reflection is False:
        return "lab_next_reflection"
    if task.ready:
        return "lab_next_send" if task.server else "lab_next_submit"
    return "lab_next_hand_in"


def course_status(root: Path, language: Language, received: Received | None = None) -> Status:
    states = {each.name: each for each in received.account.tasks} if received and received.account else {}
    course = read_course_folder(root, states)
    tasks = [
        _task(root, course, name, folder, language, states.get(name)) for name, folder in course.tasks.items()
    ]
    return Status(tasks, language, course.syllabus, course.problem, course.supply, received)


def _plan(syllabus: Syllabus, name: str) -> TaskPlan:
    """A task that the syllabus lacks, or that has a mistake in a spec, is shown all the same."""
    entry = syllabus.entries.get(name)
    with suppress(SpecError):
        if entry:
            return syllabus.plan(name)
    return TaskPlan(entry or TaskEntry(name=name, exercises={}), (), ())


def _task(
    root: Path,
    course: CourseFolder,
    name: str,
    folder: Path | None,
    language: Language,
    server: TaskState | None,
) -> TaskStatus:
    def first(*paths: Path) -> str | None:
        return next((path.relative_to(root).as_posix() for path in paths if os.path.exists(path)), None)

    syllabus = course.syllabus
    plan, places = _plan(syllabus, name), [folder.parent, root] if folder else [root]
    pages = {number: lesson_path(number, language) for number in lessons_of(plan)}
    lessons = {
        number: found for number, page in pages.items() if (found := first(*(each / page for each in places)))
    }
    # In the built-in course, a spec file adds its exercise to the task that holds it.
    names = [*plan.entry.exercises, *(own_ids(folder) if folder and not syllabus.is_own else ())]
    states: dict[str, State] = dict.fromkeys(names, "unchecked")
    parts, complete = part_points(syllabus, plan, names, folder)
    files = log_files(plan, parts)
    logs: dict[str, LogState] = dict.fromkeys(files, "not_implemented")
    reflection, submitted = False if plan.entry.reflection and name in syllabus.entries else None, None
    if folder:
        progress = read_progress(folder)
        states = {each: state_of(folder, progress.exercises.get(each)) for each in states}
        logs = {each: log_state(folder, progress, f"{each}_log", file) for each, file in files.items()}
        reflection = None if reflection is None else bool(read_reflection(folder, name).text)
        submitted = last_submitted(folder, name, progress.handed_in, course.supply.endswith("exchange"))
    ready = bool(states) and {*states.values(), *logs.values()} == {"pass"} and reflection is not False
    return TaskStatus(
        name=name,
        title=plan.title(language),
        folder=first(folder) if folder else None,
        notebook=first(folder / f"{name}.ipynb") if folder else None,
        lesson=next(iter(lessons.values()), None),
        feedback=first(*sorted(folder.glob(f"feedback/*/{name}.html"), reverse=True)) if folder else None,
        exercises=states,
        ready=ready,
        lessons=lessons,
        # The server knows of an extension, and of a date that has moved.
        due=server.due if server and server.due else plan.due,
        parts=parts,
        points=round(sum(parts.values()), 6) if complete else None,
        server=server,
        logs=logs,
        reflection=reflection,
        submitted=submitted,
    )


def status_text(status: Status) -> str:
    """A line for each task, and one for each exercise of a task that is under way."""
    rows, language = [], status.language
    for task in status.tasks:
        # The built-in course has no due dates, and its table keeps its three columns.
        terms = status.terms(task) if status.syllabus.is_own else []
        rows.append((task.name, task.title, status.task_line(task), *terms))
        if task.open_exercise and set(task.exercises.values()) != {"unchecked"}:
            states, blanks = task.exercises.items(), [""] * len(terms)
            rows += [("", f"  {name}", say(f"verdict_{state}", language), *blanks) for name, state in states]
    received = [status.received_line(task) for task in status.tasks if task.handed_in]
    blocks = [aligned(rows, left=5), "\n".join(received), "\n".join(status.notes), status.next_line()]
    return "\n\n".join(filter(None, blocks))


def status_json(status: Status) -> str:
    task, rules = status.next_task, status.syllabus.file
    document = {
        "format": 1,
        "tasks": status.tasks,
        "next": task and {"task": task.name, "exercise": task.open_exercise},
        "late": rules.late,
        "attempt": rules.attempt,
    }
    return json.dumps(msgspec.to_builtins(document), indent=1)
