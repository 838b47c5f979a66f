"""`tilecamp upgrade`: moving a course from the version that it pins to this one, with the marks in view."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from tilecamp.classroom.authoring.built import is_built, require_built
from tilecamp.classroom.course import Course, told
from tilecamp.classroom.layout import masters
from tilecamp.classroom.staff.regrading import Regrade, regrade
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.exercises.built_in import displaced, later_tasks
from tilecamp.files import decode_text, write_whole
from tilecamp.records.settings import FILE_NAME
from tilecamp.version import __version__

PIN = re.compile(r"""(?m)^(\s*["']?version["']?\s*=\s*)("[^"\n]+"|'[^'\n]+')""")


@dataclass
class Upgrade:
    applied: bool
    regrades: dict[str, Regrade] = field(default_factory=dict)
    """For each task that has graded hand-ins."""
    other_masters: list[str] = field(default_factory=list)
    """The course's masters that are not what this version would lay out."""
    needs_build: bool = False
    """Whether the masters are `tilecamp build`'s, which brings them up to date."""
    new_tasks: list[str] = field(default_factory=list)
    """Built-in tasks that the course does not have yet. An upgrade adds none."""
    displaced_tasks: list[str] = field(default_factory=list)
    """Built-in tasks that it goes without, since its own work has their name or one of their ids."""

    @property
    def complete(self) -> bool:
        return not any(each.problems for each in self.regrades.values())

    def __str__(self) -> str:
        lines = [f"== {task}\n{each}" for task, each in self.regrades.items()]
        if self.other_masters:
            lines.append(told("upgrade_masters", names=", ".join(self.other_masters)))
        if self.new_tasks and not self.needs_build:
            lines.append(told("upgrade_new_tasks", names=", ".join(self.new_tasks)))
        if self.displaced_tasks:
            lines.append(told("upgrade_displaced", names=", ".join(self.displaced_tasks)))
        lines += [told("upgrade_build")] * self.needs_build
        lines.append(told("upgrade_done" if self.applied else "upgrade_next", version=__version__))
        return "\n".join(lines)


def upgrade(staff_course: StaffCourse, apply: bool, who: str | None) -> Upgrade:
    """If it is cut short, running it again judges the hand-ins that are left."""
    course, result = staff_course.course, Upgrade(apply)
    why = f"upgrade to {__version__}"
    with staff_course.gradebook():
        # A course that has lost a record stops here, with its pin as it was.
        course.settings = replace(course.settings, version=course.settings.version and __version__)
    if not course.syllabus.is_own:
        result.displaced_tasks = displaced(course.folder("source", name) for name in course.task_names())
        later = (each.name for each in later_tasks() if each.name not in result.displaced_tasks)
        result.new_tasks = [name for name in later if not course.folder("source", name).is_dir()]
    for task in course.task_names():
        if task not in result.new_tasks:
            require_built(course, task)
    if apply:
        _move_pins(course)
    for task in course.task_names():
        if graded := {*course.students("autograded", task)} & {*course.students("submitted", task)}:
            result.regrades[task] = regrade(
                staff_course, staff_course.task(task), sorted(graded), (), ["changed"], why, who, not apply
            )
    result.needs_build = is_built(course)
    result.other_masters = [
        name
        for name, data in ({} if result.needs_build else masters(course.root)).items()
        if (path := course.root / name).is_file() and path.read_bytes() != data
    ]
    return result


def _move_pins(course: Course) -> None:
    """In the course's settings, and in the copy that students get with each task."""
    copies = (course.folder("release", task) / FILE_NAME for task in course.task_names())
    for path in filter(Path.is_file, (course.root / FILE_NAME, *copies)):
        text = decode_text(path.read_bytes())
        if (moved := PIN.sub(rf'\1"{__version__}"', text)) != text:
            write_whole(path, moved.encode())
