"""`--pipe-all`: does a kernel give another result once nothing in it can overlap?"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from tilecamp.exercises.tolerance import epsilon
from tilecamp.formats.tensor_files import chunks
from tilecamp.gpu.client import Cuda
from tilecamp.judge.trial import is_race, severity
from tilecamp.records.base import Record
from tilecamp.records.clues import Clue, Stop
from tilecamp.records.dtypes import Array, bits, is_float
from tilecamp.records.program import Program
from tilecamp.simulator.client import Simulator
from tilecamp.tools.compare.rule import CHUNK, differences, widened

GPU_RUNS = 5
"""A race can pass by luck, so a GPU runs both versions several times."""
ROUNDING_ULPS = 4
LEAST_ROUNDING = 1e-4

Verdict = Literal["same", "rounding", "changed", "unsteady", "cured", "race_removed", "race_remains"]
"""How the synchronised kernel compares with the kernel as written.

- same: every bit is equal.
- rounding: they differ by no more than ROUNDING_ULPS or LEAST_ROUNDING, as with atomics.
- changed: it gives another result.
- cured: it runs to its end where the original stops.
- unsteady: it varies from run to run itself, so the race is between blocks or within a T.Parallel.
- race_removed, race_remains: on the simulator, whether barriers remove the race that was found.
"""


class SyncCheck(Record, frozen=True, kw_only=True):
    verdict: Verdict
    runs: int
    """Of each version."""
    changed: int = 0
    """The most elements that differ between the versions by more than rounding explains."""
    size: int = 0
    barriers: bool = True
    """False if a kernel has its own barriers between warps, so that none were added."""

    @property
    def faulty(self) -> bool:
        return self.verdict not in ("same", "rounding")


def _distance(ones: Sequence[Array], others: Sequence[Array]) -> tuple[int, int]:
    """How many elements differ by more than another order of adding explains, and how many differ at all."""
    far = near = 0
    for one, other in zip(ones, others, strict=True):
        dtype = one.dtype.name
        for left, right in zip(chunks(one, CHUNK), chunks(other, CHUNK), strict=True):
            count = int((bits(left) != bits(right)).sum())
            near += count
            if count and is_float(dtype):
                values = widened(left)
                finite = np.abs(values[np.isfinite(values)])
                _, rates = differences(values, widened(right), float(finite.mean()) if finite.size else 0)
                count = int((rates > max(ROUNDING_ULPS * epsilon(dtype), LEAST_ROUNDING)).sum())
            far += count
    return far, near


def _races(clues: Sequence[Clue]) -> bool:
    return any(map(is_race, clues))


def check_sync(
    device: Simulator | Cuda,
    versions: tuple[Program, Program],
    inputs: Sequence[bytes],
    first: Sequence[Array] | None,
    clues: Sequence[Clue],
    barriers: bool,
) -> tuple[SyncCheck, Sequence[Array]]:
    """The verdict, and the synchronised outputs. Raises Stop if the synchronised version does not finish.

    `versions` is the Program as written and synchronised. `first` and `clues` are from a run as written.
    """
    written, synchronised = versions
    calm = device.replay(synchronised, inputs)
    if not calm.outcome.finished:
        raise Stop(next(seen for seen in calm.outcome.clues if severity(seen) in ("error", "not_graded")))
    runs = GPU_RUNS if isinstance(device, Cuda) else 1
    size = sum(each.size for each in calm.outputs)
    changed, differing = _distance(calm.outputs, first) if first is not None else (0, 0)
    unsteady, stopped = 0, first is None
    for _ in range(runs - 1):
        again = device.replay(synchronised, inputs)
        unsteady = max(unsteady, _distance(calm.outputs, again.outputs)[0] if again.outputs else size)
        if not stopped:
            again = device.replay(written, inputs)
            stopped = not again.outcome.finished
            far, near = (0, 0) if stopped else _distance(calm.outputs, again.outputs)
            changed, differing = max(changed, far), max(differing, near)
    tests: tuple[tuple[object, Verdict], ...] = (
        (_races(calm.outcome.clues), "race_remains"),
        (_races(clues), "race_removed"),
        (unsteady, "unsteady"),
        (stopped, "cured"),
        (changed, "changed"),
        (differing, "rounding"),
    )
    verdict: Verdict = next((verdict for holds, verdict in tests if holds), "same")
    count = unsteady or changed or differing
    return SyncCheck(verdict=verdict, runs=runs, changed=count, size=size, barriers=barriers), calm.outputs
