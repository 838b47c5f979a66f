"""Hand-ins that can only be a slip. Taking one would use an attempt, and replace the student's real work."""

from collections.abc import Mapping
from contextlib import suppress

from tilecamp.classroom.grading.submission import SECRET, written_cells
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import Task
from tilecamp.files import folder_contents
from tilecamp.records.errors import UserError
from tilecamp.records.settings import FILE_NAME
from tilecamp.server.protocol import is_work
from tilecamp.server.refusals import RequestRefused


def require_work(staff: StaffCourse, name: str, files: Mapping[str, bytes]) -> None:
    """Raises RequestRefused if the files lack all that earns points, or are just as they were handed out."""
    try:
        task, released = staff.task(name), folder_contents(staff.course.folder("release", name))
    except (UserError, OSError):
        # A mistake in the course must not keep anyone from handing in.
        return
    answers = dict.fromkeys(file for each in task.plan.exercises for file in (each.file, *each.other_files))
    if answers and not files.keys() & {*answers, *(log.file for log in task.plan.logs)}:
        raise RequestRefused(400, "serve_no_answer_file", task=name, files=", ".join(answers))
    changed = {file for file, data in files.items() if data != released.get(file) and _is_own(file)}
    notebook = f"{name}.ipynb"
    if not changed or (changed == {notebook} and _is_unanswered(task, files[notebook])):
        raise RequestRefused(400, "serve_untouched", task=name)


def _is_own(file: str) -> bool:
    """Not what a check or `nbgrader submit` leaves, nor the course's settings, which a release may change."""
    return file not in (SECRET, FILE_NAME) and all(map(is_work, file.split("/")))


def _is_unanswered(task: Task, notebook: bytes) -> bool:
    """Running a notebook changes its file, so only the cells that students write in are compared."""
    with suppress(ValueError):
        written = written_cells(notebook)
        return all(written.get(cell) == [released] for cell, released in task.questions.items())
    return False
