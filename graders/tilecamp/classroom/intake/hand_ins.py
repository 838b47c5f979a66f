"""`tilecamp import`: hand-ins from an LMS's zip or a folder of clones, into submitted/."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tilecamp.classroom.collect import keep_replaced, place_hand_in, recover
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.grading.attempts import best_counts
from tilecamp.classroom.grading.gradebook import standing_or_blank
from tilecamp.classroom.grading.groups import groups_in, require_groups, with_members
from tilecamp.classroom.grading.submission import (
    NOT_COLLECTED,
    TIMESTAMP,
    author,
    handed_in_at,
    read_time,
    senders,
    timestamp_text,
)
from tilecamp.classroom.grading.unread import CLOSED_FOLDER, graded_files, is_archive
from tilecamp.classroom.intake.archives import opened
from tilecamp.classroom.intake.group_hand_ins import one_for_each_group
from tilecamp.classroom.intake.owners import sort_out
from tilecamp.classroom.intake.tidying import WantedTask, tidy
from tilecamp.classroom.staff_course import StaffCourse
from tilecamp.classroom.tasks import Task
from tilecamp.records.clues import printable


@dataclass
class HandInImport:
    imported: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Each name in the source that was not imported, or whose archive was not unpacked, with the reason."""
    missing: list[str] = field(default_factory=list)
    """Students who have nothing for this task, in the source or from before."""
    lines: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(self.lines)


def import_hand_ins(
    staff_course: StaffCourse,
    name: str,
    source: Path,
    given: Mapping[str, str],
    at: str | None,
    update: bool,
    dry_run: bool,
) -> HandInImport:
    task, course, result = staff_course.task(name), staff_course.course, HandInImport()
    time = read_time(at) if at else None
    if at and time is None:
        raise CourseError("import_bad_time", text=at)
    with staff_course.gradebook() as book, opened(source) as entries, staff_course.lock(name):
        students = [each for each in book.students if usable_id(each.id) and "/" not in each.id]
        ids = {each.id for each in students}
        if not ids:
            raise CourseError("import_no_roster")
        if strangers := {*given.values()} - ids:
            raise CourseError("staff_unknown_student", student=min(strangers))
        require_groups(course, name)
        found, wanted = sort_out(entries, students, given, groups_in(course, name)), _wanted(course, task)
        result.unchanged += one_for_each_group(course, wanted, found)
        result.left_out |= found.unmatched
        result.lines += [told("import_match_unused", name=each, student=given[each]) for each in found.unused]
        for student, files in found.files.items():
            label, folder = found.labels[student], course.folder("submitted", name, student)
            try:
                tidied = tidy(files, wanted)
                if tidied.refused:
                    tidied.files[NOT_COLLECTED] = _listing(tidied.refused)
                if time:
                    tidied.files[TIMESTAMP] = timestamp_text(time).encode()
                if not dry_run:
                    recover(folder)
                earlier = course.folder("submitted", name, last := author(course, name, student))
                same = _holds(earlier, tidied.files)
                if not same and earlier.exists() and not update:
                    raise CourseError("import_exists", student=last)
                due = standing_or_blank(book, task, student).due
                # Work without a time stamp is never late.
                turns_late = (
                    time and due and earlier.exists() and (handed_in_at(earlier) or due) <= due < time
                )
                if not same and not dry_run:
                    place_hand_in(course, folder, tidied.files, f"{student}/{name}")
                    for other in {*senders(course, name, student)} - {student}:
                        keep_replaced(course, course.folder("submitted", name, other), f"{other}/{name}")
            except (CourseError, OSError) as error:
                result.left_out[label] = str(error)
                continue
            if tidied.unread:
                place = folder.relative_to(course.root) if folder.is_relative_to(course.root) else folder
                result.left_out[label] = told("import_unread", why=" ".join(tidied.unread[:3]), folder=place)
            if same:
                result.unchanged.append(student)
                continue
            result.imported.append(student)
            late = [told("import_late")] * ("_late_" in label.lower())
            late += [told("import_late_replaces", due=due)] if turns_late and not best_counts(course) else []
            result.lines.append(told("import_taken", student=student, name=label, count=len(tidied.files)))
            result.lines += [f"    {told('staff_text', text=note)}" for note in (*tidied.notes, *late)]
    result.missing = sorted(
        ids - {*with_members(course, name, [*found.files, *course.students("submitted", name)])}
    )
    result.lines += [told("import_left_out", name=each, why=why) for each, why in result.left_out.items()]
    if result.missing:
        result.lines.append(told("import_missing", students=", ".join(result.missing)))
    counts = {"imported": len(result.imported), "unchanged": len(result.unchanged)}
    result.lines.append(told("import_summary", left=len(result.left_out), **counts))
    result.lines += [told("import_match_by_hand")] * bool(found.unmatched) + [told("staff_dry_run")] * dry_run
    return result


def _wanted(course: Course, task: Task) -> WantedTask:
    release, notebook = course.folder("release", task.name), f"{task.name}.ipynb"
    files = {notebook: (release / notebook).read_bytes(), **graded_files(release, task.plan)}
    return WantedTask(task.name, files, course.task_names())


def _listing(refused: list[str]) -> bytes:
    """Archives and closed folders come first, and a long name keeps its end: grading looks for them."""
    names = sorted(refused, key=lambda name: not (is_archive(name) or name.endswith(CLOSED_FOLDER)))
    return "\n".join(printable(name[-200:], 200).replace("\n", " ") for name in names[:100]).encode()


def _holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    there = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if not path.is_dir()}
    if there.keys() - {TIMESTAMP} != files.keys() - {TIMESTAMP} or not there.keys() >= files.keys():
        return False
    plain = all(path.is_file() and not path.is_symlink() for path in there.values())
    return plain and all(there[name].read_bytes() == data for name, data in files.items())
