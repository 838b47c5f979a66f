"""Holds a right answer to a Budget, by the simulator's exact counts."""

from collections import Counter
from collections.abc import Iterator

from tilecamp.clues import Clue, Site, clue
from tilecamp.devices.profiling.client import Profiler
from tilecamp.devices.profiling.counts import GLOBAL_PIPES, SECTOR_BYTES, WARP, Counted, Operation, Tally
from tilecamp.dtypes import DTYPES
from tilecamp.exercises.cases import least_bytes
from tilecamp.exercises.spec import Budget, Case, Exercise
from tilecamp.judge.case_data import case_data
from tilecamp.program import Allocate, Copy, Program

Work = list[tuple[Operation, Tally]]
MINOR_SHARE = 0.05
"""A tensor with less than this share of the traffic, such as one value a row, need not be coalesced."""


def overspent(profiler: Profiler, exercise: Exercise, case: Case, program: Program) -> list[Clue]:
    """What the first autotune candidate that breaks the case's Budget spends too much of."""
    budget, least = exercise.budgets[case.budget], least_bytes(exercise, case)
    if found := list(_planned(budget, program, least)):
        return found
    for choice in range(program.choices):
        counted = profiler.count(program, case_data(exercise, case).inputs, choice)
        if not counted.finished:
            return [clue("budget_uncounted", next((seen.site for seen in counted.clues), None))]
        if found := list(_counted(budget, program, counted, least)):
            return found
    return []


def _planned(budget: Budget, program: Program, least: int) -> Iterator[Clue]:
    launches = program.launches
    if budget.launches is not None and len(launches) > budget.launches:
        site = launches[budget.launches].site
        yield clue("budget_launches", site, count=len(launches), limit=budget.launches)
    allocations = [step for step in program.steps if isinstance(step, Allocate)]
    (output,) = program.outputs
    others = [step for at, step in enumerate(allocations, len(program.inputs)) if at != output.storage]
    spare = sum(step.nbytes for step in allocations) - output.size * DTYPES[output.dtype].itemsize
    if budget.scratch is not None and spare > budget.scratch * least:
        largest = max(others or allocations, key=lambda step: step.nbytes)
        yield clue(
            "budget_scratch", largest.site, bytes=f"{spare:,}", limit=f"{int(budget.scratch * least):,}"
        )


def _counted(budget: Budget, program: Program, counted: Counted, least: int) -> Iterator[Clue]:
    work = [
        pair for launch in counted.launches for pair in zip(launch.operations, launch.totals(), strict=True)
    ]
    accesses = [(operation, tally) for operation, tally in work if operation.pipe in GLOBAL_PIPES]
    if budget.launches is not None and len(counted.launches) > budget.launches:
        site = counted.launches[budget.launches].site
        yield clue("budget_launches", site, count=len(counted.launches), limit=budget.launches)
    wasted: list[Clue] = []
    if budget.traffic is not None:
        wasted += _traffic(budget.traffic, program, accesses, sum(counted.torch_bytes), least)
    if budget.coalescing is not None:
        wasted += _coalescing(budget.coalescing, accesses)
    if budget.sectors is not None and not wasted:
        wasted += _sectors(budget.sectors, accesses, least)
    yield from wasted
    if budget.conflicts is not None:
        yield from _conflicts(budget.conflicts, [pair for pair in work if pair[0].pipe == "SHARED"])
    if budget.arithmetic is not None:
        yield from _arithmetic(budget.arithmetic, work, sum(each.view.size for each in program.inputs))
    if budget.blocks is not None:
        main = max(counted.launches, key=lambda launch: sum(tally.flops for tally in launch.totals()))
        if main.blocks < budget.blocks:
            yield clue("budget_blocks", main.site, count=main.blocks, limit=budget.blocks)
    if budget.shared_memory and not any(operation.pipe == "SHARED" for operation, _ in work):
        busiest, _ = max(accesses, key=lambda pair: pair[1].requests)
        yield clue("budget_needs_shared_memory", busiest.site)
    products = [operation for operation, tally in work if operation.pipe == "TENSOR" and tally.calls]
    if budget.tensor_cores is True and not products:
        yield clue("budget_needs_tensor_cores", counted.launches[-1].site)
    if budget.tensor_cores is False and products:
        yield clue("budget_no_tensor_cores", products[0].site)


def _traffic(most: float, program: Program, accesses: Work, by_torch: int, least: int) -> Iterator[Clue]:
    moved = int(sum(tally.bytes for _, tally in accesses)) + by_torch
    if moved <= most * least:
        return
    lines: Counter[tuple[Site | None, str]] = Counter()
    for operation, tally in accesses:
        lines[operation.site, operation.tensor] += int(tally.bytes)
    copied = next((step.site for step in program.steps if isinstance(step, Copy)), None)
    lines[copied, "PyTorch"] += by_torch
    (site, name), share = lines.most_common(1)[0]
    yield clue(
        "budget_traffic",
        site,
        bytes=f"{moved:,}",
        times=f"{moved / least:.2f}",
        limit=f"{most:g}",
        name=name,
        share=f"{share:,}",
    )


def _coalescing(least_share: float, accesses: Work) -> Iterator[Clue]:
    total = sum(tally.sectors for _, tally in accesses)
    major = [(operation, tally) for operation, tally in accesses if tally.sectors > MINOR_SHARE * total]
    for operation, tally in sorted(major, key=lambda pair: pair[1].fewest_sectors / pair[1].sectors)[:1]:
        if (share := tally.fewest_sectors / tally.sectors) < least_share:
            yield clue(
                "budget_coalescing",
                operation.site,
                name=operation.tensor,
                times=f"{1 / share:.1f}",
                share=f"{share:.0%}",
                limit=f"{least_share:.0%}",
            )


def _sectors(most: float, accesses: Work, least: int) -> Iterator[Clue]:
    touched = SECTOR_BYTES * sum(tally.sectors for _, tally in accesses)
    if touched > most * least:
        worst, tally = max(accesses, key=lambda pair: SECTOR_BYTES * pair[1].sectors - pair[1].bytes)
        times, used = f"{touched / least:.2f}", f"{tally.bytes / tally.sectors:.3g}"
        yield clue("budget_sectors", worst.site, name=worst.tensor, times=times, limit=f"{most:g}", used=used)


def _conflicts(most: float, shared: Work) -> Iterator[Clue]:
    elements = sum(tally.elements for _, tally in shared)
    passes = sum(tally.conflicts for _, tally in shared)
    if passes * WARP > most * elements:
        worst, _ = max(shared, key=lambda pair: pair[1].conflicts)
        rate = f"{passes * WARP / elements:.1f}"
        yield clue("budget_conflicts", worst.site, name=worst.tensor, rate=rate, limit=f"{most:g}")


def _arithmetic(most: float, work: Work, elements: int) -> Iterator[Clue]:
    lines: Counter[Site | None] = Counter()
    for operation, tally in work:
        if operation.pipe in ("FMA", "SFU"):
            lines[operation.site] += int(max(tally.elements, WARP * tally.calls))
    if (rate := lines.total() / elements) > most:
        yield clue("budget_arithmetic", lines.most_common(1)[0][0], rate=f"{rate:.0f}", limit=f"{most:g}")
