"""`nbgrader collect`: copying out of a folder that students can write to, even while it is being read."""

import contextlib
import fnmatch
import glob
import os
import pwd
import secrets
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from tilecamp import limits
from tilecamp.capture.hand_in import MOST_ENTRIES
from tilecamp.classroom.adapters.exchange import all_inbound
from tilecamp.classroom.adapters.nbgrader import Inbound, open_gradebook
from tilecamp.classroom.course import Course, CourseError, told, usable_id
from tilecamp.classroom.grading import gradebook
from tilecamp.classroom.grading.attempts import REPLACED, best_counts, folders
from tilecamp.classroom.grading.groups import members, require_groups
from tilecamp.classroom.grading.submission import (
    NOT_COLLECTED,
    TIMESTAMP,
    handed_in_at,
    sent_at,
    timestamp_text,
)
from tilecamp.files import make_folders, share, sync, write_folder
from tilecamp.records.clues import printable

DEPTH = 2 * limits.HAND_IN_DEPTH


def collect(exchange: Any, entries: list[Inbound], unreadable: list[str]) -> bool:
    """Whether every hand-in that nbgrader chose is now under submitted/."""
    course, log = Course(exchange.coursedir), exchange.log
    task = course.coursedir.assignment_id
    if glob.has_magic(task) and task not in course.task_names():
        # nbgrader would put every task's hand-ins in one folder, with the pattern for its name.
        log.error(told("collect_one_task", known=", ".join(course.task_names())))
        return False
    require_groups(course, task)
    for name in unreadable:
        log.warning(told("class_inbound_ignored", name=name))
    if not entries:
        log.warning(told("class_inbound_empty", task=task))
    complete, sent = True, defaultdict(list)
    for each in all_inbound(exchange, task):
        sent[each.student].append(each)
    with course.lock(task, log.warning), open_gradebook(course.coursedir) as book:
        collected = {*course.students("submitted", task)}
        for entry in entries:
            if not usable_id(entry.student):
                log.warning(told("class_inbound_ignored", name=entry.path.name))
                continue
            due = gradebook.deadline(book, task, entry.student).due
            steps = [(entry, partial(_collect_one, exchange, course, entry, sent, collected, due))]
            if best_counts(course):
                steps += [
                    (each, partial(_keep_attempt, exchange, course, each)) for each in sent[entry.student]
                ]
            for source, step in steps:
                try:
                    step()
                except (OSError, CourseError) as error:
                    log.error(told("class_not_collected", name=source.path.name, reason=error))
                    complete = False
    return complete


def _fits_group(
    exchange: Any,
    course: Course,
    entry: Inbound,
    sent: Mapping[str, list[Inbound]],
    collected: set[str],
    due: datetime | None,
) -> bool:
    """Whether to go on with a member's entry. The rules for one student's attempts hold across a group."""
    task, student, log = course.coursedir.assignment_id, entry.student, exchange.log
    others = [each for each in members(course, task, student) if each != student]
    earlier = sorted(collected.intersection(others))
    if earlier and student not in collected and not (exchange.update or exchange.before_duedate):
        log.info(told("groups_has_hand_in", student=student, other=earlier[0]))
        return False
    if not (others and due and entry.time > due):
        return True
    on_time = [each for each in earlier if not _is_late(sent_at(course, task, each), due)]
    on_time += [each for each in others if any(one.time <= due for one in sent.get(each, ()))]
    if on_time and exchange.before_duedate and all(each.time > due for each in sent[student]):
        log.info(told("groups_late_left", student=student, other=on_time[0]))
        if _is_late(sent_at(course, task, student), due):
            keep_replaced(course, course.folder("submitted", task, student), f"{student}/{task}")
        return False
    if (
        on_time
        and not exchange.before_duedate
        and _wanted(exchange, entry, course.folder("submitted", task, student), due)
    ):
        log.warning(told("groups_late_replaces", student=student, other=on_time[0], task=task))
    return True


def _keep_attempt(exchange: Any, course: Course, entry: Inbound) -> None:
    """Unless the course has it already. The first to be had goes under submitted/."""
    task = course.coursedir.assignment_id
    destination = course.folder("submitted", task, entry.student)
    if entry.time in map(handed_in_at, folders(course, task, entry.student)):
        return
    recover(destination)
    draft = drafted(exchange, entry, destination)
    if os.path.lexists(destination):
        keep_replaced(course, draft, f"{entry.student}/{task}")
    else:
        draft.rename(destination)
    exchange.log.info(told("attempt_collected", student=entry.student, time=entry.time))


def _collect_one(
    exchange: Any,
    course: Course,
    entry: Inbound,
    sent: Mapping[str, list[Inbound]],
    collected: set[str],
    due: datetime | None,
) -> None:
    """`sent` is all that each student has in the exchange, oldest first. `due` includes any extension.

    `collected` has those who had a folder before this run.
    """
    if not (best_counts(course) or _fits_group(exchange, course, entry, sent, collected, due)):
        return
    log, on_time = exchange.log, [each for each in sent[entry.student] if due and each.time <= due]
    if exchange.before_duedate and on_time:
        # nbgrader's own choice knows nothing of extensions.
        entry = on_time[-1]
    task = course.coursedir.assignment_id
    destination = course.folder("submitted", task, entry.student)
    recover(destination)
    if not _wanted(exchange, entry, destination, due):
        key = (
            "class_nothing_newer" if exchange.update or exchange.before_duedate else "class_collected_before"
        )
        log.info(told(key, student=entry.student))
        return
    late, had_work = _is_late(entry.time, due), os.path.lexists(destination)
    have = handed_in_at(destination) if had_work else None
    # It was imported, or came through the course's server.
    only_copy = had_work and have not in [each.time for each in sent[entry.student]]
    draft = drafted(exchange, entry, destination)
    about = {"student": entry.student, "task": task, "due": due, "time": entry.time}
    if had_work and best_counts(course):
        keep_replaced(course, destination, f"{entry.student}/{task}")
    elif only_copy:
        kept = keep_replaced(course, destination, f"{entry.student}/{task}")
        turns_late = late and not _is_late(have, due)
        key = "collect_late_replaces_kept" if turns_late else "collect_replaces_kept"
        log.warning(told(key, folder=kept, **about))
    elif late and on_time and not best_counts(course):
        log.warning(told("collect_late_replaces", earlier=on_time[-1].time, **about))
    if os.path.lexists(destination):
        destination.rename(beside(destination, "old"))
    draft.rename(destination)
    recover(destination)
    log.info(told("class_collected", student=entry.student, time=entry.time))


def keep_replaced(course: Course, folder: Path, name: str) -> Path:
    """Move a hand-in to the course's private folder, under `name`, and return where it now is."""
    kept = course.private / REPLACED / name / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    make_folders(kept.parent)
    shutil.move(folder, kept)
    return kept


def place_hand_in(course: Course, folder: Path, files: Mapping[str, bytes], name: str) -> None:
    """Make `folder` a hand-in of these files. An earlier one goes to `keep_replaced`, under `name`."""
    draft = beside(folder, "new")
    try:
        write_folder(draft, files)
        if course.coursedir.groupshared:
            share(draft)
        sync(*draft.rglob("*"), draft)
        if os.path.lexists(folder):
            keep_replaced(course, folder, name)
        draft.rename(folder)
        sync(folder.parent, folder.parent.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_late(time: datetime | None, due: datetime | None) -> bool:
    """Work without a time stamp is never late."""
    return bool(time and due and time > due)


def _wanted(exchange: Any, entry: Inbound, destination: Path, due: datetime | None) -> bool:
    if not os.path.lexists(destination):
        return True
    have = handed_in_at(destination)
    newer = have is None or entry.time > have
    if not exchange.before_duedate:
        return bool(exchange.update and newer)
    # What is there may have come by another way. Being on time comes first, and then being newer.
    was_late, is_late = _is_late(have, due), _is_late(entry.time, due)
    return newer if was_late == is_late else was_late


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


def drafted(exchange: Any, entry: Inbound, destination: Path) -> Path:
    """A whole copy of the hand-in, beside the place where it will go."""
    if not stat.S_ISDIR(entry.path.lstat().st_mode):
        raise CourseError("class_inbound_not_folder")
    draft, settings = beside(destination, "new"), exchange.coursedir
    with _opened(entry.path, os.O_DIRECTORY) as source:
        owner = os.fstat(source).st_uid
        if exchange.check_owner and (account := account_name(owner)) != entry.student:
            exchange.log.warning(told("class_other_owner", name=entry.path.name, owner=account))
        make_folders(destination.parent)
        copier = Copier(settings, owner, 1000 * settings.max_dir_size)
        copier.copy(source, draft, Path())
    (draft / TIMESTAMP).write_text(timestamp_text(entry.time))
    if copier.refused:
        names = "".join(printable(name, 200).replace("\n", " ") + "\n" for name in copier.refused[:100])
        (draft / NOT_COLLECTED).write_text(names, encoding="utf-8")
        exchange.log.warning(
            told("class_files_refused", student=entry.student, names=", ".join(copier.refused))
        )
    if settings.groupshared:
        share(draft)
    return draft


def account_name(user: int) -> str:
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
