"""How a tool watches a simulated run: it gives the Machine an Observer, which hears of these events.

Blocks run side by side in batches. An array of counts has a number for each block of the current batch,
or one number for them all.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from tilecamp.records.base import Record
from tilecamp.records.clues import Site
from tilecamp.records.counts import Operation, Pipe
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.program import Count, KernelLanguage, View

Amount = Array | int | Callable[[], Array | int]
"""A count. One that depends on which thread takes which element is costly, and comes as a function."""
ACCESS_PIPES: dict[str, Pipe] = {"load": "LOAD", "store": "STORE", "atomic": "ATOMIC"}


@dataclass
class RunningLaunch:
    """One kernel on one grid. What a block keeps on the chip is fully known only when the launch ends."""

    name: str
    language: KernelLanguage
    site: Site | None
    grid: tuple[int, ...]
    threads: int
    shared_bytes: int = 0
    register_bytes: int = 0
    pipelined: dict[Operation, int] = field(default_factory=dict)
    """The stages of loads that turn out to be pipelined only after they have run."""
    tma_bytes: int = 0


@dataclass(frozen=True)
class GlobalAccess:
    """One load, store or atomic on global memory. What is costly is worked out only when it is called for."""

    operation: Operation
    """Its name is a key of ACCESS_PIPES."""
    view: View
    elements: Array | None
    """How many each block moves. None if every lane lies past the tensor's edge, so that it is skipped."""
    by_thread: Callable[[], tuple[Array, Array]]
    """The lanes' addresses and the threads' schedule, as `coalescing.requests` takes them."""
    offsets: Callable[[], Array]
    """By (block, lane): the elements of the storage that are moved, among IDLEs."""
    overhang: Callable[[], Array]
    """A row for each lane that the tensor's edge masks: its block's place in the batch, then its index."""
    calls: Array | int = 1
    """How many trips of a loop it stands for, in each block."""
    warps: int = 1
    """How many warps make each request, where `by_thread` has one thread that stands for all."""


class ProbeEvent(Record, frozen=True, kw_only=True):
    """One call of a probe."""

    kind: Literal["print", "dump", "assert"]
    site: Site | None
    launch: Count
    core: Count
    """The block's number, counted with the grid's first axis fastest."""
    block: str
    order: tuple[int, ...]
    """Sorts a block's events into the order of the kernel's text, with its loops unrolled."""
    who: str = ""
    """The thread or the iteration, as in `thread=5` or `i=3 j=0`. Empty for the block as a whole."""
    text: str = ""
    desc: Count = 0
    dtype: Annotated[str, Meta(pattern=f"^({'|'.join(DTYPES)})\\Z")] = "uint8"
    asked: Count = 0
    """The count in the call; zero for all."""
    found: Count = 0
    """How many of those elements the tensor has. `data` holds fewer if a limit cut it short."""
    data: bytes = b""
    unwritten: Count = 0
    """How many elements nothing had written. Only the simulator knows."""

    @property
    def key(self) -> tuple[Any, ...]:
        return self.launch, self.core, self.order, self.text

    @property
    def kept(self) -> int:
        return len(self.data) // DTYPES[self.dtype].itemsize


class Observer:
    """Override the events that you want. An event may raise Stop to end the run.

    Operations, accesses and probes are worked out only if some observer overrides them.
    """

    needs_order = True
    """Without it, one event may stand for many trips of a loop."""

    def launch_began(self, launch: RunningLaunch) -> None:
        pass

    def batch_began(self, blocks: range) -> None:
        """What follows is done by these blocks, which are numbered with the grid's first axis fastest."""

    def operation(self, operation: Operation, elements: Array, **tally: Amount) -> None:
        """Work on the chip: arithmetic, shared memory, a barrier. `tally` has more fields of a Tally."""

    def access(self, access: GlobalAccess) -> None:
        pass

    def wants_probe(self, kind: str, block: int) -> bool:
        """False spares the work of a print or a dump that this observer would drop."""
        return False

    def probe(self, event: ProbeEvent) -> None:
        """A block prints or dumps through `tilecamp.probes`. A failed assertion stops the run instead."""

    def launch_ended(self, launch: RunningLaunch) -> None:
        """A launch that is stopped does not end."""

    def launches_undone(self, count: int) -> None:
        """The last `count` launches that ended are taken back, and the emulator will run them again."""
