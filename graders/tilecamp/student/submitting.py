"""`tilecamp.submit`: handing a task in to the course's server, and reading the feedback."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec

from tilecamp.capture.hand_in import read_regular_file
from tilecamp.files import write_whole
from tilecamp.messages import preferred_language
from tilecamp.records.base import Record
from tilecamp.records.clues import Stop
from tilecamp.records.errors import UsageError
from tilecamp.records.stored import read_stored
from tilecamp.server.client import ServerClient, ServerRefused, connect
from tilecamp.server.login import ServerError
from tilecamp.server.protocol import Feedback, Receipt, RetryKey, Upload
from tilecamp.student.checking import existing_folder
from tilecamp.student.notebook import news_line, present, show_lines, validating, without_traceback
from tilecamp.student.progress import LastHandIn, remember_hand_in
from tilecamp.student.receipts import earlier_receipt_lines, feedback_lines, feedback_text, receipt_lines
from tilecamp.student.runners.remote import task_in
from tilecamp.student.sending import files_to_submit
from tilecamp.student.submissions import work_digest

FORMAT = 1
FILE_NAME = ".tilecamp-submit.json"


class Unfinished(Record, frozen=True):
    """A hand-in whose feedback has not been shown yet. Submitting again repeats its key."""

    format: int
    key: RetryKey
    received: bool = False


def submit(folder: str | os.PathLike[str] = ".", *, wait: bool = True, send: bool = True) -> Feedback:
    """Hand in a task's folder as it is now saved, show the receipt, and wait for the feedback.

    With `send=False`, nothing is handed in, and the feedback is that of the last hand-in.
    Raises UserError if the server cannot be reached, or refuses.
    """
    language = preferred_language()
    with without_traceback():
        path = existing_folder(folder)
        receipt = None
        if send:
            receipt, left_out = hand_in(path)
            show_lines(receipt_lines(receipt, left_out, language))
        return present(
            lambda: feedback_on(path, receipt, wait),
            "student/feedback.html",
            lambda feedback: feedback_text(feedback, language, with_receipt=not send),
            lambda feedback: True,
            waiting_key="client_grading",
            receipt_lines=None if send else earlier_receipt_lines,
            feedback_lines=feedback_lines,
        )


def hand_in(folder: Path) -> tuple[Receipt, list[str]]:
    """The receipt, and the names that were not sent. However often this is cut short, it is one attempt."""
    if validating():
        raise UsageError("client_not_under_validate")
    task = _task(folder)
    files, left_out = files_to_submit(folder)
    with news_line() as waiting:
        server = connect(waiting)
        try:
            return _send(server, folder, task, files), left_out
        except ServerRefused as refused:
            if refused.refusal.key != "serve_key_reused":
                raise
        earlier = _unfinished(folder)
        _finish(folder)
        if earlier and earlier.received:
            return _send(server, folder, task, files), left_out
    # The student does not know that they have used an attempt, so the next is for them to decide on.
    raise UsageError("client_arrived_earlier", task=task)


def feedback_on(folder: Path, receipt: Receipt | None, wait: bool) -> Feedback:
    """On that hand-in, or on the newest."""
    task = _task(folder)
    try:
        with news_line() as waiting:
            feedback = connect(waiting).feedback(task, receipt.id if receipt else "", wait)
    except ServerError as error:
        if receipt:
            raise ServerError("client_feedback_later", reason=error) from None
        raise
    if receipt or ((earlier := _unfinished(folder)) and earlier.received):
        _finish(folder)
    return feedback


def _task(folder: Path) -> str:
    if task := task_in(folder):
        return task
    raise UsageError("client_not_a_task", folder=folder.resolve())


def _send(server: ServerClient, folder: Path, task: str, files: dict[str, bytes]) -> Receipt:
    """The key is on disk before the server has it."""
    if not (started := _unfinished(folder)):
        started = Unfinished(FORMAT, secrets.token_hex(16))
        _keep(folder, started)
    work = work_digest(folder, task)
    try:
        receipt = server.submit(task, Upload(started.key, files))
    except ServerError as error:
        if isinstance(error, ServerRefused) or error.key != "client_unreachable":
            raise
        raise ServerError("client_no_receipt", url=server.login.url) from None
    _keep(folder, Unfinished(FORMAT, started.key, received=True))
    remember_hand_in(folder, LastHandIn(receipt.time.astimezone(), work))
    return receipt


def _unfinished(folder: Path) -> Unfinished | None:
    with suppress(OSError, ValueError, Stop):
        return read_stored(read_regular_file(folder / FILE_NAME, FILE_NAME), Unfinished, FORMAT)
    return None


def _keep(folder: Path, unfinished: Unfinished) -> None:
    """A full disk must not keep a student from handing in."""
    with suppress(OSError):
        write_whole(folder / FILE_NAME, msgspec.json.encode(unfinished))


def _finish(folder: Path) -> None:
    with suppress(OSError):
        (folder / FILE_NAME).unlink()
