"""What every tool and check needs: workers and a device."""

import atexit
import os
import sys
from functools import cache
from typing import TYPE_CHECKING

from tilecamp.gpu.discovery import NO_DEVICE, NO_DRIVER, Card, find_gpu
from tilecamp.hardware.features import lacked_by
from tilecamp.messages import preferred_language, say
from tilecamp.records.errors import UsageError
from tilecamp.records.settings import DEVICES, STUDENT_DEVICES, DeviceChoice
from tilecamp.sandbox.policy import IsolationError
from tilecamp.sandbox.pool import Pool

if TYPE_CHECKING:
    from tilecamp.exercises.spec import Exercise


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


def chosen_card(device: str | None, exercise: "Exercise | None" = None) -> Card | None:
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
