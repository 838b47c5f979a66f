"""One launch, read as a profile: its blocks laid out on the cores, and its cost by operation and by line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tilecamp.capture.hand_in import HandIn
from tilecamp.hardware.cost_model import H100, Chip, Estimate
from tilecamp.records.clues import Site
from tilecamp.records.counts import GLOBAL_PIPES, LaunchCounts, Operation, Tally
from tilecamp.records.dtypes import Array


@dataclass(frozen=True)
class ProfileRow:
    """An operation, or all those of a line. The counts are exact, and the cycles an estimate."""

    site: Site | None
    operations: tuple[Operation, ...]
    tally: Tally
    """On a line, `bytes` is global memory's alone."""
    cycles: float

    @property
    def coalescing(self) -> float | None:
        """The fewest sectors that its requests could touch, over those that they do."""
        return self.tally.fewest_sectors / self.tally.sectors if self.tally.sectors else None


def merged(site: Site | None, rows: Sequence[ProfileRow]) -> ProfileRow:
    tallies = [
        row.tally if row.operations[0].pipe in GLOBAL_PIPES else row.tally._replace(bytes=0) for row in rows
    ]
    operations = tuple(operation for row in rows for operation in row.operations)
    return ProfileRow(
        site, operations, Tally(*map(sum, zip(*tallies, strict=True))), sum(row.cycles for row in rows)
    )


def by_line(rows: Iterable[ProfileRow]) -> list[ProfileRow]:
    groups: dict[Site | None, list[ProfileRow]] = {}
    for row in rows:
        groups.setdefault(row.site, []).append(row)
    in_order = sorted(groups, key=lambda site: (site.file, site.line) if site else ("", 0))
    return [merged(site, groups[site]) for site in in_order]


class LaunchProfile:
    """Block b runs on core b modulo the number of cores, and takes that core's slots in turn."""

    def __init__(
        self, counts: LaunchCounts, hand_in: HandIn, index: int = 0, chip: Chip = H100, on_zeros: bool = False
    ) -> None:
        self.counts = counts
        self.hand_in = hand_in
        self.index = index
        """Its place among the launches of kernels with this name, from 0."""
        self.on_zeros = on_zeros
        """Whether the inputs were zeros in place of the case's, as they are in a sample."""
        self.estimate = Estimate(counts, chip)
        self.chip, self.cores, self.slots = self.estimate.chip, self.estimate.cores, self.estimate.resident
        counted = counts.block_kinds()
        self.counted_blocks = len(counted)
        self.kinds = np.resize(counted, counts.blocks)
        self.steps = (*counts.operations, Operation(counts.site, "start_block", "START"))
        """The operations, and one more for what a block costs before it does anything."""
        self._table = np.pad(counts.table(), ((0, 0), (0, 1), (0, 0)))
        self._table[:, -1, Tally._fields.index("calls")] = 1
        shares = np.array(
            [
                self.estimate.block_time([Tally(*each) for each in kind], self.slots).operations
                for kind in self._table[:, :-1].tolist()
            ]
        )
        lengths = shares.sum(axis=1)[self.kinds]
        wave = self.cores * self.slots
        ends = np.pad(lengths, (0, -len(lengths) % wave)).reshape(-1, wave).cumsum(axis=0).ravel()
        # The estimate knows that the last wave is thinner, so the timeline is fitted to it.
        scale = self.estimate.cycles / ends.max()
        self.shares: Array = shares * scale
        """The cycles of one block, by kind and step."""
        self.ends: Array = ends[: len(lengths)] * scale
        self.starts: Array = np.append(np.zeros(wave), self.ends)[: len(lengths)]

    @property
    def is_exact(self) -> bool:
        return self.counted_blocks == self.counts.blocks and not self.on_zeros

    def microseconds(self, cycles: float) -> float:
        return cycles / self.chip.gpu.megahertz

    def calls(self, kind: int) -> list[int]:
        return list(self._table[kind, :, Tally._fields.index("calls")].tolist())

    def rows(self, core: int | None = None) -> list[ProfileRow]:
        """Each step on one core or on all. Blocks overlap, so cycles are shares of the time that passes."""
        blocks = slice(None) if core is None else slice(core, None, self.cores)
        weights = np.bincount(self.kinds[blocks], minlength=len(self.shares))
        cycles = weights @ self.shares
        cycles *= self.ends[blocks].max() / cycles.sum()
        totals = np.tensordot(weights, self._table, 1).tolist()
        return [
            ProfileRow(step.site, (step,), Tally(*tally), float(spent))
            for step, tally, spent in zip(self.steps, totals, cycles, strict=True)
            if tally[0]
        ]

    @cached_property
    def operations(self) -> list[ProfileRow]:
        return self.rows()

    @cached_property
    def lines(self) -> list[ProfileRow]:
        return by_line(self.operations)

    @cached_property
    def total(self) -> ProfileRow:
        return merged(None, self.operations)

    @property
    def hot_spots(self) -> list[ProfileRow]:
        return sorted(self.lines, key=lambda row: -row.cycles)

    @property
    def sources(self) -> dict[str, str]:
        """The files that hold the kernel's lines."""
        names = dict.fromkeys(row.site.file for row in self.lines if row.site)
        return {name: self.hand_in.sources[name] for name in names if name in self.hand_in.sources}

    @property
    def peak_teraflops(self) -> float:
        """Tensor cores multiply 8-bit numbers at twice the rate that is listed, which is for 16 bits."""
        gpu, itemsizes = self.chip.gpu, [step.shape[3] for step in self.steps if step.pipe == "TENSOR"]
        return gpu.tensor_teraflops * (2 if 1 in itemsizes else 1) if itemsizes else gpu.teraflops

    @property
    def teraflops(self) -> float:
        return self.total.tally.flops / self.estimate.microseconds / 1e6

    @property
    def intensity(self) -> float | None:
        """FLOPs for each byte that the model takes to or from DRAM; None if either is zero."""
        flops, moved = self.total.tally.flops, self.estimate.dram_bytes
        return flops / moved if flops and moved else None
