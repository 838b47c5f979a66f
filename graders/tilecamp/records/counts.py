"""What each block of a launch did, as plain data. Nothing here is a time or an estimate."""

import math
from typing import Literal, NamedTuple

import numpy as np

from tilecamp import limits
from tilecamp.records.base import Record
from tilecamp.records.clues import Clue, Site, Text
from tilecamp.records.dtypes import Array
from tilecamp.records.program import WITH_BUFFERS, KernelLanguage
from tilecamp.records.requests import Call

WARP = 32
SECTOR_BYTES = 32
"""The least that moves between a multiprocessor and global memory."""
LINE_BYTES = 128
MOST_BLOCKS = 1 << 26
"""More than the simulator has the work limit to run."""

TMA_LOAD, WGMMA = "tma_load", "wgmma"
"""Names of operations that only compiled code has."""

Pipe = Literal["LOAD", "STORE", "ATOMIC", "SHARED", "FMA", "SFU", "REDUCE", "TENSOR", "SYNC", "START"]
GLOBAL_PIPES: tuple[Pipe, ...] = ("LOAD", "STORE", "ATOMIC")


class Tally(NamedTuple):
    """One operation's counts, in one block or summed over several."""

    calls: float = 0
    elements: float = 0
    flops: float = 0
    """One for each floating-point operation on an element, `exp` and division included; 2MNK for a product.

    Casts, comparisons and index arithmetic count nothing. Triton computes on padding, so that counts.
    """
    bytes: float = 0
    """Elements past an edge do not count. In NineToothed, a tile that is named again before any store counts
    once, since Triton merges those loads."""
    requests: float = 0
    """Instructions of one warp that reach global memory."""
    sectors: float = 0
    lines: float = 0
    """The sectors and cache lines that those requests touch, each request counted by itself."""
    fewest_sectors: float = 0
    """What the requests would touch if each one's bytes lay side by side."""
    tile_sectors: float = 0
    """The sectors touched, with the requests of one call counted together."""
    waits: float = 0
    """Loads that do not directly follow another, and so begin a new wait for memory."""
    conflicts: float = 0
    """The extra passes that shared memory makes because a warp's threads meet in a bank."""


class Operation(Record, frozen=True, omit_defaults=True):
    """One kind of work on one line."""

    site: Site | None
    name: Text
    pipe: Pipe
    tensor: Text = ""
    tensor_bytes: int = 0
    stages: int = 0
    """For a load into shared memory that a pipeline makes ahead of its use."""
    shape: tuple[int, ...] = ()
    """A product's M, N, K and bytes an element; a reduction's results and the length of each."""
    warps: tuple[int, ...] = ()
    """In compiled code, the warps of a block that do it."""


class Kind(Record, frozen=True, omit_defaults=True):
    """Blocks with equal counts."""

    counts: tuple[tuple[int, ...], ...]
    """A Tally for each of the launch's operations."""
    order: tuple[int, ...] = ()
    """The operations that one such block ran first, in order."""


class LaunchCounts(Record, frozen=True, kw_only=True):
    name: Text
    language: KernelLanguage
    site: Site | None
    grid: tuple[int, ...]
    threads: int
    shared_bytes: int
    """What a block declares, with a buffer for each stage of a pipeline."""
    register_bytes: int
    """The tiles that a block keeps in registers."""
    tma_bytes: int = 0
    """In compiled code, how much of a block's shared memory TMA ever fills."""
    footprint_bytes: int
    reread_bytes: int
    """The sectors of global memory that the first block touches, and what it reads more than once."""
    operations: tuple[Operation, ...]
    kinds: tuple[Kind, ...]
    runs: tuple[tuple[int, int], ...]
    """The counted blocks in order, as (kind, how many in a row)."""

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def has_buffers(self) -> bool:
        return self.language in WITH_BUFFERS

    def block_kinds(self) -> Array:
        return np.repeat(*np.array(self.runs, np.int64).reshape(-1, 2).T)

    def table(self) -> Array:
        """The counts by kind, operation and field of Tally."""
        shape = (len(self.kinds), len(self.operations), len(Tally._fields))
        return np.array([kind.counts for kind in self.kinds], np.int64).reshape(shape)

    def writing_blocks(self) -> int:
        """How many of the counted blocks write to global memory."""
        writes = np.array([each.pipe in ("STORE", "ATOMIC") for each in self.operations], bool)
        calls = self.table()[:, writes, Tally._fields.index("calls")]
        return sum(count for kind, count in self.runs if calls[kind].any())

    def busiest_share(self) -> float:
        """Of the counted blocks' global bytes, the largest share that one of them moves."""
        moves = np.array([each.pipe in GLOBAL_PIPES for each in self.operations], bool)
        moved = self.table()[:, moves, Tally._fields.index("bytes")].sum(1)[self.block_kinds()]
        return float(moved.max(initial=0) / max(moved.sum(), 1))

    def totals(self, kinds: Array | None = None) -> list[Tally]:
        """Each operation's counts, over all counted blocks or over blocks of the given kinds."""
        weights = np.bincount(self.block_kinds() if kinds is None else kinds, minlength=len(self.kinds))
        return [Tally(*row) for row in np.tensordot(weights, self.table(), 1).tolist()]


class Counted(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    launches: tuple[LaunchCounts, ...] = ()
    torch_bytes: tuple[int, ...] = ()
    """The traffic of each fill and copy that PyTorch does."""
    workspace_bytes: int = 0
    """The global memory that kernels allocate for themselves, as with T.alloc_global."""
    emulated: int = 0
    """How many of the launches were counted in their compiled code, since the simulator lacks something."""
    clues: tuple[Clue, ...] = ()
    finished: bool = True


class Count(Call[Counted], frozen=True):
    """With a Program and its inputs."""

    reply_bytes = 256 * limits.MIB

    arch: str
    choice: int = 0
    sampling: bool = False
    """Whether to run just a few blocks of each launch, on tensors of zeros. It needs no inputs."""
    by_warp: bool = True
    """Whether to count requests, sectors and bank conflicts, which takes most of the time."""
    ordered: bool = True
    """Whether what only the cost model reads must be right too: order, waits and the sectors of tiles."""


def checked(counted: Counted) -> Counted:
    """Raises ValueError unless the parts fit together."""
    for launch in counted.launches:
        counted_blocks = sum(count for _, count in launch.runs)
        known = all(0 <= kind < len(launch.kinds) and count > 0 for kind, count in launch.runs)
        ordered = all(0 <= at < len(launch.operations) for kind in launch.kinds for at in kind.order)
        if not (
            known and ordered and counted_blocks <= min(launch.blocks, MOST_BLOCKS) and launch.threads > 0
        ):
            raise ValueError(f"the counts of {launch.name} do not fit together")
        launch.table()
    return counted
