"""`tilecamp init`: laying out a student's or an instructor's folder, without overwriting their work."""

import json
import os
import re
from pathlib import Path

from msgspec.structs import replace

from tilecamp.classroom.authoring.built import BUILD_RECORD
from tilecamp.classroom.authoring.kit import COURSE_FILES, kit_folder, kit_masters
from tilecamp.classroom.authoring.stubs import task_files
from tilecamp.classroom.course import PRIVATE_FOLDER, CourseError
from tilecamp.classroom.grading.seed import draw_seed
from tilecamp.classroom.updating import Changes, Handout, read_handout, update
from tilecamp.exercises.built_in import displaced
from tilecamp.exercises.help import lesson_path
from tilecamp.exercises.syllabus import newest_syllabus, read_syllabus
from tilecamp.files import decode_text, share, write_whole
from tilecamp.messages import Language
from tilecamp.records.settings import FILE_NAME, SettingsError

NOT_FOR_GIT = (
    PRIVATE_FOLDER,
    "gradebook.db",
    "grades.csv",
    "submitted",
    "autograded",
    "feedback",
    "reports",
    "slurm-*.out",
    "set-aside/*/*-marks.csv",
)
SHARING = b"\n# The staff share this folder through its group.\nc.CourseDirectory.groupshared = True\n"
VALIDATE_SECONDS = 900
"""For each cell. nbgrader's own limit, 30, would fail a right answer on a slow machine."""


def shipped_lesson(number: str, language: Language) -> Path:
    return kit_folder() / lesson_path(number, language)


def _files(source: Path, name: str, leave_out: tuple[str, ...] = ()) -> dict[str, bytes]:
    paths = task_files(source, leave_out)
    return {(name / path.relative_to(source)).as_posix(): path.read_bytes() for path in paths}


def _built_in(source: Path, name: str, tasks: Path, leave_out: tuple[str, ...] = ()) -> dict[str, bytes]:
    """Of the built-in tasks, but for any that would clash with a course's own in the folder `tasks`."""
    clashing = tuple(f"{Path(name, each).as_posix()}/" for each in displaced(tasks.glob("[!.]*/")))
    return {
        path: data for path, data in _files(source, name, leave_out).items() if not path.startswith(clashing)
    }


def _released(folder: Path) -> list[Path]:
    """The released tasks in a folder. A master has no copy of the settings, and so is never taken for one."""
    return sorted(
        path.parent
        for path in folder.glob(f"[!.]*/{FILE_NAME}")
        if os.path.isfile(path.parent / f"{path.parent.name}.ipynb")
    )


def _checked_source(source: Path, root: Path) -> Path:
    """The folder above the released tasks may be given too, as when an archive is unpacked."""
    found = next((each.resolve() for each in (source, source / "assignments") if _released(each)), None)
    if found is None:
        raise CourseError("lab_no_release", folder=source)
    if found == root.resolve():
        raise CourseError("lab_release_is_here", folder=source)
    return found


def _has_own_course(root: Path) -> bool:
    """A syllabus that cannot be read may be one."""
    # nbgrader can be set to fetch into a folder that is named after the course.
    tasks = _released(root) or [task for folder in root.glob("[!.]*") for task in _released(folder)]
    try:
        found = newest_syllabus(tasks)
    except SettingsError:
        return True
    return bool(found and found.is_own)


def lay_out_student(
    root: Path, exchange: Path | None = None, has_tasks: bool = False, source: Path | None = None
) -> Changes:
    """Tasks that come through an exchange are left to it: nbgrader will not fetch into a folder that exists.

    `has_tasks` says that any tasks in a folder that is new to us were fetched.
    `source` is a folder of released tasks, to be laid out in place of the built-in ones.
    """
    kit, handout = kit_folder(), read_handout(root) or Handout(fetches=has_tasks)
    if exchange:
        if not exchange.is_dir():
            raise CourseError("lab_no_exchange", folder=exchange)
        handout = replace(handout, fetches=True, exchange=str(exchange.resolve()), source="")
    if source:
        handout = replace(handout, fetches=False, source=str(_checked_source(source, root)))
    # As JSON, these settings add to any nbgrader_config.py that the student has.
    config: dict[str, object] = {"Execute": {"timeout": VALIDATE_SECONDS}}
    if handout.exchange:
        config["Exchange"] = {"root": handout.exchange}
    files = {"nbgrader_config.json": json.dumps(config, indent=1).encode() + b"\n"}
    released = _released(Path(handout.source)) if handout.source else []
    for task in released:
        files |= _files(task, task.name)
    if not (handout.fetches or handout.source or _has_own_course(root)):
        files |= _built_in(kit / "assignments", "", root)
    changes = update(root, files | _files(kit / "course", "course"), handout)
    for task in released:
        # The newest copy of the syllabus counts, so each keeps the time of its release.
        if f"{task.name}/{FILE_NAME}" not in changes.kept:
            made = (task / FILE_NAME).stat().st_mtime_ns
            os.utime(root / task.name / FILE_NAME, ns=(made, made))
    changes.lost_source = "" if released else handout.source
    return changes


def _add_missing(root: Path, files: dict[str, bytes]) -> Changes:
    changes = Changes()
    for name, data in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(path):
            write_whole(path, data)
            changes.made.append(name)
        elif not path.is_file() or path.read_bytes() != data:
            changes.kept.append(name)
    return changes


def masters(root: Path) -> dict[str, bytes]:
    """Those that this version lays out in an instructor's folder."""
    return _built_in(kit_masters(), "solutions", root / "solutions", (FILE_NAME,))


def lacking_config(root: Path) -> list[str]:
    """Our lines of nbgrader_config.py that name a class which the course's file does not."""
    ours, theirs = (decode_text((folder / COURSE_FILES[0]).read_bytes()) for folder in (kit_folder(), root))
    active = re.sub("#.*", "", theirs)
    named = ((line, re.search(r"tilecamp\.classroom\.hooks\.\w+", line)) for line in ours.splitlines())
    return [line for line, hook in named if hook and hook[0] not in active]


def _is_built(root: Path) -> bool:
    """Whether `tilecamp build` decides which tasks there are. So it is, if the file has a mistake."""
    try:
        own = (root / FILE_NAME).is_file() and read_syllabus(root / FILE_NAME).is_own
    except SettingsError:
        return True
    return own or any(root.glob(f"*/{BUILD_RECORD}"))


def lay_out_instructor(root: Path, shared: bool = False) -> Changes:
    kit = kit_folder()
    files = {name: (kit / name).read_bytes() for name in COURSE_FILES}
    files[COURSE_FILES[0]] += SHARING * shared
    files[".gitignore"] = "".join(f"/{name}\n" for name in NOT_FOR_GIT).encode()
    if not _is_built(root):
        files |= _built_in(kit / "assignments", "assignments", root / "solutions") | masters(root)
    changes = _add_missing(root, files)
    (root / "submitted").mkdir(exist_ok=True)
    # A course that is in use and has no seed has lost it, and a new one would hide that.
    if not any((root / name).exists() for name in ("gradebook.db", "autograded")):
        draw_seed(root / PRIVATE_FOLDER)
    if shared:
        # SQLite would make the gradebook writable by its first user alone.
        (root / "gradebook.db").touch()
        for name in ("autograded", "feedback", "reports"):
            (root / name).mkdir(exist_ok=True)
        share(root)
    return changes
