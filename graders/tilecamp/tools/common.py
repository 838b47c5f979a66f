"""What the tools and checks share: workers, a device, a typed case, and how a failure is reported."""

import atexit
import os
import sys
from collections.abc import Iterable, Sequence
from functools import cache

from tilecamp.exercises.cases import parse_token
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.gpu.discovery import NO_DEVICE, NO_DRIVER, Card, find_gpu
from tilecamp.hardware.features import lacked_by
from tilecamp.messages import preferred_language, say
from tilecamp.records.errors import UsageError, UserError
from tilecamp.records.report import Finding
from tilecamp.records.settings import DEVICES, STUDENT_DEVICES, DeviceChoice
from tilecamp.sandbox.policy import IsolationError
from tilecamp.sandbox.pool import Pool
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


def needs_libraries(what: str) -> UsageError:
    return UsageError("thin_needs_libraries", name=what)


@cache
def shared_pool() -> Pool:
    """Workers that stay warm from one call to the next, and are confined where that is possible."""
    try:
        pool = Pool()
    except IsolationError as error:
        pool = Pool(confined=False)
        pool.why_unconfined = str(error)
    atexit.register(pool.close)
    return pool


def device_name(device: str | None) -> str:
    """The device that was asked for, by name or else in TILECAMP_DEVICE."""
    chosen = device or os.environ.get("TILECAMP_DEVICE") or "auto"
    if chosen not in STUDENT_DEVICES:
        raise UsageError("unknown_device", name=chosen)
    return chosen


def device_choice(device: str | None) -> DeviceChoice:
    """For what only this machine's workers can do. It ignores any other device in TILECAMP_DEVICE."""
    chosen = device_name(device)
    if chosen in DEVICES:
        return chosen
    if device:
        raise UsageError("device_only_checks", name=chosen)
    return "auto"


def chosen_card(device: str | None, exercise: Exercise | None = None) -> Card | None:
    """The GPU that `auto`, `cpu` or `cuda` stands for, if it suits the exercise. None means the simulator."""
    chosen = device_choice(device)
    found = None if chosen == "cpu" else find_gpu()
    if chosen == "cuda" and not isinstance(found, Card):
        raise UsageError("tool_needs_gpu", reason=found)
    if isinstance(found, str) and found not in (NO_DRIVER, NO_DEVICE):
        print(say("gpu_passed_over", preferred_language(), reason=found), file=sys.stderr)
    if not isinstance(found, Card):
        return None
    if exercise and (lacked := lacked_by(found.arch, exercise.needs)):
        about = {"id": exercise.id, "features": ", ".join(lacked), "name": found.name, "here": found.arch}
        print(say("gpu_lacks_feature", preferred_language(), **about), file=sys.stderr)
        return None
    return found
