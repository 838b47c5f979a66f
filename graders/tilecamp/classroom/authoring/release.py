"""From a master to the students' copy. nbgrader makes the notebooks, and no answer is copied beside them."""

import copy
import tempfile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tilecamp.classroom.adapters.nbgrader import Command
from tilecamp.classroom.authoring import ignored_edits
from tilecamp.classroom.authoring.built import Built, read_built, record_path, require_built
from tilecamp.classroom.authoring.masters import Master, parse_notebook, read_files, read_master
from tilecamp.classroom.authoring.one_language import python_in
from tilecamp.classroom.authoring.stubs import STUB, released_files
from tilecamp.classroom.course import Course, CourseError, told
from tilecamp.classroom.tasks import REFLECTION, chosen_tasks, parts_of, read_task, role, set_points
from tilecamp.exercises.spec import Exercise
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.files import make_folders, write_whole
from tilecamp.records.base import json_document
from tilecamp.records.errors import UserError
from tilecamp.records.settings import FILE_NAME
from tilecamp.records.syllabus import TaskEntry


def _language(built: Built | None) -> str:
    """Only a course that is built is in one language."""
    return built.language if built else "both"


def _plain_files(course: Course, folder: Path, plan: TaskPlan, built: Built | None) -> dict[str, bytes]:
    """All that students get but the notebooks."""
    stub = python_in(_language(built), STUB[0]).encode()
    files = released_files(folder, plan, course.coursedir.ignore)
    files = {name: data.replace(STUB[0].encode(), stub) for name, data in files.items()}
    return files | {FILE_NAME: (course.root / FILE_NAME).read_bytes()}


def students_copy(
    command: Command, course: Course, task: str, master: Master, plan: TaskPlan | None, built: Built | None
) -> dict[str, bytes]:
    """What `generate_assignment` would make of a master that is not on disk yet.

    Without a plan, as for a task that has left the syllabus, the notebook keeps its own points.
    """
    with tempfile.TemporaryDirectory() as folder:
        for name, data in master.files.items():
            make_folders(Path(folder, name).parent)
            Path(folder, name).write_bytes(data)
        nothing = TaskPlan(TaskEntry(name=task, exercises={}), (), ())
        files = _plain_files(course, Path(folder), plan or nothing, built)
    source = course.folder("source", task)
    notebooks = {
        name: parse_notebook(data, source / name)
        for name, data in master.files.items()
        if name.endswith(".ipynb") and "/" not in name
    }
    if master.notebook:
        notebooks[f"{task}.ipynb"] = notebook = copy.deepcopy(master.notebook)
        if plan:
            set_points(notebook, plan, course.settings)
    return files | {
        name: command.released(notebook, task, source / name, _language(built))
        for name, notebook in notebooks.items()
    }


def _refuse_ignored_edits(command: Command, course: Course, task: str, built: Built | None) -> None:
    read_task(course, task, "source")
    plan, folder = course.plan(task), course.folder("source", task)
    master, path = read_master(folder, task), folder / f"{task}.ipynb"
    for part in parts_of(plan, replace(course.settings, speed=True)):
        allowed, cell = [part.max_points, *[0] * (part.kind == "speed")], master.cells[part.cell]
        if built or not (isinstance(part.subject, Exercise) and part.subject.source):
            ignored_edits.refuse_points(path, cell, allowed)
        elif role(cell)["points"] not in allowed:
            # Without a syllabus, an instructor sets the points in their spec, and the notebook lags behind.
            command.log.warning(told("build_spec_decides", path=path, cell=part.cell, spec=part.subject.path))
    if built:
        if built.language != course.settings.language:
            raise CourseError("build_needed", task=task)
        if course.syllabus.is_own and REFLECTION in built.tasks[task].draft.points:
            if REFLECTION not in master.cells:
                raise CourseError("build_cell_deleted", path=path, cell=REFLECTION)
            ignored_edits.refuse_points(path, master.cells[REFLECTION], [plan.entry.reflection])
        if edited := ignored_edits.edited_copies(course, task, built.tasks[task].released):
            coming = students_copy(command, course, task, master, plan, built)
            ignored_edits.refuse_edited_copies(course, task, edited, coming)


def generate_assignment(command: Command) -> bool:
    course, files = Course(command.coursedir), {}
    # All is made ready first, so that a mistake leaves the earlier release as it is.
    try:
        built = read_built(course)
        for name in chosen_tasks(course):
            require_built(course, name)
            if (master := course.folder("source", name)).is_dir():
                _refuse_ignored_edits(command, course, name, built)
                files[name] = _plain_files(course, master, course.plan(name), built)
    except (UserError, OSError) as error:
        command.log.error(str(error))
        return False

    def place_files(task: str) -> None:
        for name, data in files.get(task, {}).items():
            path = course.folder("release", task) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data)

    def amend(task: str, notebook: Any) -> None:
        set_points(notebook, course.plan(task), course.settings)

    command.generate(place_files, amend, _language(built))
    if built:
        for name in files:
            released = ignored_edits.digests(read_files(course.folder("release", name)))
            built.tasks[name] = replace(built.tasks[name], released=released)
        write_whole(record_path(course), json_document(built))
    return True
