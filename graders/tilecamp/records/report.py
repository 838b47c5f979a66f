"""A Report: the judge's result. Everything that a person sees is a rendering of one."""

from typing import Literal

from tilecamp.messages import Language, Severity, catalogue, fill, in_language, say
from tilecamp.records.base import Record, json_document
from tilecamp.records.clues import Clue
from tilecamp.records.stored import read_stored

FORMAT = 1

Verdict = Literal["pass", "fail", "not_implemented", "not_graded"]
CompiledState = Literal["", "ran", "not_run", "off"]
"""What became of an answer's compiled code without a GPU. It is empty unless the simulator passed it."""


class Wording(Record, frozen=True):
    message: str
    hint: str = ""
    lesson: str = ""


class Finding(Record, frozen=True, kw_only=True):
    kind: str
    severity: Severity
    file: str | None = None
    line: int | None = None
    message: str
    hint: str = ""
    lesson: str = ""
    """Where the course teaches what is needed here."""
    zh: Wording
    source: str = ""
    """The text of the student's line."""
    case: str = ""
    """The label of the case that showed it."""
    again: str = ""
    """A command that runs that case again, and needs no secret."""
    detail: str = ""

    def wording(self, language: Language) -> Wording:
        return self.zh if language == "zh" else Wording(self.message, self.hint, self.lesson)


def finding(seen: Clue, *, source: str = "", case: str = "", again: str = "") -> Finding:
    """Put a Clue into words."""
    entry, cause = catalogue()[seen.key], catalogue().get(seen.values.get("traced_to", ""))
    nudge = cause if cause and cause.hint_en else entry

    def message(language: Language) -> str:
        values = in_language(seen.values, language)
        text, name = fill(getattr(entry, language), values), values.get("in_result")
        if reason := cause or catalogue().get(seen.values.get("because", "")):
            if text.endswith("]"):
                text += "。" if language == "zh" else "."
            text += " " + fill(getattr(reason, language), values)
        return say("in_result", language, name=name, text=text) if name else text

    return Finding(
        kind=entry.kind or seen.key,
        severity=entry.severity,
        file=seen.site.file if seen.site else None,
        line=seen.site.line if seen.site else None,
        message=message("en"),
        hint=fill(nudge.hint_en, seen.values),
        zh=Wording(message("zh"), fill(nudge.hint_zh, seen.values)),
        source=source,
        case=case,
        again=again,
        detail=seen.detail,
    )


class Device(Record, frozen=True):
    kind: Literal["cpu", "cuda", "native"]
    """`native` is a vendor's accelerator and libraries, which give no mark."""
    name: str
    arch: str
    """The GPU's architecture; for the simulator, the one whose limits were applied.

    For `native`, it is PyTorch's name for the type of device.
    """
    peak_gbps: float | None = None


class CaseResult(Record, frozen=True, kw_only=True):
    label: str
    token: str
    """What `tilecamp check --case` takes to run this case again."""
    group: str
    verdict: Verdict
    max_error: float | None = None
    over_budget: bool = False
    """Whether the result was right, and the case failed only for how it was reached."""


class GroupResult(Record, frozen=True):
    """Partial credit: a group earns its points when all of its cases pass."""

    name: str
    verdict: Verdict
    points: float | None
    max_points: float


class Table(Record, frozen=True):
    """Rows of text. A column's heading is a key into the message catalogue."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


class LogMark(Record, frozen=True, kw_only=True):
    """The mark for a benchmark log."""

    verdict: Verdict
    points: float | None
    max_points: float
    findings: tuple[Finding, ...] = ()
    device: str = ""
    table: Table | None = None
    identity: tuple[str, ...] = ()
    """Digests that two logs share only when one was copied from the other."""


class SpeedMark(Record, frozen=True, kw_only=True):
    """The mark for speed, from the grader's own timing."""

    verdict: Verdict
    points: float | None
    max_points: float
    findings: tuple[Finding, ...] = ()
    case: str = ""
    ratio: float | None = None
    """PyTorch's time divided by the answer's, so that more is faster."""
    microseconds: float | None = None
    peer_microseconds: float | None = None


class ExerciseResult(Record, frozen=True, kw_only=True):
    id: str
    task: str
    file: str
    verdict: Verdict
    points: float | None
    """Points for correctness. None, never zero, when a group is `not_graded` or the run was native."""
    max_points: float
    cases: tuple[CaseResult, ...] = ()
    groups: tuple[GroupResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    kernel_hash: str = ""
    former_hashes: tuple[str, ...] = ()
    """What logs from earlier releases may hold for the same kernels."""
    compiled: CompiledState = ""
    output: str = ""
    """The start of what the answer printed."""
    log: LogMark | None = None
    speed: SpeedMark | None = None

    def has_hash(self, logged: str) -> bool:
        return logged in (self.kernel_hash, *self.former_hashes)


class Report(Record, frozen=True, kw_only=True):
    format: int = FORMAT
    device: Device
    versions: dict[str, str]
    exercises: tuple[ExerciseResult, ...]
    findings: tuple[Finding, ...] = ()
    """Findings about the whole folder, such as a version that differs from the course's."""
    logs: dict[str, LogMark] = {}
    """The marks for logs that belong to a task as a whole, by their ids."""

    @property
    def exit_status(self) -> int:
        verdicts = {result.verdict for result in self.exercises}
        return 2 if "not_graded" in verdicts else 0 if verdicts <= {"pass"} else 1


def write_report(report: Report) -> bytes:
    return json_document(report)


def read_report(data: bytes) -> Report:
    """Decode a stored Report. Raises UserError if it is damaged, or from a later tilecamp."""
    return read_stored(data, Report, FORMAT)
