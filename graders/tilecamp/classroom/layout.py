"""`tilecamp init`: laying out a student's or an instructor's folder, without overwriting their work."""

import json
import os
from pathlib import Path

from msgspec.structs import replace

from tilecamp.classroom.course import PRIVATE_FOLDER, CourseError
from tilecamp.classroom.seed import course_seed
from tilecamp.classroom.stubs import task_files
from tilecamp.classroom.updating import Changes, Handout, read_handout, update
from tilecamp.files import share, write_whole
from tilecamp.settings import FILE_NAME

COURSE_FILES = ("nbgrader_config.py", "nbgrader_config.json", FILE_NAME)
NOT_FOR_GIT = (
    PRIVATE_FOLDER,
    "gradebook.db",
    "grades.csv",
    "submitted",
    "autograded",
    "feedback",
    "reports",
    "slurm-*.out",
)
SHARING = b"\n# The staff share this folder through its group.\nc.CourseDirectory.groupshared = True\n"
VALIDATE_SECONDS = 900
"""For each cell. nbgrader's own limit, 30, would fail a right answer on a slow machine."""


def checkout() -> Path | None:
    """The repository that this package runs from, if it does. Only that has the reference answers."""
    root = Path(__file__).resolve().parents[3]
    return root if all((root / name).exists() for name in ("graders", "solutions", *COURSE_FILES)) else None


def _kit() -> Path:
    """The folder that holds assignments/ and the course's settings. A wheel brings its own."""
    kit = checkout() or Path(__file__).parent / "kit"
    if not (kit / "assignments").is_dir():
        raise CourseError("class_no_kit", path=kit / "assignments")
    return kit


def _files(source: Path, name: str, leave_out: tuple[str, ...] = ()) -> dict[str, bytes]:
    paths = task_files(source, leave_out)
    return {(name / path.relative_to(source)).as_posix(): path.read_bytes() for path in paths}


def lay_out_student(root: Path, exchange: Path | None = None, has_tasks: bool = False) -> Changes:
    """Tasks that come through an exchange are left to it: nbgrader will not fetch into a folder that exists.

    `has_tasks` says that any tasks in a folder that is new to us were fetched.
    """
    kit, handout = _kit(), read_handout(root) or Handout(fetches=has_tasks)
    if exchange:
        if not exchange.is_dir():
            raise CourseError("lab_no_exchange", folder=exchange)
        handout = replace(handout, fetches=True, exchange=str(exchange.resolve()))
    # As JSON, these settings add to any nbgrader_config.py that the student has.
    config: dict[str, object] = {"Execute": {"timeout": VALIDATE_SECONDS}}
    if handout.exchange:
        config["Exchange"] = {"root": handout.exchange}
    files = {"nbgrader_config.json": json.dumps(config, indent=1).encode() + b"\n"}
    if not handout.fetches:
        files |= _files(kit / "assignments", "")
    return update(root, files | _files(kit / "course", "course"), handout)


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


def lay_out_instructor(root: Path, shared: bool = False) -> Changes:
    """Without a checkout the masters are the stubs themselves. Grading needs no reference answer."""
    kit = _kit()
    files = {name: (kit / name).read_bytes() for name in COURSE_FILES}
    files[COURSE_FILES[0]] += SHARING * shared
    files[".gitignore"] = "".join(f"/{name}\n" for name in NOT_FOR_GIT).encode()
    files |= _files(kit / "assignments", "assignments")
    files |= _files(kit / ("solutions" if checkout() else "assignments"), "solutions", (FILE_NAME,))
    changes = _add_missing(root, files)
    (root / "submitted").mkdir(exist_ok=True)
    course_seed(root / PRIVATE_FOLDER)
    if shared:
        # SQLite would make the gradebook writable by its first user alone.
        (root / "gradebook.db").touch()
        for name in ("autograded", "feedback", "reports"):
            (root / name).mkdir(exist_ok=True)
        share(root)
    return changes
