"""Whether a case is worth looking at, or its tensors are slivers in a field of padding."""

import math
from collections.abc import Iterable

from tilecamp.exercises.cases import volume
from tilecamp.exercises.spec import Case
from tilecamp.tools.trace.layers import padding_of
from tilecamp.tools.watch.run import WatchedRun

ENOUGH_FULLNESS = 1 / 3
SHORT_AXIS = 16
"""A case with shorter axes is likely to be a sliver. So is a launch whose tensors have fewer elements."""


def fullness(run: WatchedRun) -> float:
    """The least share that a tensor has of the field that its tiles cover, up to ENOUGH_FULLNESS."""
    shares = [ENOUGH_FULLNESS]
    for number, launch in enumerate(run.launches):
        for tensor in launch.tensors:
            padding = padding_of(
                tensor, [each for each in run.by_launch[number] if each.tensor == tensor.name]
            )
            ends = (padding.max(axis=0, initial=0) + 1).tolist()
            shares.append(
                math.prod(size / max(size, end) for size, end in zip(tensor.shape, ends, strict=False))
            )
    # A kernel that tests its own indices makes no padding.
    largest = max((math.prod(each.shape) for launch in run.launches for each in launch.tensors), default=0)
    return min(*shares, ENOUGH_FULLNESS * largest / SHORT_AXIS)


def is_sliver(run: WatchedRun) -> bool:
    return fullness(run) < ENOUGH_FULLNESS


def roomiest_first(cases: Iterable[Case]) -> list[Case]:
    """Without running them: those with the fewest short axes, and of those the smallest."""
    return sorted(
        cases, key=lambda case: (sum(size < SHORT_AXIS for size in case.sizes.values()), volume(case))
    )
