"""`nbgrader collect`: copying out of a folder that students can write to, even while it is being read."""

import contextlib
import fnmatch
import os
import pwd
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tilecamp import limits
from tilecamp.adapters.nbgrader import Inbound
from tilecamp.capture.hand_in import MOST_ENTRIES
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.submission import NOT_COLLECTED, TIMESTAMP, handed_in_at
from tilecamp.clues import printable
from tilecamp.files import make_folders, share

DEPTH = 2 * limits.HAND_IN_DEPTH


def collect(exchange: Any, entries: list[Inbound], unreadable: list[str]) -> bool:
    """Whether every hand-in that nbgrader chose is now under submitted/."""
    course, log = Course(exchange.coursedir), exchange.log
    task = course.coursedir.assignment_id
    for name in unreadable:
        log.warning(told("class_inbound_ignored", name=name))
    if not entries:
        log.warning(told("class_inbound_empty", task=task))
    complete = True
    with course.lock(task, log.warning):
        for entry in entries:
            if not usable_id(entry.student):
                log.warning(told("class_inbound_ignored", name=entry.path.name))
                continue
            destination = course.folder("submitted", task, entry.student)
            try:
                recover(destination)
                if _wanted(exchange, entry, destination):
                    _take(exchange, entry, destination)
                else:
                    key = "class_nothing_newer" if exchange.update else "class_collected_before"
                    log.info(told(key, student=entry.student))
            except (OSError, CourseError) as error:
                log.error(told("class_not_collected", name=entry.path.name, reason=error))
                complete = False
    return complete


def _wanted(exchange: Any, entry: Inbound, destination: Path) -> bool:
    if not os.path.lexists(destination):
        return True
    have = handed_in_at(destination)
    newer = have is None or entry.time > have
    return bool((exchange.update and newer) or (exchange.before_duedate and have != entry.time))


def beside(destination: Path, suffix: str) -> Path:
    return destination.with_name(f".{destination.name}.{suffix}")


def recover(destination: Path) -> None:
    """Undo what a collect that was cut short left behind."""
    old = beside(destination, "old")
    if old.exists() and not os.path.lexists(destination):
        old.rename(destination)
    for leftover in (old, beside(destination, "new")):
        if leftover.is_dir() and not leftover.is_symlink():
            shutil.rmtree(leftover)
        else:
            leftover.unlink(missing_ok=True)


def _take(exchange: Any, entry: Inbound, destination: Path) -> None:
    if not stat.S_ISDIR(entry.path.lstat().st_mode):
        raise CourseError("class_inbound_not_folder")
    draft, settings = beside(destination, "new"), exchange.coursedir
    with _opened(entry.path, os.O_DIRECTORY) as source:
        owner = os.fstat(source).st_uid
        if exchange.check_owner and (account := _account(owner)) != entry.student:
            exchange.log.warning(told("class_other_owner", name=entry.path.name, owner=account))
        make_folders(destination.parent)
        copier = Copier(settings, owner, 1000 * settings.max_dir_size)
        copier.copy(source, draft, Path())
    (draft / TIMESTAMP).write_text(f"{entry.time.isoformat(' ', 'microseconds')} UTC")
    if copier.refused:
        names = "".join(printable(name, 200).replace("\n", " ") + "\n" for name in copier.refused[:100])
        (draft / NOT_COLLECTED).write_text(names, encoding="utf-8")
        exchange.log.warning(
            told("class_files_refused", student=entry.student, names=", ".join(copier.refused))
        )
    if settings.groupshared:
        share(draft)
    if os.path.lexists(destination):
        destination.rename(beside(destination, "old"))
    draft.rename(destination)
    recover(destination)
    exchange.log.info(told("class_collected", student=entry.student, time=entry.time))


def _account(user: int) -> str:
    try:
        return pwd.getpwuid(user).pw_name
    except KeyError:
        return str(user)


@contextlib.contextmanager
def _opened(name: str | Path, flags: int = 0, folder: int | None = None) -> Iterator[int]:
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | flags, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@dataclass
class Copier:
    """Works from open folders and not from paths, so that nothing can be swapped for a link meanwhile."""

    settings: Any
    owner: int
    room: int
    entries: int = 0
    refused: list[str] = field(default_factory=list)

    def copy(self, source: int, destination: Path, within: Path) -> None:
        destination.mkdir(parents=True)
        with os.scandir(source) as listing:
            found = [entry for _, entry in zip(range(MOST_ENTRIES + 1), listing, strict=False)]
            sized = [(entry.name, entry.stat(follow_symlinks=False)) for entry in found]
        # Small files first, so that a data set or a virtual environment cannot crowd out the answer.
        for name, status in sorted(sized, key=lambda each: (stat.S_ISDIR(each[1].st_mode), each[1].st_size)):
            ours = within == Path() and name in (TIMESTAMP, NOT_COLLECTED)
            if ours or _matches(name, self.settings.ignore):
                continue
            self.entries += 1
            if self.entries > MOST_ENTRIES // 2:
                self.refused.append(f"{within}/…")
                return
            if stat.S_ISDIR(status.st_mode) and len(within.parts) < DEPTH:
                with contextlib.suppress(PermissionError), _opened(name, os.O_DIRECTORY, source) as inner:
                    self.copy(inner, destination / name, within / name)
                    continue
            elif stat.S_ISREG(status.st_mode):
                if not _matches(name, self.settings.include or ["*"]):
                    continue
                if (data := self._read(name, source)) is not None:
                    (destination / name).write_bytes(data)
                    continue
            self.refused.append(str(within / name))

    def _read(self, name: str, folder: int) -> bytes | None:
        limit = min(self.room, 1000 * self.settings.max_file_size or self.room)
        with contextlib.suppress(PermissionError), _opened(name, folder=folder) as descriptor:
            status = os.fstat(descriptor)
            # A hard link can put someone else's file in a student's folder.
            borrowed = status.st_nlink > 1 and status.st_uid != self.owner
            if stat.S_ISREG(status.st_mode) and not borrowed and status.st_size <= limit:
                self.room -= status.st_size
                with open(descriptor, "rb", closefd=False) as file:
                    return file.read(status.st_size)
        return None


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
