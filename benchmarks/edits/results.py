"""A verdict on one edit, and the files of JSON lines that hold them."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from tilecamp.judge.source_hash import source_hash
from tilecamp.records.report import ExerciseResult, Verdict

from .generator import Edit, digest

FORMAT = 1

Side = Literal["cpu", "gpu"]


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """`kind`, `line`, `message` and `case` are those of the first finding that is not a warning."""

    format: Literal[1] = FORMAT
    id: str
    side: Side
    source: str
    """A result for another `fingerprint` is out of date."""
    device: str
    verdict: Verdict
    compiled: str = ""
    kind: str = ""
    line: int | None = None
    message: str = ""
    case: str = ""
    kinds: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    """The tokens of the cases that failed."""
    ran: int = 0
    """How many cases were run."""


def fingerprint(edit: Edit, side: Side) -> str:
    """A GPU's verdict outlives a change of comments. A finding's line does not."""
    return source_hash(edit.exercise, edit.hand_in)[-8:] if side == "gpu" else digest(edit.source)


def result_of(edit: Edit, side: Side, device: str, judged: ExerciseResult) -> Result:
    found = sorted(judged.findings, key=lambda each: each.severity == "warning")
    shown = ("kind", "line", "message", "case")
    return Result(
        id=edit.id,
        side=side,
        source=fingerprint(edit, side),
        device=device,
        verdict=judged.verdict,
        compiled=judged.compiled,
        kinds=tuple(dict.fromkeys(each.kind for each in found)),
        failed=tuple(case.token for case in judged.cases if case.verdict == "fail" and not case.over_budget),
        ran=len(judged.cases),
        **{name: getattr(found[0], name) for name in shown if found},
    )


def read_results(paths: Iterable[Path], edits: Sequence[Edit], side: Side) -> dict[str, Result]:
    """The last result for each of these edits. A line that was cut short is left out, and so is run again."""
    named, found = {edit.id: edit for edit in edits}, {}
    for path in paths:
        for number, line in enumerate(path.read_bytes().splitlines(), 1):
            try:
                result = msgspec.json.decode(line, type=Result)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                print(f"{path}:{number} is left out: {error}", file=sys.stderr)
                continue
            edit = named.get(result.id)
            if edit and result.side == side and result.source == fingerprint(edit, side):
                found[result.id] = result
    return found


def append(path: Path, result: Result) -> None:
    with path.open("ab+") as file:
        file.seek(max(file.tell() - 1, 0))
        cut_short = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * cut_short + msgspec.json.encode(result) + b"\n")
