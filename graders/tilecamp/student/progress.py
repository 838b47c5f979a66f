"""What was last found in a task's folder. Each verdict is tied to the files that it was given for."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from tilecamp.capture.hand_in import read_regular_file
from tilecamp.files import write_whole
from tilecamp.records.base import Record, Versioned
from tilecamp.records.clues import Stop
from tilecamp.records.report import Verdict
from tilecamp.records.stored import read_stored

FORMAT = 1
FILE_NAME = ".tilecamp-progress.json"

State = Verdict | Literal["unchecked", "changed"]
LogState = State | Literal["saved"]
"""A log is only "saved" until it has been marked."""


class Snapshot(Record, frozen=True):
    files: tuple[str, ...]
    digest: str


class LastCheck(Record, frozen=True):
    verdict: Verdict
    of: Snapshot


class LastLog(Record, frozen=True):
    verdict: Verdict | None
    """None if it was only made, and not marked."""
    log: Snapshot
    answers: Snapshot


class LastHandIn(Record, frozen=True):
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    work: str
    """The folder's `work_digest` at that time."""


class Progress(Record, frozen=True):
    format: int = FORMAT
    exercises: dict[str, LastCheck] = {}
    ready: Snapshot | None = None
    """Only 0.1.0 writes this: the answers and logs, when `ready` last found nothing missing."""
    logs: dict[str, LastLog] = {}
    """By the name of the log's cell, such as `tl_add_log`."""
    handed_in: LastHandIn | None = None
    """To the course's server."""


def snapshot(folder: Path, files: Iterable[str]) -> Snapshot:
    names, digest = tuple(sorted(files)), hashlib.sha256()
    for name in names:
        try:
            digest.update(hashlib.sha256(read_regular_file(folder / name, name)).digest())
        except (OSError, ValueError, Stop):
            digest.update(b"absent")
    return Snapshot(names, digest.hexdigest())


def unchanged(folder: Path, earlier: Snapshot | None) -> bool:
    return earlier is not None and snapshot(folder, earlier.files) == earlier


def state_of(folder: Path, checked: LastCheck | None) -> State:
    if checked is None:
        return "unchecked"
    return checked.verdict if unchanged(folder, checked.of) else "changed"


def log_state(folder: Path, progress: Progress, cell: str, file: str | None) -> LogState:
    """`file` is None for an instructor's exercise whose spec has not been run."""
    last = progress.logs.get(cell)
    files = [file] if file else last.log.files if last else ()
    if not all(os.path.lexists(folder / name) for name in files):
        return "not_implemented"
    if last and unchanged(folder, last.log):
        return (last.verdict or "saved") if unchanged(folder, last.answers) else "changed"
    if unchanged(folder, progress.ready):
        return "pass"
    return "saved" if files else "unchecked"


def read_progress(folder: Path) -> Progress:
    """Empty if it is missing or damaged. That of a later tilecamp is empty but for its format."""
    try:
        data = read_regular_file(folder / FILE_NAME, FILE_NAME)
        stored = msgspec.json.decode(data, type=Versioned).format
        return read_stored(data, Progress, FORMAT) if stored == FORMAT else Progress(stored)
    except (OSError, ValueError, Stop, RecursionError, msgspec.DecodeError):
        return Progress()


def remember(folder: Path, exercises: Mapping[str, LastCheck]) -> None:
    earlier = read_progress(folder)
    passed = all(each.verdict == "pass" for each in exercises.values())
    _write(
        folder,
        replace(
            earlier, exercises={**earlier.exercises, **exercises}, ready=earlier.ready if passed else None
        ),
    )


def remember_logs(folder: Path, logs: Mapping[str, LastLog]) -> None:
    earlier = read_progress(folder)
    _write(folder, replace(earlier, logs={**earlier.logs, **logs}))


def remember_hand_in(folder: Path, handed_in: LastHandIn) -> None:
    _write(folder, replace(read_progress(folder), handed_in=handed_in))


def _write(folder: Path, progress: Progress) -> None:
    """A folder that cannot be written to is checked all the same."""
    if progress.format == FORMAT:
        with suppress(OSError):
            write_whole(folder / FILE_NAME, msgspec.json.encode(progress))
