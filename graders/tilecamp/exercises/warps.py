"""What the exercises that give each row to one warp share."""

from tilecamp.exercises.budgets import has_long_rows
from tilecamp.exercises.spec import Budget, Case


def warps(count: int) -> dict[str, int]:
    """A case's options."""
    return {"WARPS": count}


def by_shuffles(case: Case, shuffles: int) -> Budget:
    """A row that starts inside a sector is 80% coalesced at best. A thread for each row gets 50% at most.

    Only short rows limit the `shuffles`, so that an answer may combine its lanes after each 32 columns.
    """
    if not has_long_rows(case):
        return Budget(shuffles=shuffles, waivable=True)
    blocks = -(-case.sizes["N"] // case.options["WARPS"])
    return Budget(
        own_shuffles=True,
        launches=1,
        scratch=0,
        traffic=1.5,
        idle=4,
        coalescing=0.6,
        blocks=min(blocks, 2),
        tensor_cores=False,
    )
