"""`tilecamp new`: a small working exercise in the instructor's own course, to be turned into theirs."""

import keyword
import sys
from pathlib import Path
from string import Template
from typing import Any

import nbformat

from tilecamp.classroom import scaffold
from tilecamp.classroom.course import CourseError
from tilecamp.classroom.stubs import MISTAKES_FILE
from tilecamp.exercises import EXERCISES, LOGS, logs_of_task, of_task
from tilecamp.exercises.local import NAME, SUFFIX, register, usable_name
from tilecamp.exercises.spec import Exercise
from tilecamp.files import decode_text, make_folders, write_whole
from tilecamp.program import KernelLanguage
from tilecamp.staff.office import Office

TAKEN_MODULES = {*sys.stdlib_module_names, "numpy", "torch", "tilelang", "ninetoothed", "triton", "tilecamp"}
"""The answer's file is named after the exercise, and would hide a module of that name."""
USED_NAMES = {"values", "output", "kernel", "arrangement", "application", "ntl", "pytest"}
STATEMENT = "## {id}\n\nIn [{id}.py]({id}.py), finish `{id}`, which returns `max(values, 0)` squared."
QUESTION = "What limits the speed of your kernel, and which figure in your benchmark shows it?"
GUIDE = "It moves 8 bytes for two operations, so the memory's bandwidth does."
LOADING = 'tilecamp.load_exercises(".")'


def _filled(template: str, **values: str) -> str:
    path = Path(__file__).parent / "templates" / f"{template}.txt"
    return Template(path.read_text(encoding="utf-8")).substitute(values)


def new_exercise(office: Office, name: str, task: str, language: KernelLanguage) -> list[Path]:
    """Returns the files that were made or added to. Nothing of the instructor's is overwritten."""
    if not usable_name(name) or keyword.iskeyword(name) or not NAME.fullmatch(task):
        raise CourseError("spec_bad_name", path="tilecamp new", name=f"{name}, {task}")
    if name in {*EXERCISES, *LOGS, *TAKEN_MODULES, *USED_NAMES} or name.startswith(("test_", "benchmark_")):
        raise CourseError("spec_taken", path="tilecamp new", name=name)
    if office.course.students("autograded", task):
        raise CourseError("new_task_graded", task=task)
    folder = office.course.folder("source", task)
    options = '{"BLOCK_N": 1024}' if language == "tilelang" else "{}"
    source = _filled("spec.py", id=name, task=task, language=language, options=options)
    exercise = register(source, name + SUFFIX)
    try:
        files = {name + SUFFIX: source, exercise.file: _filled(f"{language}.py", id=name)}
        files |= scaffold.companion_files(exercise)
        if present := [each for each in files if (folder / each).exists()]:
            raise CourseError("new_file_exists", path=folder / present[0])
        mistakes = folder / MISTAKES_FILE
        known = decode_text(mistakes.read_bytes()) if mistakes.exists() else "format = 1\n"
        files[MISTAKES_FILE] = known + _filled("mistakes.toml", id=name)
        files[f"{task}.ipynb"] = nbformat.writes(_notebook(folder / f"{task}.ipynb", exercise)) + "\n"
        make_folders(folder)
        for file, text in files.items():
            write_whole(folder / file, text.encode())
    except BaseException:
        del EXERCISES[name]
        raise
    return [folder / file for file in files]


def _notebook(path: Path, exercise: Exercise) -> Any:
    task = exercise.task
    cells = scaffold.exercise_cells(exercise, STATEMENT.format(id=exercise.id))
    closing = scaffold.hand_in_cell(of_task(task), logs_of_task(task))
    if path.exists():
        notebook = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
        ids = [cell.get("id") for cell in notebook.cells]
        if "hand_in" in ids and notebook.cells[ids.index("hand_in")].source.endswith("|"):
            notebook.cells[ids.index("hand_in")].source += "\n" + closing.source.rpartition("\n")[2]
        at = ids.index("question") if "question" in ids else len(ids)
        notebook.cells[at:at] = cells
    else:
        notebook = scaffold.task_notebook(f"# {task}", cells, QUESTION, GUIDE, closing)
    first = next(cell for cell in notebook.cells if cell.cell_type == "code")
    if LOADING not in first.source:
        first.source += f"\n\n{LOADING}"
    return notebook
