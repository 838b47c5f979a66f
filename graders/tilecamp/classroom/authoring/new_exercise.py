"""`tilecamp new`: a small working exercise in the instructor's own course, to be turned into theirs."""

import keyword
import sys
from pathlib import Path
from string import Template
from typing import Any

import nbformat
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Table

from tilecamp.classroom.authoring import scaffold
from tilecamp.classroom.authoring.built import is_built
from tilecamp.classroom.authoring.file_changes import FileChanges
from tilecamp.classroom.authoring.stubs import MISTAKES_FILE
from tilecamp.classroom.course import CourseError
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.exercises import BLOCKED, EXERCISES, LOGS, of_task
from tilecamp.exercises.local import register
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.spec_files import SUFFIX
from tilecamp.exercises.syllabus import Syllabus
from tilecamp.exercises.validation import usable_name
from tilecamp.files import decode_text
from tilecamp.languages.interface import kernel_languages, language_named
from tilecamp.records.program import KernelLanguage
from tilecamp.records.settings import SettingsError
from tilecamp.records.syllabus import name_problem

TAKEN_MODULES = {*sys.stdlib_module_names, "numpy", "torch", "tilecamp", *kernel_languages()}
"""The answer's file is named after the exercise, and would hide a module of that name."""
USED_NAMES = {"values", "output", "kernel", "arrangement", "application", "ntl", "pytest"}
STATEMENT = "## {id}\n\nIn [{id}.py]({id}.py), finish `{id}`, which returns `max(values, 0)` squared."
QUESTION = "What limits the speed of your kernel, and which figure in your benchmark shows it?"
GUIDE = "It moves 8 bytes for two operations, so the memory's bandwidth does."
TEMPLATES = Path(__file__).parent / "templates"


def _filled(template: Path, **values: str) -> str:
    return Template(template.read_text(encoding="utf-8")).substitute(values)


def new_exercise(staff_course: StaffCourse, name: str, task: str, language: KernelLanguage) -> list[Path]:
    """Returns the files that were made or added to. Nothing of the instructor's is overwritten.

    In a course that `tilecamp build` keeps, the notebook and the tests are left to that.
    """
    course = staff_course.course
    if not usable_name(name) or keyword.iskeyword(name):
        raise CourseError("spec_bad_name", path="tilecamp new", name=name)
    if problem := name_problem(task) or _case_problem(task, course.task_names()):
        raise CourseError("new_bad_task", task=task, reason=problem)
    taken = {*EXERCISES, *LOGS, *TAKEN_MODULES, *USED_NAMES}.union(*(each.ids for each in BLOCKED.values()))
    if name in taken or name.startswith(("test_", "benchmark_")):
        raise CourseError("spec_taken", path="tilecamp new", name=name)
    if course.students("autograded", task) and not is_built(course):
        raise CourseError("new_task_graded", task=task)
    folder = course.folder("source", task)
    options, answer = language_named(language).template_options, language_named(language).template
    source = _filled(TEMPLATES / "spec.py.txt", id=name, task=task, language=language, options=options)
    exercise = register(source, name + SUFFIX)
    try:
        files = {name + SUFFIX: source, exercise.file: _filled(answer, id=name)}
        companions = scaffold.companion_files(exercise)
        if present := [each for each in files | companions if (folder / each).exists()]:
            raise CourseError("new_file_exists", path=folder / present[0])
        mistakes = folder / MISTAKES_FILE
        known = decode_text(mistakes.read_bytes()) if mistakes.exists() else "format = 1\n"
        files[MISTAKES_FILE] = known + _filled(TEMPLATES / "mistakes.toml.txt", id=name)
        if not is_built(course):
            files |= companions
            files[f"{task}.ipynb"] = nbformat.writes(_notebook(folder / f"{task}.ipynb", exercise)) + "\n"
        changes = FileChanges(course.root, {folder / file: text.encode() for file, text in files.items()})
        if course.syllabus.is_own:
            changes.write(course.syllabus.path, _with_exercise(course.syllabus, exercise).encode())
        with changes.made():
            return list(changes.written)
    except BaseException:
        del EXERCISES[name]
        raise


def _case_problem(task: str, known: list[str]) -> str:
    alike = [each for each in known if each != task and each.casefold() == task.casefold()]
    return f"it differs from {alike[0]} only in case" if alike else ""


def _with_exercise(syllabus: Syllabus, exercise: Exercise) -> str:
    """The file's text, with its comments and its layout. The syllabus may have named the exercise already."""
    try:
        document: Any = tomlkit.parse(decode_text(syllabus.path.read_bytes()))
    except TOMLKitError as error:
        raise SettingsError(f"{syllabus.path}: {error}") from None
    points = int(exercise.points) if exercise.points == int(exercise.points) else exercise.points
    if not any(exercise.id in entry.exercises for entry in syllabus.file.task):
        if exercise.task not in syllabus.entries:
            table = tomlkit.inline_table() if isinstance(document["task"], Array) else tomlkit.table()
            table.update(name=exercise.task, exercises=tomlkit.inline_table())
            if isinstance(table, Table):
                table.trivia.indent = "\n"
            document["task"].append(table)
        entry = next(each for each in document["task"] if each["name"] == exercise.task)
        entry["exercises"][exercise.id] = points
    return tomlkit.dumps(document)


def _notebook(path: Path, exercise: Exercise) -> Any:
    task = exercise.task
    cells = scaffold.exercise_cells(exercise, STATEMENT.format(id=exercise.id))
    closing = scaffold.hand_in_cell([each for each in of_task(task) if each.source])
    if path.exists():
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        ids = [cell.get("id") for cell in notebook.cells]
        if "hand_in" in ids and notebook.cells[ids.index("hand_in")].source.endswith("|"):
            notebook.cells[ids.index("hand_in")].source += "\n" + closing.source.rpartition("\n")[2]
        scaffold.place_cells(notebook, [cell for cell in cells if cell.id not in ids])
    else:
        notebook = scaffold.task_notebook(f"# {task}", cells, QUESTION, GUIDE, closing)
    first = next(cell for cell in notebook.cells if cell.cell_type == "code")
    if scaffold.LOADING not in first.source:
        first.source += f"\n\n{scaffold.LOADING}"
    return notebook
