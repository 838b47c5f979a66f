"""A Mark: all that grading found out about one hand-in, kept as one file in its autograded folder.

Writing that file is the one step that makes a grading count. The graded notebook, the gradebook's rows
and the feedback page are worked out from it, so a run that is cut short leaves the next one nothing to guess.
"""

from pathlib import Path

import msgspec

from tilecamp.classroom.course import CourseError
from tilecamp.files import make_folders, write_whole
from tilecamp.records import Record, Versioned, json_document
from tilecamp.report import Device, Finding, Report

FORMAT = 1
FILE_NAME = "mark.json"
REPORT_NAME = "report.json"


class Paper(Record, frozen=True, kw_only=True):
    """What a hand-in holds for people to read."""

    timestamp: str = ""
    secret: str = ""
    """The name under which the student fetches feedback from the exchange."""
    answers: dict[str, str | None] = {}
    """The text of each answer cell: empty if nothing was written, None if a person must look for it."""
    sources: dict[str, str] = {}
    notes: tuple[Finding, ...] = ()


class Origin(Record, frozen=True):
    """When and under what an exercise was judged."""

    judged: str
    seed: str
    device: Device
    versions: dict[str, str]


class Mark(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    student: str
    task: str
    hand_in: str
    """A digest of the code and the logs."""
    conditions: str
    """A digest of the version, the settings and the seed."""
    judged: str
    """When the Report was made."""
    seed: str = ""
    """The fingerprint of the course's seed."""
    report: Report
    older: dict[str, Origin] = {}
    """For each exercise whose result a regrade of other exercises carried over."""
    paper: Paper
    waiting: dict[str, Finding] = {}
    """The cells that the last attempt could not grade, and why. `report` may hold an earlier result."""
    same_log: dict[str, tuple[str, ...]] = {}
    """For a log's cell, the other students who handed in that log."""
    review: tuple[str, ...] = ()
    """Cells whose manual mark was given for other work, until the gradebook has been told so."""
    entered: bool = False
    """Whether the gradebook and the other files agree with this Mark."""

    def origin(self, exercise: str) -> Origin:
        return self.older.get(
            exercise, Origin(self.judged, self.seed, self.report.device, self.report.versions)
        )


def read_mark(folder: Path) -> Mark | None:
    """None if there is none, or it is damaged. One from a later tilecamp raises, and so is not replaced."""
    path = folder / FILE_NAME
    try:
        data = path.read_bytes()
        stored = msgspec.json.decode(data, type=Versioned).format
        if stored != FORMAT:
            raise CourseError("class_mark_format", path=path, stored=stored, known=FORMAT)
        return msgspec.json.decode(data, type=Mark)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_mark(folder: Path, mark: Mark, mode: int) -> None:
    write_files(folder, {FILE_NAME: json_document(mark)}, mode)


def write_files(folder: Path, files: dict[str, bytes], mode: int) -> None:
    """Replace, each in one step, the files that differ. The caller holds the task's lock."""
    make_folders(folder)
    for leftover in folder.glob(".*.partial"):
        leftover.unlink()
    for name, data in files.items():
        path = folder / name
        if not path.is_file() or path.read_bytes() != data:
            write_whole(path, data, mode)
