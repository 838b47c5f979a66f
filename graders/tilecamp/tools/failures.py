"""How a tool fails: on a kernel that it cannot run, or on a case that was typed wrongly."""

from collections.abc import Iterable, Sequence

from tilecamp.exercises.cases import parse_token
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.messages import preferred_language
from tilecamp.records.errors import UsageError, UserError
from tilecamp.records.report import Finding
from tilecamp.show.text import findings_text


class KernelFailed(UserError):
    """The function or its kernel is at fault, and not the request. The text is that of the findings."""

    def __init__(self, name: str, findings: Sequence[Finding]) -> None:
        self.name, self.findings = name, tuple(findings)
        super().__init__(self.text())

    def text(self, details: bool = False) -> str:
        return findings_text(self.findings, self.name, preferred_language(), details)


def exit_status_of(findings: Iterable[Finding]) -> int:
    """1 if the kernel is at fault, 2 if something that was asked for could not be done, and else 0."""
    severities = {found.severity for found in findings}
    return 1 if "error" in severities else 2 if "not_graded" in severities else 0


def typed_case(exercise: Exercise, token: str) -> Case:
    """The case that a user gave after `--case`. Raises UsageError."""
    try:
        return parse_token(exercise, token)
    except UserError as error:
        raise UsageError("bad_case", reason=error) from None
