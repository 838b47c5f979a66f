"""What only some GPU architectures can do."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Feature(NamedTuple):
    first: str
    """The oldest architecture that has it."""
    is_in: Callable[[int], bool]
    """Given an architecture's number, such as 90."""


FEATURES = {
    "cp.async": Feature("sm_80", lambda number: number >= 80),
    "bf16": Feature("sm_80", lambda number: number >= 80),
    "fp8": Feature("sm_89", lambda number: number >= 89),
    "wgmma": Feature("sm_90", lambda number: number == 90),
    "TMA": Feature("sm_90", lambda number: number >= 90),
    "setmaxnreg": Feature("sm_90", lambda number: number >= 90),
    "cluster": Feature("sm_90", lambda number: number >= 90),
    "tcgen05": Feature("sm_100", lambda number: number // 10 == 10),
}
"""`bf16` and `fp8` stand for tensor cores that multiply bfloat16 and 8-bit floats."""


def lacked_by(arch: str, features: Iterable[str]) -> list[str]:
    """Those of the features that the architecture lacks. It need not be one that a course can pin."""
    return [name for name in features if not FEATURES[name].is_in(int(arch.removeprefix("sm_")))]
