"""How much the simulator will do, and how many blocks it runs at a time.

Work is counted, not timed, so a verdict does not depend on the machine. A unit is one operation in one lane.

A loop or a launch is refused early, at its line, if its size or its first trips predict too much.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache

from tilecamp.languages.tilelang.interpreter.batch import BlockBatch
from tilecamp.languages.tilelang.interpreter.independence import independent_trips
from tilecamp.languages.tilelang.syntax import (
    Body,
    Call,
    Expression,
    Kernel,
    Load,
    Loop,
    Memory,
    Node,
    Parallel,
    Region,
    Statement,
    Store,
)
from tilecamp.records.clues import Site, Stop, clue

WORK_LIMIT = 5_000_000_000
"""For one case, over all its launches."""
FORECAST_WORK = WORK_LIMIT // 50
"""How much of a launch or a loop must have run before it is taken to predict the rest."""
STEP_WORK = 4000
"""What an operation costs however few lanes it has."""
ACCESS_STEPS = 3
BATCH_LANES = 1 << 17
"""The lanes that a batch aims at: few enough for the processor's cache."""
MOST_LANES = 1 << 24
MOST_ON_CHIP_ELEMENTS = 1 << 22
LEAVING = frozenset({"break_loop", "loop_break", "continue_loop", "thread_return"})

Known = Callable[[Expression], int | None]
"""The value of an expression if it is the same throughout a launch."""


def too_much_work(site: Site | None) -> Stop:
    return Stop(clue("tile_work_limit", site, limit=f"{WORK_LIMIT:,}"))


def spend(batch: BlockBatch, work: int) -> None:
    batch.machine.work += work
    if batch.machine.work > WORK_LIMIT:
        raise too_much_work(batch.site)


def paced(batch: BlockBatch, loop: Loop, trips: range, size: int) -> Iterator[range]:
    """A loop's trips, `size` at a time. Those that have run predict the rest, unless it may end early."""
    machine, before, overhead = batch.machine, batch.machine.work, batch.machine.overhead
    for done in range(0, len(trips), size):
        spent = machine.work - before
        foreseen = spent > FORECAST_WORK and not loop.operations & LEAVING
        if foreseen and before + spent * len(trips) // done > WORK_LIMIT:
            raise too_much_work(loop.site)
        is_steady = done > size and not loop.operations & LEAVING
        rest = (machine.overhead - overhead) * (len(trips) - done) // done if is_steady else 0
        machine.foresee_overhead(rest, loop.site)
        spend(batch, STEP_WORK)
        yield trips[done : done + size]


def require_room(batch: BlockBatch, lanes: int) -> None:
    if lanes > MOST_LANES:
        raise Stop(clue("tile_size_limit", batch.site, limit=f"{MOST_LANES:,}"))


@lru_cache(maxsize=4096)
def steps(statement: Statement) -> int:
    """The operations of a statement itself, without the statements inside it."""
    nodes = [node for part in statement.parts if isinstance(part, Expression) for node in part.walk()]
    accesses = sum(isinstance(node, Load) for node in nodes) + 4 * sum(
        isinstance(node, Region) for node in nodes
    )
    return 1 + sum(isinstance(node, Call) for node in nodes) + ACCESS_STEPS * accesses


def charge(batch: BlockBatch, statement: Statement) -> None:
    lanes = batch.blocks.size * math.prod(batch.extents)
    if batch.by_thread and batch.differs_between_threads(statement):
        lanes *= batch.threads.size
    batch.machine.overhead += steps(statement) * STEP_WORK
    spend(batch, steps(statement) * (STEP_WORK + lanes))


def least_work(body: Body, lanes: int, known: Known) -> int:
    """A lower bound on what running these statements will be charged."""
    total = 0
    for statement in body:
        total += steps(statement) * (STEP_WORK + lanes)
        if statement.operations & LEAVING:
            break
        if isinstance(statement, Loop):
            count = max(known(statement.extent) or 0, 0) // max(known(statement.step) or WORK_LIMIT, 1)
            if independent_trips(statement) is None:
                total += count * least_work(statement.body, lanes, known)
            elif count:
                total += least_work(statement.body, lanes * count, known)
        elif isinstance(statement, Parallel):
            count = math.prod(max(known(extent) or 0, 0) for extent in statement.extents)
            total += least_work(statement.body, lanes * count, known) if count else 0
    return total


def busiest_site(kernel: Kernel, lanes: int, known: Known) -> Site | None:
    """The line of the loop that takes most of a block's work, or else that of the kernel."""
    for statement in kernel.body:
        share = least_work((statement,), lanes, known) / least_work(kernel.body, lanes, known)
        if isinstance(statement, Loop) and share > 0.5:
            return statement.site
    return kernel.site


def _widest(node: Node, known: Known, threads: int) -> int:
    """The most lanes that one block opens at once. An extent that is not known yet counts as 1024."""
    inner = max((_widest(part, known, threads) for part in node.parts), default=1)
    if isinstance(node, Parallel | Region):
        own = math.prod(max(known(extent) or 1024, 1) for extent in node.extents)
        return (
            inner * own * (threads if isinstance(node, Region) and node.buffer.memory.scope == "local" else 1)
        )
    return inner


def stored_by_threads(node: Node) -> set[Memory]:
    """What is stored to outside T.Parallel, so that each thread may come to hold its own version."""
    if isinstance(node, Store):
        return {node.buffer.memory}
    return set() if isinstance(node, Parallel) else set[Memory]().union(*map(stored_by_threads, node.parts))


def blocks_per_batch(kernel: Kernel, on_chip_elements: int, known: Known) -> int:
    threads = math.prod(kernel.threads)
    by_lanes = BATCH_LANES // max(_widest(kernel, known, threads), threads)
    return max(1, min(by_lanes, MOST_ON_CHIP_ELEMENTS // max(on_chip_elements, 1)))
