"""`tilecamp build`: making the masters, the students' copies and the gradebook agree with the syllabus.

All is worked out in memory first, so that a mistake or a dry run changes nothing.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from msgspec.structs import replace
from nbgrader.utils import temp_attrs

from tilecamp.classroom.authoring import assignments, ignored_edits, lineage
from tilecamp.classroom.authoring.assignments import Assignment, assignment_in, has_hand_ins
from tilecamp.classroom.authoring.built import Built, BuiltTask, due_of, entry_digest, read_built, record_path
from tilecamp.classroom.authoring.carrying import Carrying, Earlier
from tilecamp.classroom.authoring.drafts import Drafting, fitting_question, laid_out
from tilecamp.classroom.authoring.file_changes import FileChanges
from tilecamp.classroom.authoring.kit import checkout, kit_folder, kit_masters
from tilecamp.classroom.authoring.masters import Master, read_files
from tilecamp.classroom.authoring.release import students_copy
from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.staff.regrading import Regrade
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import REFLECTION, Task, parts_of, role
from tilecamp.exercises.help import lesson_path, lessons_of
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.formats.csv_text import csv_bytes
from tilecamp.records.base import json_document
from tilecamp.records.errors import UserError
from tilecamp.records.settings import FILE_NAME

SET_ASIDE = "set-aside"
CACHES = {"__pycache__", ".pytest_cache", ".ipynb_checkpoints"}


@dataclass
class BuildResult:
    lines: list[str] = field(default_factory=list)
    """What changes, or would."""
    needs_consent: bool = False
    """Whether it touches marks, or drops a task that has hand-ins."""
    applied: bool = False
    regrades: Mapping[str, Regrade] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return not any(each.problems for each in self.regrades.values())

    def __str__(self) -> str:
        if not self.lines:
            return told("build_nothing")
        ending = "build_done" if self.applied else "build_next" if self.needs_consent else "staff_dry_run"
        return "\n".join(
            [*self.lines, *(f"== {name}\n{each}" for name, each in self.regrades.items()), told(ending)]
        )


def build(staff_course: StaffCourse, dry_run: bool = False, apply: bool = False) -> BuildResult:
    """`apply` is the consent to change marks. Without it, a build that would do so changes nothing."""
    course = staff_course.course
    if course.root == checkout():
        raise CourseError("build_in_checkout")
    plans = [course.plan(name) for name in course.task_names()]
    with _gradebook(staff_course, dry_run) as book, ExitStack() as locks:
        for name in () if dry_run else sorted({*course.task_names(), *(read_built(course) or Built()).tasks}):
            locks.enter_context(staff_course.lock(name))
        work = _Building(staff_course, book, plans)
        result, entries = work.result, work.assignments
        if not dry_run and (apply or not result.needs_consent):
            with work.files.made():
                assignments.enter_all(staff_course, book, entries, work.unregistered)
            result.applied = True
            locks.close()
            assignments.settle_penalties(staff_course, book, entries)
    result.regrades = assignments.regraded(staff_course, entries, not result.applied)
    return result


@contextmanager
def _gradebook(staff_course: StaffCourse, dry_run: bool) -> Iterator[Any]:
    """Opening a gradebook that does not exist would make one, so a dry run takes an empty one in memory."""
    coursedir = staff_course.course.coursedir
    url = coursedir.db_url
    missing = url.startswith("sqlite:///") and not Path(url.removeprefix("sqlite:///")).exists()
    with (
        temp_attrs(coursedir, db_url="sqlite://" if dry_run and missing else url),
        staff_course.gradebook() as book,
    ):
        yield book


class _Building:
    """Works out a build. It writes nothing."""

    def __init__(self, staff_course: StaffCourse, book: Any, plans: list[TaskPlan]) -> None:
        self.staff_course, self.book, self.plans = staff_course, book, plans
        self.course = course = staff_course.course
        self.result, self.files = BuildResult(), FileChanges(course.root)
        self.assignments: list[Assignment] = []
        self.unregistered: list[str] = []
        places = (course.root / SET_ASIDE / str(number) for number in itertools.count(1))
        self.aside = next(place for place in places if not place.exists())
        self.built = read_built(course)
        bases = (
            {name: each.draft for name, each in self.built.tasks.items()}
            if self.built
            else laid_out(kit_masters())
        )
        self.earlier = lineage.earlier_masters(course, bases, bool(self.built))
        self.homes = lineage.homes(plans, self.earlier)

        self._refuse_what_cannot_be()
        carryings = [self._carrying(plan) for plan in plans]
        for earlier in self.earlier.values():
            heirs = (each.draft for each in carryings if earlier in (each.home, *each.origins.values()))
            ignored_edits.refuse_notebook_edits(earlier, heirs)
            self._refuse_edited_copies(earlier)
        tasks = {plan.name: self._task(plan, each) for plan, each in zip(plans, carryings, strict=True)}
        dropped = {*(self.built.dropped if self.built else ()), *filter(self._retire, self.earlier)} - {
            *tasks
        }
        self._weigh_marks()
        record = Built(
            language=course.settings.language,
            tasks=tasks,
            lessons=self._lessons(),
            dropped=tuple(sorted(dropped)),
        )
        if self.files.write(record_path(course), json_document(record)) and not self.result.lines:
            self._say("build_recorded")

    def _say(self, key: str, **values: object) -> None:
        shown = {
            name: self._short(value) if isinstance(value, Path) else value for name, value in values.items()
        }
        self.result.lines.append(told(key, **shown))

    def _short(self, path: Path) -> Path:
        return path.relative_to(self.course.root) if path.is_relative_to(self.course.root) else path

    def _in_use(self, name: str) -> bool:
        return has_hand_ins(self.staff_course, self.book, name)

    def _refuse_what_cannot_be(self) -> None:
        own = Counter(each.id for plan in self.plans for each in plan.exercises if each.source)
        if twice := [name for name, count in own.items() if count > 1]:
            raise CourseError("build_own_twice", id=twice[0])
        for plan in self.plans:
            home = self.homes.get(plan.name)
            if not home or not self._in_use(home.name):
                continue
            if home.name != plan.name:
                raise CourseError("build_rename_in_use", old=home.name, new=plan.name)
            for each in plan.exercises:
                if (was := home.base.exercises.get(each.id)) and was[0] != each.file:
                    raise CourseError(
                        "build_file_in_use", task=plan.name, id=each.id, old=was[0], new=each.file
                    )

    def _carrying(self, plan: TaskPlan) -> Carrying:
        home, question, is_own = (
            self.homes.get(plan.name),
            fitting_question(plan),
            self.course.syllabus.is_own,
        )
        # A question stays once the instructor has worked on it, or students have answered it.
        if home and (home.is_edited("question") or home.is_edited(REFLECTION) or self._in_use(home.name)):
            question = home.base.question
        if home and not is_own and home.master.notebook:
            # Without a syllabus, the master notebook is the place for the reflection's points.
            worth = (
                role(home.master.cells[REFLECTION]).get("points", 0) if REFLECTION in home.master.cells else 0
            )
            plan = TaskPlan(replace(plan.entry, reflection=worth), plan.exercises, plan.logs)
        draft, cells = Drafting(kit_masters(), plan, self.course.settings, is_own, question).draft()
        elsewhere = {name for each in self.plans for name in each.entry.exercises} - {*plan.entry.exercises}
        origins = lineage.origins(plan, home, self.earlier)
        return Carrying(plan.name, draft, cells, home, origins, frozenset(elsewhere))

    def _refuse_edited_copies(self, earlier: Earlier) -> None:
        name, known = earlier.name, self.built and self.built.tasks.get(earlier.name)
        if known:
            edited = ignored_edits.edited_copies(self.course, name, known.released)
        else:
            shipped = ignored_edits.digests(read_files(kit_folder() / "assignments" / name))
            edited = ignored_edits.edited_copies(self.course, name, shipped)
            edited.pop(FILE_NAME, None)
        if not edited:
            return
        try:
            plan = self.course.plan(name) if name in self.course.task_names() else None
            coming = students_copy(
                self.staff_course.command, self.course, name, earlier.master, plan, self.built
            )
        except UserError:
            coming = {}
        if not known and (notebook := f"{name}.ipynb") in edited and notebook in coming:
            # Before the first build, nothing says which points the copy was released with.
            present = (self.course.folder("release", name) / notebook).read_bytes()
            if _words(present) == _words(coming[notebook]):
                del edited[notebook]
        ignored_edits.refuse_edited_copies(self.course, name, edited, coming)

    def _task(self, plan: TaskPlan, carrying: Carrying) -> BuiltTask:
        name, home, course = plan.name, carrying.home, self.course
        master, folder = carrying.master(), course.folder("source", plan.name)
        copy = students_copy(
            self.staff_course.command,
            self.course,
            name,
            master,
            plan,
            Built(language=course.settings.language),
        )
        if home and home.name != name:
            self._say("build_renamed", old=home.name, new=name)
        for exercise, origin in carrying.origins.items():
            if origin is not home and origin.name != name:
                self._say("build_moved", id=exercise, old=origin.name, new=name)
        for place, files in (
            (folder, self._contents(name, master, home)),
            (course.folder("release", name), copy),
        ):
            if self.files.fill(place, files, read_files(place)):
                self._say("build_updated" if place.is_dir() else "build_made", path=place)
        notebook = nbformat.reads(copy[f"{name}.ipynb"].decode(), as_version=4)
        task = Task(plan, parts_of(plan, course.settings), notebook)
        self.assignments.append(Assignment(task, self._due(plan, home), assignment_in(self.book, name)))
        released = ignored_edits.digests(copy)
        return BuiltTask(
            draft=carrying.draft, entry=entry_digest(plan.entry), due=due_of(plan.entry), released=released
        )

    def _contents(self, name: str, master: Master, home: Earlier | None) -> dict[str, bytes]:
        """A notebook that has not changed keeps the bytes that its editor gave it."""
        contents = master.contents(name)
        if home and home.master.notebook == master.notebook:
            contents[f"{name}.ipynb"] = (home.folder / f"{home.name}.ipynb").read_bytes()
        return contents

    def _due(self, plan: TaskPlan, home: Earlier | None) -> Any:
        """A date that was set in Formgrader, for a task that has none in the syllabus, stays."""
        known = assignment_in(self.book, home.name if home else plan.name)
        built = home and self.built and self.built.tasks.get(home.name)
        ours = known and built and built.due == known.duedate
        return due_of(plan.entry) or (known.duedate if known and not ours else None)

    def _retire(self, name: str) -> bool:
        """Set aside what no new master has, and clear away a task that is gone. True if its marks stay."""
        earlier, names = self.earlier[name], self.course.task_names()
        left, goes = earlier.left_behind(), earlier.folder.name not in names and earlier.folder.is_dir()
        if goes:
            left += _other_files(earlier)
            self.files.removed.append(earlier.folder)
        if left:
            self.files.copied[earlier.folder] = self.aside / name
            self._say("build_set_aside", task=name, what=", ".join(left), path=self.aside / name)
        if name in names:
            return False
        if (copy := self.course.folder("release", name)).is_dir():
            self.files.removed.append(copy)
        if self._in_use(name):
            self.result.needs_consent = True
            self._say("build_dropped_in_use", task=name)
            return True
        if earlier not in self.homes.values() and (goes or copy in self.files.removed):
            self._say("build_dropped", task=name)
        self.unregistered += [name] if assignment_in(self.book, name) else []
        return False

    def _weigh_marks(self) -> None:
        for each in self.assignments:
            self.result.lines += [*each.lines(), *each.mark_lines()]
            self.result.needs_consent |= each.touches_marks
            if each.differs and not each.old:
                self._say("build_registered", task=each.task.name, points=f"{sum(each.new.values()):g}")
            if rows := each.dropped_marks():
                self.files.write(path := self.aside / f"{each.task.name}-marks.csv", csv_bytes(rows))
                self._say("build_marks_aside", task=each.task.name, path=path)
        self.result.lines += assignments.penalty_lines(self.staff_course, self.book, self.assignments)

    def _lessons(self) -> dict[str, str]:
        """One that the instructor has edited is never replaced or removed."""
        numbers = sorted({number for plan in self.plans for number in lessons_of(plan)})
        names = [lesson_path(number, language) for language in self.course.languages for number in numbers]
        wanted = {name: (kit_folder() / name).read_bytes() for name in names}
        given, changed = self.built.lessons if self.built else {}, False
        for name in {**given, **wanted}:
            path = self.course.root / name
            present = ignored_edits.digest(name, path.read_bytes()) if path.is_file() else None
            if present not in (None, given.get(name)):
                continue
            if name not in wanted and present:
                self.files.removed.append(path)
                changed = True
            elif name in wanted and present != ignored_edits.digest(name, wanted[name]):
                changed |= self.files.write(path, wanted[name])
        if changed:
            self._say("build_updated", path="course")
        return ignored_edits.digests(wanted)


def _words(notebook: bytes) -> list[str]:
    try:
        return [cell.source for cell in nbformat.reads(notebook.decode(), as_version=4).cells if cell.source]
    except (ValueError, AttributeError):
        return []


def _other_files(earlier: Earlier) -> list[str]:
    """Logs, backups and hidden files, which are no part of a master and may still be someone's work."""
    found = (path.relative_to(earlier.folder) for path in sorted(earlier.folder.rglob("*")) if path.is_file())
    known = {*earlier.master.files, f"{earlier.name}.ipynb"}
    return [path.as_posix() for path in found if path.as_posix() not in known and not CACHES & {*path.parts}]
