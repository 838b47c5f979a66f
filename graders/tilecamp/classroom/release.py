"""`nbgrader generate_assignment`: nbgrader makes the notebook, and no answer is ever copied beside it."""

from typing import Any

from tilecamp.adapters.nbgrader import Command
from tilecamp.classroom.course import Course
from tilecamp.classroom.stubs import released_files
from tilecamp.classroom.tasks import chosen_tasks, read_task, set_points
from tilecamp.files import write_whole
from tilecamp.settings import FILE_NAME


def generate_assignment(command: Command) -> bool:
    course = Course(command.coursedir)
    # All is made ready first, so that a mistake leaves the earlier release as it is.
    try:
        settings, pins = course.settings, (course.root / FILE_NAME).read_bytes()
        masters = {name: course.folder("source", name) for name in chosen_tasks(course)}
        for name in (name for name, master in masters.items() if master.is_dir()):
            read_task(course, name, "source")
        files = {
            name: released_files(master, name, course.coursedir.ignore) | {FILE_NAME: pins}
            for name, master in masters.items()
            if master.is_dir()
        }
    except (ValueError, OSError) as error:
        command.log.error(str(error))
        return False

    def place_files(task: str) -> None:
        for name, data in files.get(task, {}).items():
            path = course.folder("release", task) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, data)

    def amend(task: str, notebook: Any) -> None:
        set_points(notebook, task, settings)

    command.generate(place_files, amend)
    return True
