"""Taking a hand-in: the rules on attempts, and the receipt."""

import asyncio
import hashlib
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy.exc import SQLAlchemyError

from tilecamp import limits
from tilecamp.classroom.grading.groups import members
from tilecamp.classroom.grading.submission import TIMESTAMP, timestamp_text
from tilecamp.server.context import ServerContext
from tilecamp.server.ledger import LedgerEntry
from tilecamp.server.protocol import Receipt, Upload, files_digest
from tilecamp.server.refusals import RequestRefused
from tilecamp.server.slips import require_work
from tilecamp.server.tokens import Identity
from tilecamp.server.uploads import check_files, collected


def require_task(context: ServerContext, task: str) -> None:
    if task not in (known := context.staff.released):
        raise RequestRefused(404, "serve_unknown_task", task=task, known=", ".join(known))


def own_entries(context: ServerContext, task: str, student: str) -> list[LedgerEntry]:
    """Those of the student's group, oldest first."""
    return context.ledger.of(task, members(context.course, task, student))


def attempts_left(context: ServerContext, task: str, entries: list[LedgerEntry]) -> int | None:
    allowed = context.staff.rules.attempts_at(task)
    return max(0, allowed - sum(each.uses_attempt for each in entries)) if allowed else None


def receipt_id(student: str, task: str, key: str) -> str:
    return hashlib.sha256(ascii((student, task, key)).encode()).hexdigest()[:24]


async def submit(context: ServerContext, user: Identity, task: str, upload: Upload) -> Receipt:
    """The hand-in's time is that at which its last byte arrived."""
    return await asyncio.to_thread(_submit, context, user, task, upload, datetime.now(UTC))


def _submit(context: ServerContext, user: Identity, task: str, upload: Upload, time: datetime) -> Receipt:
    require_task(context, task)
    if user.staff and not context.served.is_enrolled(user.name):
        raise RequestRefused(403, "serve_not_enrolled", name=user.name)
    check_files(upload.files)
    files = collected(upload.files, context.course.coursedir)
    if not files:
        raise RequestRefused(400, "serve_no_files")
    require_work(context.staff, task, files)
    left_out = tuple(sorted(upload.files.keys() - files.keys()))
    return accept(context, user.name, task, upload.key, files, time, left_out)


def accept(
    context: ServerContext,
    student: str,
    task: str,
    key: str,
    files: Mapping[str, bytes],
    time: datetime,
    left_out: tuple[str, ...] = (),
) -> Receipt:
    """Raises RequestRefused, or OSError if it could not be stored. Either way nothing is kept."""
    name, digest = receipt_id(student, task, key), files_digest(files)
    group = members(context.course, task, student)
    with context.group_locks.setdefault((task, group[0]), threading.Lock()):
        if first := context.ledger.find(name):
            if first.receipt.digest != digest:
                raise RequestRefused(409, "serve_key_reused")
            return first.receipt
        due, closed = None, task in context.staff.rules.closed
        # Whether the work is late is settled from its time when it is entered, so it can do without this.
        with suppress(*() if closed else (SQLAlchemyError,)):
            due, closed = context.staff.dates(task, student)
        if closed:
            raise RequestRefused(403, "serve_task_closed", task=task)
        earlier = context.ledger.of(task, group)
        if (left := attempts_left(context, task, earlier)) == 0:
            allowed = context.staff.rules.attempts_at(task)
            raise RequestRefused(403, "serve_no_attempts", task=task, allowed=allowed)
        if sum(each.size for each in earlier) + sum(map(len, files.values())) > limits.STORED_BYTES:
            raise RequestRefused(413, "serve_store_full", task=task, size=limits.STORED_BYTES // limits.MIB)
        context.hand_in_rate.count(student)
        receipt = Receipt(
            id=name,
            task=task,
            student=student,
            time=time,
            digest=digest,
            attempt=1 + sum(each.uses_attempt for each in earlier),
            attempts_left=None if left is None else left - 1,
            left_out=left_out,
        ).against(due)
        context.ledger.add(receipt, {**files, TIMESTAMP: timestamp_text(time).encode()})
        context.marker.take_up(receipt)
    return receipt
