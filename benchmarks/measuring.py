"""What the benchmark scripts share."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

from tilecamp.capture.hand_in import HandIn, read_hand_in
from tilecamp.exercises.spec import Exercise

SOLUTIONS = Path(__file__).parent.parent / "solutions"
FAST = Path(__file__).parent / "fast"
FAST_DECODING = FAST / "decoding"
"""The fast answers that make up a decoding step, which share code."""


def reference(exercise: Exercise) -> HandIn:
    return read_hand_in(SOLUTIONS / exercise.task)


def fast_answer(exercise: Exercise) -> HandIn | None:
    """The tuned answer, as if handed in under the exercise's own file name."""
    if (FAST_DECODING / exercise.file).exists():
        return read_hand_in(FAST_DECODING)
    path = FAST / f"{exercise.id}.py"
    return HandIn({exercise.file: path.read_text(encoding="utf-8")}) if path.exists() else None


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def interleaved(*actions: Callable[[], object], rounds: int) -> list[float]:
    """The median seconds of each action. They take turns, so a busy moment costs them all alike."""
    samples = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def show_ratio(name: str, ours: float, peer: float) -> None:
    print(f"{name}: {ours:.3f} s against {peer:.3f} s, ratio {ours / peer:.3f}", flush=True)
