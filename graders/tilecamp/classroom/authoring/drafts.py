"""Our version of a task's master, put together from the specs and the built-in course's masters."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from nbformat.v4 import new_code_cell, new_markdown_cell

from tilecamp.classroom.authoring import scaffold
from tilecamp.classroom.authoring.built import Draft
from tilecamp.classroom.authoring.masters import Master, key_of, read_master
from tilecamp.classroom.authoring.merging import renamed
from tilecamp.classroom.authoring.one_language import markdown_in, python_in
from tilecamp.classroom.authoring.stubs import MISTAKES_FILE
from tilecamp.classroom.tasks import role
from tilecamp.exercises import EXERCISES, LOGS
from tilecamp.exercises.built_in import built_in_tasks
from tilecamp.exercises.help import lesson_of, lessons_of, statement_of
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.syllabus import Syllabus, TaskPlan
from tilecamp.records.settings import FILE_NAME, Settings

TASK_NUMBER = re.compile(r'(?<=""")Task \d+: (.)|任务 \d+：')
LOG_CELLS = {"doctor": ("doctor_task", "doctor_log"), "llama": ("llama_log_task", "llama_log")}
BACKGROUND = "background.md"
"""Beside a task's specs: what its opening says that their statements rely on."""
MODEL_CELLS = ("llama_task", "llama_run")
DECODING_CELLS, DECODING_TASK = ("decode_task", "decode_run"), "task15"
CASES_FILE, REPORT_CELLS, REPORT_TASK = "cases.csv", ("closing_1", "closing_2"), "task10"


def file_names(exercise: Exercise, tests: str = "") -> tuple[str, ...]:
    """As `Draft.exercises` has them."""
    timed = (exercise.benchmark.script, exercise.benchmark.log_name) if exercise.benchmark else ()
    return (exercise.file, tests or f"test_{exercise.file}", *timed)


@cache
def _shipped(kit: Path, task: str) -> Master:
    master = read_master(kit / task, task)
    master.files.pop(FILE_NAME, None)
    return master


def _tests_by_hand(kit: Path, exercise: Exercise) -> str:
    """The name of a shipped exercise's pytest file, if that does not follow from its spec."""
    files, call = _shipped(kit, exercise.task).files.items(), f'assert_passes("{exercise.id}"'.encode()
    return next((name for name, data in files if call in data and b"**sizes)" not in data), "")


def _names(kit: Path, exercise: Exercise) -> tuple[str, ...]:
    original = EXERCISES[exercise.id]
    as_shipped = not exercise.source and exercise.file == original.file
    return file_names(exercise, _tests_by_hand(kit, original) if as_shipped else "")


def _shipped_entries() -> dict[str, list[str]]:
    """The built-in tasks, without any exercises that an instructor has added to them."""
    return {entry.name: [*filter(_is_ours, entry.exercises)] for entry in built_in_tasks()}


def _is_ours(name: str) -> bool:
    return name in EXERCISES and not EXERCISES[name].source


def _as_draft(cells: list[Any], **rest: Any) -> Draft:
    points = {key_of(cell): float(role(cell)["points"]) for cell in cells if role(cell).get("grade")}
    return Draft(cells={key_of(cell): cell.source for cell in cells}, points=points, **rest)


def laid_out(kit: Path) -> dict[str, Draft]:
    """What `tilecamp init --instructor` gave a course that has never been built."""
    drafts, given = {}, Syllabus().entries
    for task, ids in _shipped_entries().items():
        if task not in given or ids[0] not in given[task].exercises:
            continue
        master = _shipped(kit, task)
        drafts[task] = _as_draft(
            master.notebook.cells,
            exercises={name: _names(kit, EXERCISES[name]) for name in ids},
            files={name: data.decode() for name, data in master.files.items() if name != MISTAKES_FILE},
            mistakes=master.mistakes(ids),
            question=task,
        )
    return drafts


def fitting_question(plan: TaskPlan) -> str:
    """A built-in reflection asks about all of its task's exercises, and so fits only a task that has them."""
    return next((task for task, ids in _shipped_entries().items() if {*ids} <= {*plan.entry.exercises}), "")


@dataclass
class Drafting:
    kit: Path
    """The folder of the built-in course's masters."""
    plan: TaskPlan
    settings: Settings
    is_own: bool
    question: str
    files: dict[str, str] = field(default_factory=dict)
    mistakes: dict[str, str] = field(default_factory=dict)

    def draft(self) -> tuple[Draft, list[Any]]:
        """The record of the master, and its notebook's cells."""
        plan, loading = self.plan, any(each.source for each in self.plan.exercises)
        cells = [
            new_markdown_cell(self._opening(), id="task"),
            new_code_cell("import tilecamp" + f"\n\n{scaffold.LOADING}" * loading, id="imports"),
            *map(self._in_language, self._body()),
        ]
        exercises = {each.id: _names(self.kit, each) for each in plan.exercises}
        parts = {"files": self.files, "mistakes": self.mistakes, "question": self.question}
        return _as_draft(cells, exercises=exercises, **parts), cells

    def _body(self) -> Iterator[Any]:
        plan, introduced = self.plan, {"", self._same_task()}
        yield from self._log_cells("doctor")
        for exercise in plan.exercises:
            background = exercise.path.with_name(BACKGROUND)
            if (home := self._home(exercise)) not in introduced and background.is_file():
                introduced.add(home)
                name = f"background_{home.removeprefix('task')}"
                yield new_markdown_cell(background.read_text("utf-8").strip(), id=name)
            yield from self._exercise(exercise)
        yield from self._determinism_report()
        if {*LOGS["llama"].needs} <= {*plan.entry.exercises}:
            yield from self._copies(self._home(EXERCISES[LOGS["llama"].needs[0]]), MODEL_CELLS)
        yield from self._log_cells("llama")
        if DECODING_TASK in map(self._home, plan.exercises):
            yield from self._copies(DECODING_TASK, DECODING_CELLS)
        if plan.entry.reflection:
            yield from self._reflection()
        extra = (plan.entry.reflection, self.settings.speed) if self.is_own else ()
        yield scaffold.hand_in_cell(plan.exercises, plan.logs, *extra)
        yield scaffold.ungraded_cell("ready", scaffold.READY_CELL)

    def _home(self, exercise: Exercise) -> str:
        return "" if exercise.source else EXERCISES[exercise.id].task

    def _same_task(self) -> str:
        """The built-in task whose opening is true of this one."""
        ours = [each.id for each in self.plan.exercises if self.is_own or not each.source]
        return next((task for task, ids in _shipped_entries().items() if ids == ours), "")

    def _opening(self) -> str:
        language, same = self.settings.language, self._same_task()
        paragraphs = _shipped(self.kit, same).cells["task"].source.split("\n\n") if same else []
        if same and not self.is_own:
            return markdown_in(language, "\n\n".join(paragraphs))
        titles = (self.plan.title(each) for each in ("en", "zh") if language in (each, "both"))
        lessons = lessons_of(self.plan)
        taught = {each.language for each in EXERCISES.values() if lesson_of(each) in lessons}
        unused = taught - {each.language for each in self.plan.exercises}
        text = "\n\n".join([*paragraphs[1:-2], scaffold.how_to_work(lessons, bool(unused))])
        return f"# {' · '.join(dict.fromkeys(titles)) or self.plan.name}\n\n{markdown_in(language, text)}"

    def _in_language(self, cell: Any) -> Any:
        if not role(cell).get("solution"):
            cut = markdown_in if cell.cell_type == "markdown" else python_in
            cell.source = cut(self.settings.language, cell.source)
        return cell

    def _copies(self, task: str, keys: tuple[str, ...]) -> list[Any]:
        known = _shipped(self.kit, task).cells
        return [
            new_markdown_cell(cell.source, id=cell.id)
            if cell.cell_type == "markdown"
            else scaffold.ungraded_cell(cell.id, cell.source, cell.metadata.get("tags", ()))
            for cell in (known[key] for key in keys)
        ]

    def _log_cells(self, name: str) -> Iterator[Any]:
        for log in (each for each in self.plan.logs if each.id == name):
            task = next(
                task for task in _shipped_entries() if f"{name}_log" in _shipped(self.kit, task).cells
            )
            words, call = self._copies(task, LOG_CELLS[name])
            yield from (words, scaffold.graded_cell(call.id, log.points, call.source))

    def _exercise(self, exercise: Exercise) -> list[Any]:
        files = scaffold.companion_files(exercise)
        if exercise.source:
            cells = scaffold.exercise_cells(exercise, scaffold.OWN_STATEMENT.format_map(vars(exercise)))
        else:
            cells = self._shipped_exercise(exercise, files)
        self.files |= {name: python_in(self.settings.language, text) for name, text in files.items()}
        return cells

    def _shipped_exercise(self, exercise: Exercise, files: dict[str, str]) -> list[Any]:
        """Its cells. Its answer, and any tests that were written by hand, are put in `files`."""
        original = EXERCISES[exercise.id]
        master = _shipped(self.kit, original.task)
        names = dict(zip(_names(self.kit, original), _names(self.kit, exercise), strict=True))
        answer = master.files[original.file].decode()
        if self.is_own:
            answer = TASK_NUMBER.sub(lambda found: (found[1] or "").upper(), answer)
        files[exercise.file] = renamed(answer, names)
        if tests := _tests_by_hand(self.kit, original):
            del files[f"test_{exercise.file}"]
            files[names[tests]] = renamed(master.files[tests].decode(), names)
        for name, text in master.mistakes(_shipped_entries()[original.task]).items():
            if name in ("", exercise.id):
                self.mistakes.setdefault(name, renamed(text, names))
        more = tuple(key for key in master.cells if re.fullmatch(rf"{exercise.id}_more_\d+", key))
        statement = renamed(statement_of(exercise), names)
        cells = scaffold.exercise_cells(exercise, statement, self._copies(original.task, more))
        for cell in cells:
            cell.source = renamed(cell.source, names)
        return cells

    def _determinism_report(self) -> list[Any]:
        """It compares the two versions of an operator, and so lists the operators that are here in both."""
        heading, *rows = _shipped(self.kit, REPORT_TASK).files[CASES_FILE].decode().splitlines(keepends=True)
        versions = _shipped_entries()[REPORT_TASK]
        pairs = ({name for name in versions if row.split(",")[1] in name} for row in rows)
        rows = [row for row, pair in zip(rows, pairs, strict=True) if pair <= {*self.plan.entry.exercises}]
        if not rows:
            return []
        self.files[CASES_FILE] = "".join([heading, *rows])
        return self._copies(REPORT_TASK, REPORT_CELLS)

    def _reflection(self) -> list[Any]:
        question, guide = scaffold.reflection_cells(
            scaffold.QUESTION, scaffold.GUIDE, self.plan.entry.reflection
        )
        if self.question:
            known = _shipped(self.kit, self.question).cells
            question.source = known["question"].source
            # A wheel has only the students' notebooks, from which the guide is gone.
            if known[scaffold.REFLECTION].source.startswith(scaffold.GUIDE_OPENING):
                guide.source = known[scaffold.REFLECTION].source
        return [question, guide]
