"""What every tool and check needs: workers, a device, and a way to refuse a request."""

import atexit
import os
from functools import cache

from tilecamp.clues import printable
from tilecamp.devices.cuda.probe import Card, find_gpu
from tilecamp.messages import preferred_language, say
from tilecamp.settings import DEVICES, DeviceChoice
from tilecamp.workers.policy import IsolationError
from tilecamp.workers.pool import Pool


class UsageError(ValueError):
    """The request cannot be met. The text says why, in the user's language."""

    def __init__(self, key: str, /, **values: object) -> None:
        shown = {name: printable(value, 600) for name, value in values.items()}
        super().__init__(say(key, preferred_language(), **shown))
        self.key = key


@cache
def shared_pool() -> Pool:
    """Workers that stay warm from one call to the next, and are confined where that is possible."""
    try:
        pool = Pool()
    except IsolationError:
        pool = Pool(confined=False)
    atexit.register(pool.close)
    return pool


def device_choice(device: str | None) -> DeviceChoice:
    """The device that was asked for, by name or else in TILECAMP_DEVICE."""
    chosen = device or os.environ.get("TILECAMP_DEVICE") or "auto"
    if chosen not in DEVICES:
        raise UsageError("unknown_device", name=chosen)
    return chosen


def chosen_card(device: str | None) -> Card | None:
    """The GPU that `auto`, `cpu` or `cuda` stands for, or None for the simulator."""
    chosen = device_choice(device)
    found = None if chosen == "cpu" else find_gpu()
    if chosen == "cuda" and not isinstance(found, Card):
        raise UsageError("tool_needs_gpu", reason=found)
    return found if isinstance(found, Card) else None
