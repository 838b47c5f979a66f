"""`tilecamp import`: hand-ins from an LMS's zip or a folder of clones, into submitted/."""

import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tilecamp.classroom.collect import beside, recover
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.submission import NOT_COLLECTED, TIMESTAMP, read_time
from tilecamp.classroom.tasks import Task
from tilecamp.clues import printable
from tilecamp.exercises.spec import Exercise
from tilecamp.files import make_folders, share
from tilecamp.staff.archives import opened
from tilecamp.staff.office import Office
from tilecamp.staff.owners import sort_out
from tilecamp.staff.tidying import tidy


@dataclass
class HandInImport:
    imported: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Each name in the source that was not imported, with the reason."""
    missing: list[str] = field(default_factory=list)
    """Students who have nothing for this task, in the source or from before."""
    lines: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(self.lines)


def import_hand_ins(
    office: Office,
    name: str,
    source: Path,
    given: Mapping[str, str],
    at: str | None,
    update: bool,
    dry_run: bool,
) -> HandInImport:
    task, course, result = office.task(name), office.course, HandInImport()
    time = read_time(at) if at else None
    if at and time is None:
        raise CourseError("import_bad_time", text=at)
    with office.gradebook() as book, opened(source) as entries, office.lock(name):
        students = [each for each in book.students if usable_id(each.id) and "/" not in each.id]
        ids = {each.id for each in students}
        if not ids:
            raise CourseError("import_no_roster")
        if strangers := {*given.values()} - ids:
            raise CourseError("staff_unknown_student", student=min(strangers))
        found, wanted = sort_out(entries, students, given), _graded_files(course, task)
        result.left_out |= found.unmatched
        for student, files in found.files.items():
            label, folder = found.labels[student], course.folder("submitted", name, student)
            try:
                tidied = tidy(files, name, wanted)
                if tidied.refused:
                    lines = (printable(each, 200).replace("\n", " ") for each in tidied.refused[:100])
                    tidied.files[NOT_COLLECTED] = "\n".join(lines).encode()
                if time:
                    tidied.files[TIMESTAMP] = f"{time.isoformat(' ', 'microseconds')} UTC".encode()
                if not dry_run:
                    recover(folder)
                if _holds(folder, tidied.files):
                    result.unchanged.append(student)
                    continue
                if folder.exists() and not update:
                    raise CourseError("import_exists", student=student)
                if not dry_run:
                    _place(course, folder, tidied.files, f"{student}/{name}")
            except (CourseError, OSError) as error:
                result.left_out[label] = str(error)
                continue
            result.imported.append(student)
            late = [told("import_late")] * ("_late_" in label.lower())
            result.lines.append(told("import_taken", student=student, name=label, count=len(tidied.files)))
            result.lines += [f"    {told('staff_text', text=note)}" for note in (*tidied.notes, *late)]
    result.missing = sorted(ids - found.files.keys() - {*course.students("submitted", name)})
    result.lines += [told("import_left_out", name=each, why=why) for each, why in result.left_out.items()]
    if result.missing:
        result.lines.append(told("import_missing", students=", ".join(result.missing)))
    counts = {"imported": len(result.imported), "unchanged": len(result.unchanged)}
    result.lines.append(told("import_summary", left=len(result.left_out), **counts))
    result.lines += [told("import_match_by_hand")] * bool(found.unmatched) + [told("staff_dry_run")] * dry_run
    return result


def _graded_files(course: Course, task: Task) -> dict[str, bytes | None]:
    """With the released contents of those that students start from."""
    names = [f"{task.name}.ipynb"]
    for subject in (part.subject for part in task.parts):
        timed = subject.benchmark if isinstance(subject, Exercise) else None
        names += [subject.file, *([timed.log_name] if timed else [])]
    paths = {name: course.folder("release", task.name) / name for name in names}
    return {name: path.read_bytes() if path.is_file() else None for name, path in paths.items()}


def _holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    there = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if not path.is_dir()}
    if there.keys() - {TIMESTAMP} != files.keys() - {TIMESTAMP} or not there.keys() >= files.keys():
        return False
    plain = all(path.is_file() and not path.is_symlink() for path in there.values())
    return plain and all(there[name].read_bytes() == data for name, data in files.items())


def _place(course: Course, folder: Path, files: Mapping[str, bytes], name: str) -> None:
    """An earlier hand-in moves to the course's private folder."""
    draft = beside(folder, "new")
    make_folders(folder.parent)
    try:
        for inner, data in files.items():
            (draft / inner).parent.mkdir(parents=True, exist_ok=True)
            (draft / inner).write_bytes(data)
        if course.coursedir.groupshared:
            share(draft)
        if folder.exists():
            stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
            kept = course.private / "replaced" / name / stamp
            make_folders(kept.parent)
            shutil.move(folder, kept)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
