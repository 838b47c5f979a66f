"""Budgets that many exercises share, and the pieces for making one that follows a case's shape.

A limit that is a ratio means little for a tiny tensor, so each rule here leaves small cases alone.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from tilecamp.exercises.cases import volume
from tilecamp.exercises.spec import Budget, BudgetRule, Case
from tilecamp.hardware.gpus import REGISTERS

BUSY = Budget(idle=8, traffic=16, waivable=True)
"""The threads share the work. Honest kernels idle under 1; a loop that every thread repeats idles 31."""
LEAN = replace(BUSY, idle=1.25)
"""It also rules out one thread for each row, with up to 16 rows in a block."""
REGISTER_BYTES = 4 * REGISTERS
"""All that a multiprocessor has."""
LEAN_ROWS = 16
"""Fewer rows than this leave threads idle even where several share each row."""
SECTOR_FLOATS = 8
"""Rows of a multiple of this length start on a sector, so that any tile of them can be coalesced."""
LONG_ROW = 256
MANY_ROWS = 129
"""More rows than any usual tile has."""


def row_length(case: Case) -> int:
    return [*case.sizes.values()][-1]


def has_long_rows(case: Case) -> bool:
    return row_length(case) >= LONG_ROW


def has_many_rows(case: Case) -> bool:
    return volume(case) // row_length(case) >= MANY_ROWS


def is_large(case: Case) -> bool:
    """Whether it has several times the elements of any usual tile."""
    return volume(case) >= 1 << 16


def over_blocks(budget: Budget, needed: bool) -> Budget:
    """The budget and, if `needed`, that one block may not do all the work."""
    return replace(budget, blocks=2) if needed else budget


def busy(
    covers: Callable[[Case], bool] = has_long_rows, splits: Callable[[Case], bool] = lambda case: False
) -> BudgetRule:
    """BUSY for the cases that it `covers`, with more than one block for those that it `splits`."""
    return lambda case: over_blocks(BUSY, splits(case)) if covers(case) else None


def whole(size: int, tile: int) -> int:
    """The size, rounded up to whole tiles."""
    return -(-size // tile) * tile


def rounded_up(limit: float) -> float:
    """To two decimals, for a finding to quote."""
    return math.ceil(round(limit * 100, 6)) / 100
