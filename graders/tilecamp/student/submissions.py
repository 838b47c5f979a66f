"""What this machine knows of a task's last hand-in, through nbgrader's exchange or the course's server."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tilecamp.capture.hand_in import read_hand_in
from tilecamp.classroom.adapters.exchange_folder import site_exchange, submitted_copies
from tilecamp.records.settings import FILE_NAME
from tilecamp.student.progress import LastHandIn, snapshot
from tilecamp.student.reflection import read_reflection


@dataclass(frozen=True)
class Submitted:
    time: datetime
    changed: bool
    """Whether an answer, a log or the reflection is now other than it was then."""


def work_digest(folder: Path, task: str) -> str:
    """Of all that the grader reads. Running a notebook's cells and saving it does not change this."""
    names = [each.name for each in folder.glob("*.log.json")]
    with suppress(OSError):
        names += read_hand_in(folder).sources
    files = snapshot(folder, names)
    return hashlib.sha256(ascii((files, read_reflection(folder, task).text)).encode()).hexdigest()


def last_submitted(
    folder: Path, task: str, to_server: LastHandIn | None, by_exchange: bool
) -> Submitted | None:
    sent = [to_server] if to_server else []
    copies = submitted_copies(Path(site_exchange().copies), task) if by_exchange else ()
    # A course that does not use tilecamp may have a task of the same name.
    if ours := [(time, path) for time, path in copies if os.path.isfile(path / FILE_NAME)]:
        time, copy = max(ours)
        sent.append(LastHandIn(time, work_digest(copy, task)))
    last = max(sent, key=lambda each: each.time, default=None)
    return Submitted(last.time, last.work != work_digest(folder, task)) if last else None
