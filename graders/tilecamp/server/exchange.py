"""Taking hand-ins from nbgrader's exchange as they arrive, under the same rules as any other."""

import logging
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tilecamp.classroom.adapters.exchange import all_inbound, collector_of
from tilecamp.classroom.adapters.nbgrader import Inbound
from tilecamp.classroom.collect import account_name, drafted
from tilecamp.classroom.course import CourseError, told
from tilecamp.classroom.grading.submission import NOT_COLLECTED, SECRET, TIMESTAMP
from tilecamp.classroom.grading.unread import is_archive
from tilecamp.files import folder_contents
from tilecamp.server.context import ServerContext
from tilecamp.server.refusals import RequestRefused
from tilecamp.server.served_course import CourseVersion
from tilecamp.server.slips import require_work
from tilecamp.server.submitting import accept, receipt_id, require_task

SETTLE_SECONDS = 2
"""`nbgrader submit` copies in place. A hand-in is whole once it has its last file and stops changing."""
LOOK_AGAIN_SECONDS = 60


class ExchangeWatcher:
    def __init__(self, context: ServerContext) -> None:
        self._context = context
        self._version: CourseVersion | None = None
        self._exchange: Any = None
        self._listed_at = 0.0
        self._inbound: list[tuple[str, Inbound]] = []
        self._left: dict[Path, tuple[float, str]] = {}
        """For each hand-in that was not taken: when to look at it again, and the reason that was logged."""

    def look(self) -> None:
        if not self._context.staff.rules.exchange:
            return
        for task, entry in self._listing():
            again, said = self._left.get(entry.path, (0, ""))
            known = self._context.ledger.find(receipt_id(entry.student, task, entry.path.name))
            if known or time.monotonic() < again:
                continue
            try:
                self._take(task, entry)
            except (OSError, CourseError, RequestRefused) as error:
                self._left[entry.path] = (time.monotonic() + LOOK_AGAIN_SECONDS, str(error))
                if str(error) != said:
                    line = told("class_not_collected", name=entry.path.name, reason=error)
                    logging.getLogger("tilecamp").warning(line)

    def _listing(self) -> list[tuple[str, Inbound]]:
        """A term's names take a while to parse, so the folder is listed only when it has changed."""
        if (version := self._context.staff) is not self._version:
            self._version, self._exchange, self._listed_at = version, collector_of(version.command), 0
            self._left.clear()
        inbound = Path(self._exchange.inbound_path)
        if not inbound.is_dir():
            return []
        if inbound.stat().st_mtime > self._listed_at - SETTLE_SECONDS:
            self._listed_at, tasks = time.time(), version.course.task_names()
            self._inbound = [(task, entry) for task in tasks for entry in all_inbound(self._exchange, task)]
        return self._inbound

    def _take(self, task: str, entry: Inbound) -> None:
        status, sent = entry.path.lstat(), entry.time.replace(tzinfo=UTC)
        age = time.time() - status.st_ctime
        if age < SETTLE_SECONDS or not (entry.path / SECRET).exists() or sent > datetime.now(UTC):
            if age > LOOK_AGAIN_SECONDS:
                raise CourseError("serve_inbound_unfinished")
            return
        # Anyone can put any name on a folder there. `nbgrader collect` only warns, but nobody watches here.
        if self._exchange.check_owner and (owner := account_name(status.st_uid)) != entry.student:
            raise CourseError("class_other_owner", name=entry.path.name, owner=owner)
        if not self._context.served.is_enrolled(entry.student):
            raise CourseError("class_not_enrolled", student=entry.student)
        require_task(self._context, task)
        with tempfile.TemporaryDirectory(dir=self._context.folder) as scratch:
            files = folder_contents(drafted(self._exchange, entry, Path(scratch, task)))
        del files[TIMESTAMP]
        # The student hears of no refusal here, so work that may be in what we did not read is taken.
        if NOT_COLLECTED not in files and not any(is_archive(name, data) for name, data in files.items()):
            require_work(self._context.staff, task, files)
        accept(self._context, entry.student, task, entry.path.name, files, sent)
