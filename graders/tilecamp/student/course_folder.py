"""Which course a student's folder holds: its tasks' folders, and the syllabus that they came with."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tilecamp.classroom.adapters.exchange_folder import DEFAULT_ROOT, outbound_folders, site_exchange
from tilecamp.classroom.updating import Handout, read_handout
from tilecamp.exercises.built_in import later_tasks
from tilecamp.exercises.spec_files import spec_ids
from tilecamp.exercises.syllabus import Syllabus, newest_syllabus
from tilecamp.records.errors import UserError
from tilecamp.records.settings import FILE_NAME

Supply = Literal["exchange", "lost_exchange", "lab", "by_hand"]
"""How new tasks come. A lost exchange is one that is named and is not there. `tilecamp lab` copies them."""


@dataclass(frozen=True)
class CourseFolder:
    syllabus: Syllabus
    tasks: dict[str, Path | None]
    """In order, each with its folder if the student has it."""
    supply: Supply
    problem: str = ""
    """Why no copy of the syllabus could be read."""


def task_folders(root: Path, pattern: str = "*") -> dict[str, Path]:
    """The built-in tasks, and any others, which have their notebook and a syllabus or a spec file."""
    known = Syllabus().entries
    return {
        path.name: path
        for path in sorted(root.glob(pattern))
        if os.path.isdir(path) and (path.name in known or _is_a_task(path))
    }


def _is_a_task(folder: Path) -> bool:
    has_notebook = os.path.isfile(folder / f"{folder.name}.ipynb")
    return has_notebook and (os.path.isfile(folder / FILE_NAME) or bool(spec_ids(folder)))


def read_course_folder(root: Path, served: Collection[str] = ()) -> CourseFolder:
    """`served` has the tasks that the course's server offers."""
    # nbgrader can be set to fetch into a folder that is named after the course.
    folders = task_folders(root) or task_folders(root, "[!.]*/*")
    handout = _handout(root)
    supply = _supply(root, handout)
    try:
        syllabus = newest_syllabus(folders.values()) or Syllabus()
    except UserError as error:
        return CourseFolder(Syllabus(), dict(folders), supply, str(error))
    released = {} if syllabus.is_own else _in_exchange(handout)
    syllabus = _announced(released) or syllabus
    if syllabus.is_own:
        here = {name: root / name for name in syllabus.entries if os.path.isdir(root / name)} | folders
        return CourseFolder(syllabus, {name: here.get(name) for name in syllabus.entries}, supply)
    syllabus = replace(syllabus, folders=tuple(folders.values()))
    # A class that began with 0.1.0 may never set the later tasks, so its students see each once it is out.
    in_class = handout.fetches or handout.source or served
    unset = {each.name for each in later_tasks() if in_class} - {*folders, *released, *served}
    tasks = {name: folders.get(name) for name in (*syllabus.entries, *folders) if name not in unset}
    return CourseFolder(syllabus, tasks, supply)


def _supply(root: Path, handout: Handout) -> Supply:
    """An nbgrader_config.py in the folder is not run to find out. It is taken to name an exchange."""
    if handout.source:
        return "lab"
    site = site_exchange()
    named = handout.exchange or site.root
    if site.has_plugin or os.path.isfile(root / "nbgrader_config.py"):
        return "exchange"
    if sys.platform != "win32" and os.access(named or DEFAULT_ROOT, os.W_OK | os.X_OK):
        return "exchange"
    if named:
        return "lost_exchange"
    return "by_hand" if handout.fetches else "lab"


def _handout(root: Path) -> Handout:
    """A damaged record is for `tilecamp init` to report."""
    with suppress(UserError, OSError):
        return read_handout(root) or Handout()
    return Handout()


def _in_exchange(handout: Handout) -> dict[str, Path]:
    """The tasks that can be fetched. Which of several courses is the student's shows only when they fetch."""
    with suppress(UserError, OSError):
        if handout.fetches and (exchange := handout.exchange or site_exchange().root):
            found = [*filter(None, map(task_folders, outbound_folders(Path(exchange))))]
            return found[0] if len(found) == 1 else {}
    return {}


def _announced(released: dict[str, Path]) -> Syllabus | None:
    """Until a task is fetched, a course's own syllabus is to be had only from the exchange."""
    with suppress(UserError, OSError):
        syllabus = newest_syllabus(released.values())
        return syllabus if syllabus and syllabus.is_own else None
    return None
