"""The measures of a Budget. Each gives a Clue, at the line that spends most, if its limit is passed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from tilecamp.exercises.cases import least_bytes, least_elements, moved_once
from tilecamp.exercises.spec import Budget, Case, Exercise
from tilecamp.languages.interface import language_of
from tilecamp.records.clues import Clue, Site, clue
from tilecamp.records.counts import (
    GLOBAL_PIPES,
    SECTOR_BYTES,
    TMA_LOAD,
    WARP,
    WGMMA,
    Counted,
    LaunchCounts,
    Operation,
    Tally,
)
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.program import Allocate, Copy, Program

Work = list[tuple[Operation, Tally]]
MINOR_SHARE = 0.05
"""A tensor with less than this share of the traffic, such as one value a row, need not be coalesced."""
ORDINARY_SHARE = 0.4
"""Of the products' FLOPs, the most that other units may do. One of attention's two products is half."""
ATOMIC_SHARE = 0.25
"""Where atomics are required, they must be at least this many for each element of the smallest result."""


class Spending:
    """One Program, on one case, against its Budget."""

    def __init__(self, budget: Budget, exercise: Exercise, case: Case, program: Program) -> None:
        self._budget = budget
        self._program = program
        self._least_bytes = least_bytes(exercise, case)
        self._least_elements = least_elements(exercise, case)
        self._smallest_result = min(moved_once(each, case) for each in exercise.results)
        self._input_elements = sum(each.view.size for each in program.inputs)

    def planned(self) -> Iterator[Clue]:
        """What the Program shows without being run."""
        yield from self._launches([launch.site for launch in self._program.launches])
        yield from self._scratch(0, None)

    def counted(self, counted: Counted) -> Iterator[Clue]:
        """What one autotune candidate does when it runs."""
        launches = counted.launches
        work = [pair for launch in launches for pair in _work(launch)]
        accesses = _in_pipes(work, *GLOBAL_PIPES)
        last = launches[-1].site
        yield from self._launches([launch.site for launch in launches])
        yield from self._scratch(counted.workspace_bytes, launches[0].site)
        wasted = [*self._traffic(accesses, sum(counted.torch_bytes)), *self._coalescing(accesses)]
        # These three are views of one waste, so the first that shows it is enough.
        yield from wasted or [*self._sectors(accesses)] or [*self._idle(accesses)]
        yield from self._conflicts(_in_pipes(work, "SHARED"))
        yield from self._arithmetic(_in_pipes(work, "FMA", "SFU"))
        yield from self._grid(launches)
        yield from self._registers(launches)
        yield from [*self._shared_memory(work, accesses)] or self._requests(accesses)
        yield from self._tensor_cores(work, last)
        yield from self._product_bits(work)
        yield from self._atomics(work, last)
        yield from self._own_shuffles(work, last, bool(counted.emulated))
        yield from islice(self._shuffles(launches), 1)
        yield from self._own_barriers(last)
        yield from [*islice(self._own_roles(launches), 1)] or self._ring(launches)

    def _launches(self, sites: list[Site | None]) -> Iterator[Clue]:
        most = self._budget.launches
        if most is not None and len(sites) > most:
            yield clue("budget_launches", sites[most], count=len(sites), limit=most)

    def _scratch(self, workspace: int, kernel: Site | None) -> Iterator[Clue]:
        """`workspace` is the bytes that kernels allocate for themselves."""
        if self._budget.scratch is None:
            return
        program = self._program
        steps = (step for step in program.steps if isinstance(step, Allocate))
        allocations = dict(enumerate(steps, len(program.inputs)))
        spare = {storage: step.nbytes for storage, step in allocations.items()}
        for output in set(program.outputs):
            if output.storage in spare:
                spare[output.storage] -= output.size * DTYPES[output.dtype].itemsize
        if self._budget.padding:
            copies = [step for step in program.steps if isinstance(step, Copy)]
            for view in (*program.outputs, *(view for step in copies for view in (step.source, step.target))):
                spare.pop(view.storage, None)
        total, most = sum(spare.values()) + workspace, int(self._budget.scratch * self._least_bytes)
        if total > most:
            site = kernel if workspace else allocations[max(spare, key=spare.__getitem__)].site
            yield clue("budget_scratch", site, bytes=f"{total:,}", limit=f"{most:,}")

    def _traffic(self, accesses: Work, by_torch: int) -> Iterator[Clue]:
        most, by_torch = self._budget.traffic, 0 if self._budget.padding else by_torch
        moved = int(sum(tally.bytes for _, tally in accesses)) + by_torch
        if most is None or moved <= most * self._least_bytes:
            return
        lines: Counter[tuple[Site | None, str]] = Counter()
        for operation, tally in accesses:
            lines[operation.site, operation.tensor] += int(tally.bytes)
        copied = next((step.site for step in self._program.steps if isinstance(step, Copy)), None)
        lines[copied, "PyTorch"] += by_torch
        (site, name), share = lines.most_common(1)[0]
        yield clue(
            "budget_traffic",
            site,
            bytes=f"{moved:,}",
            times=f"{moved / self._least_bytes:.2f}",
            limit=f"{most:g}",
            name=name,
            share=f"{share:,}",
        )

    def _coalescing(self, accesses: Work) -> Iterator[Clue]:
        if (least := self._budget.coalescing) is None:
            return
        total = sum(tally.sectors for _, tally in accesses)
        major = [(operation, tally) for operation, tally in accesses if tally.sectors > MINOR_SHARE * total]
        for operation, tally in sorted(major, key=lambda pair: pair[1].fewest_sectors / pair[1].sectors)[:1]:
            if (share := tally.fewest_sectors / tally.sectors) < least:
                yield clue(
                    "budget_coalescing",
                    operation.site,
                    name=operation.tensor,
                    times=f"{1 / share:.1f}",
                    share=f"{share:.0%}",
                    limit=f"{least:.0%}",
                )

    def _sectors(self, accesses: Work) -> Iterator[Clue]:
        most = self._budget.sectors
        touched = SECTOR_BYTES * sum(tally.sectors for _, tally in accesses)
        if most is not None and touched > most * self._least_bytes:
            worst, tally = max(accesses, key=lambda pair: SECTOR_BYTES * pair[1].sectors - pair[1].bytes)
            times, used = f"{touched / self._least_bytes:.2f}", f"{tally.bytes / tally.sectors:.3g}"
            yield clue(
                "budget_sectors", worst.site, name=worst.tensor, times=times, limit=f"{most:g}", used=used
            )

    def _idle(self, accesses: Work) -> Iterator[Clue]:
        """Threads that name one element count once in `elements`, so repeating is the same as waiting."""

        def idle(tally: Tally) -> float:
            return max(WARP * tally.calls - tally.elements, 0)

        most, rate = self._budget.idle, sum(idle(tally) for _, tally in accesses) / self._least_elements
        if most is not None and rate > most:
            worst, tally = max(accesses, key=lambda pair: idle(pair[1]))
            count = f"{tally.elements / tally.calls:.0f}"
            yield clue(
                "budget_idle",
                worst.site,
                name=worst.tensor,
                count=count,
                rate=f"{rate:.1f}",
                limit=f"{most:g}",
            )

    def _requests(self, accesses: Work) -> Iterator[Clue]:
        most = self._budget.requests
        rate = WARP * sum(tally.requests for _, tally in accesses) / self._least_elements
        if most is not None and rate > most:
            worst, _ = max(accesses, key=lambda pair: pair[1].requests)
            yield clue(
                "budget_requests", worst.site, name=worst.tensor, rate=f"{rate:.0f}", limit=f"{most:g}"
            )

    def _conflicts(self, shared: Work) -> Iterator[Clue]:
        most = self._budget.conflicts
        elements = sum(tally.elements for _, tally in shared)
        passes = sum(tally.conflicts for _, tally in shared)
        if most is not None and passes * WARP > most * elements:
            worst, _ = max(shared, key=lambda pair: pair[1].conflicts)
            rate = f"{passes * WARP / elements:.1f}"
            yield clue("budget_conflicts", worst.site, name=worst.tensor, rate=rate, limit=f"{most:g}")

    def _arithmetic(self, work: Work) -> Iterator[Clue]:
        most = self._budget.arithmetic
        total, site = _by_line((each, max(tally.elements, WARP * tally.calls)) for each, tally in work)
        if most is not None and (rate := total / self._input_elements) > most:
            yield clue("budget_arithmetic", site, rate=f"{rate:.0f}", limit=f"{most:g}")

    def _grid(self, launches: Iterable[LaunchCounts]) -> Iterator[Clue]:
        def effort(launch: LaunchCounts) -> tuple[float, float]:
            totals = launch.totals()
            return sum(tally.flops for tally in totals), sum(tally.bytes for tally in totals)

        main, blocks, threads = max(launches, key=effort), self._budget.blocks, self._budget.threads
        if blocks is not None and (count := main.writing_blocks()) < blocks:
            yield clue("budget_blocks", main.site, count=count, limit=blocks)
        elif (most := self._budget.busiest) is not None and (share := main.busiest_share()) > most:
            yield clue("budget_busiest", main.site, share=f"{share:.0%}", limit=f"{most:.0%}")
        if threads is not None and main.threads < threads:
            yield clue("budget_threads", main.site, count=main.threads, limit=threads)

    def _registers(self, launches: Iterable[LaunchCounts]) -> Iterator[Clue]:
        most, worst = self._budget.registers, max(launches, key=lambda launch: launch.register_bytes)
        if most is not None and worst.register_bytes > most:
            yield clue("budget_registers", worst.site, bytes=f"{worst.register_bytes:,}", limit=f"{most:,}")

    def _shared_memory(self, work: Work, accesses: Work) -> Iterator[Clue]:
        if self._budget.shared_memory and not _in_pipes(work, "SHARED"):
            busiest, _ = max(accesses, key=lambda pair: (pair[1].requests, pair[1].calls))
            yield clue("budget_needs_shared_memory", busiest.site)

    def _tensor_cores(self, work: Work, kernel: Site | None) -> Iterator[Clue]:
        """A right result took its FLOPs somewhere. So the other units are counted, and no decoy can help."""
        wanted, needed = self._budget.tensor_cores, self._budget.product_flops
        products = [operation for operation, tally in _in_pipes(work, "TENSOR") if tally.calls]
        ordinary, site = _by_line((each, tally.flops) for each, tally in work if each.pipe != "TENSOR")
        if wanted is False and products:
            yield clue("budget_no_tensor_cores", products[0].site)
        elif wanted and not products:
            yield clue("budget_needs_tensor_cores", site or kernel)
        elif needed is not None and ordinary > ORDINARY_SHARE * needed:
            share, limit = f"{ordinary / needed:.0%}", f"{ORDINARY_SHARE:.0%}"
            yield clue("budget_tensor_share", site, flops=f"{ordinary:,}", share=share, limit=limit)

    def _product_bits(self, work: Work) -> Iterator[Clue]:
        most = self._budget.product_bits
        widths = {8 * each.shape[-1]: each.site for each, tally in _in_pipes(work, "TENSOR") if tally.calls}
        if most is not None and (bits := max(widths, default=0)) > most:
            yield clue("budget_wide_product", widths[bits], bits=bits, limit=most)

    def _atomics(self, work: Work, kernel: Site | None) -> Iterator[Clue]:
        most = self._budget.atomics
        total, site = _by_line((each, tally.elements) for each, tally in work if "atomic" in each.name)
        if most is not None and (rate := total / self._input_elements) > most:
            yield clue("budget_atomics", site, rate=f"{rate:.2f}", limit=f"{most:g}")
        in_global = int(sum(tally.elements for _, tally in _in_pipes(work, "ATOMIC")))
        size = self._smallest_result
        if self._budget.needs_atomics and in_global < ATOMIC_SHARE * size:
            yield clue("budget_needs_atomics", kernel, count=f"{in_global:,}", size=f"{size:,}")

    def _own_shuffles(self, work: Work, kernel: Site | None, emulated: bool) -> Iterator[Clue]:
        """In compiled code, a ready-made reduction is shuffles like any others."""
        if not self._budget.own_shuffles:
            return
        done = [operation for operation, tally in work if tally.calls]
        ready_made = [each for each in done if each.pipe == "REDUCE" or each.name == "reducer_update"]
        if ready_made:
            yield clue("budget_ready_made_reduction", ready_made[0].site)
        elif in_memory := [each for each in done if each.pipe in ("SHARED", "ATOMIC")]:
            yield clue("budget_only_registers", in_memory[0].site)
        elif emulated:
            yield clue("budget_uncounted", kernel)
        elif not any(each.name.startswith("shfl") for each in done):
            yield clue("budget_needs_shuffles", kernel)

    def _shuffles(self, launches: Iterable[LaunchCounts]) -> Iterator[Clue]:
        if (most := self._budget.shuffles) is None:
            return
        for launch in launches:
            shuffles = [(each, tally.calls) for each, tally in _work(launch) if each.name.startswith("shfl")]
            total, site = _by_line(shuffles)
            if (count := total // launch.blocks) > most:
                yield clue("budget_shuffles", site, count=count, limit=most)

    def _own_barriers(self, kernel: Site | None) -> Iterator[Clue]:
        missing = (language_of(each).reading.missing_barrier_setting(each) for each in self._program.kernels)
        if self._budget.own_barriers and (setting := next(filter(None, missing), "")):
            yield clue("budget_own_barriers", kernel, setting=setting)

    def _own_roles(self, launches: Sequence[LaunchCounts]) -> Iterator[Clue]:
        """While the compiler may not give warps roles, any roles in its code are the answer's own."""
        if not self._budget.own_roles:
            return
        missing = (language_of(each).reading.missing_role_setting(each) for each in self._program.kernels)
        if setting := next(filter(None, missing), ""):
            yield clue("budget_own_roles", launches[-1].site, setting=setting)
        for work in map(_work, launches):
            loads, products = ([each for each, _ in _in_pipes(work, pipe)] for pipe in ("LOAD", "TENSOR"))
            for load in (each for each in loads if each.name != TMA_LOAD):
                yield clue("budget_needs_tma", load.site, name=load.tensor)
            for product in (each for each in products if each.name != WGMMA):
                yield clue("budget_needs_wgmma", product.site)
            consumers = {warp for each in products for warp in each.warps}
            for load in loads:
                if both := consumers.intersection(load.warps):
                    yield clue("budget_needs_producer", load.site, warp=min(both))

    def _ring(self, launches: Iterable[LaunchCounts]) -> Iterator[Clue]:
        least, best = self._budget.ring, max(launches, key=lambda launch: launch.tma_bytes)
        if least is not None and best.tma_bytes < least:
            loads = (each.site for each in best.operations if each.name == TMA_LOAD)
            yield clue("budget_ring", next(loads, best.site), bytes=f"{best.tma_bytes:,}", limit=f"{least:,}")


def _work(launch: LaunchCounts) -> Work:
    """A block of less than a warp takes its elements a few at a time, and each turn counts as a call."""
    totals = launch.totals()
    if launch.threads < WARP:
        totals = [each._replace(calls=max(each.calls, each.elements / launch.threads)) for each in totals]
    return list(zip(launch.operations, totals, strict=True))


def _in_pipes(work: Work, *pipes: str) -> Work:
    return [(operation, tally) for operation, tally in work if operation.pipe in pipes]


def _by_line(amounts: Iterable[tuple[Operation, float]]) -> tuple[int, Site | None]:
    """The total, and the line with the most of it."""
    lines: Counter[Site | None] = Counter()
    for operation, amount in amounts:
        lines[operation.site] += int(amount)
    return lines.total(), max(+lines, key=lines.__getitem__, default=None)
