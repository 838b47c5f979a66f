"""What the judge asks of a device's worker. Each request says which Programs and buffers go with it."""

from typing import ClassVar, Generic, TypeVar

from tilecamp import limits
from tilecamp.records.base import Record
from tilecamp.records.clues import Clue
from tilecamp.records.evidence import Evidence
from tilecamp.records.outcome import Outcome, Padding

R = TypeVar("R")


class Call(Record, Generic[R], frozen=True, tag=True):
    """A request to a worker, whose reply is an R."""

    reply_bytes: ClassVar[int] = 0
    """How much larger than a small record a reply may be, with its frames."""
    returns_outputs: ClassVar[bool] = False
    """Whether the reply has room for the outputs of the Program as well."""
    failure: ClassVar[str] = "a worker stopped"
    """How a GraderFault begins, if the worker is lost."""


class Replay(Call[Outcome], frozen=True):
    """With a Program and its inputs. The reply's frames are the outputs, if it finished."""

    returns_outputs = True

    arch: str
    choice: int = 0
    padding: Padding | None = None
    shuffle: int | None = None
    """For the simulator: the seed of the order in which blocks and threads reach their atomics."""
    patience: int | None = None
    """For the simulator: see `Machine.patience`."""


class Follow(Call[Evidence], frozen=True):
    """With a Program and its inputs: where some elements of an output came from."""

    reply_bytes = 64 * limits.MIB

    arch: str
    choice: int
    output: int
    elements: tuple[int, ...]
    """Their positions, with the last axis fastest. The first matters most."""
    by_blocks: bool
    """Whether to find the blocks that write the first, and follow only those."""


class Emulate(Call[Outcome], frozen=True):
    """Like Replay, for the compiled code."""

    returns_outputs = True

    arch: str
    choice: int = 0
    without: int | None = None
    """The position of one of the Suspects, to leave out."""


class Suspects(Call[tuple[Clue, ...]], frozen=True):
    """With a Program: what may make its compiled code differ from its source."""

    choice: int = 0


class HeadersWanted(Call[tuple[str, ...]], frozen=True):
    """With a Program: the names of the precompiled headers that its kernels would use."""

    arch: str
    choice: int = 0


class Precompile(Call[None], frozen=True):
    language: str
    arch: str
    name: str
    path: str


class Refusals(Call[tuple[Clue, ...]], frozen=True):
    """With a Program: what a GPU of this architecture would refuse."""

    arch: str


UNPLACED = ("compile_error", "layout_conflict", "gemm_tile")
"""The refusals whose line is only a guess, until Locate is asked."""


class Locate(Call[Clue | None], frozen=True):
    """With a Program: one of its refusals again, at the statement that causes it."""

    arch: str


class Fingerprint(Call[str], frozen=True):
    """With Programs: their hash."""

    failure = "the kernel could not be hashed"

    former: bool = False
    """Whether to give the hash that an earlier release may have given."""


class MakeBinaries(Call[None], frozen=True):
    """With a Program. The reply's frame is a list of Binaries, in MessagePack."""

    reply_bytes = 64 * limits.MIB

    arch: str
    choice: int = 0


class Adopt(Call[int], frozen=True):
    """With a Program and the frames that MakeBinaries gave. The reply is how many Binaries were loaded."""

    failure = "the GPU worker stopped while loading kernels"


class Prepare(Call[None], frozen=True):
    """With Programs, whose kernels are compiled side by side."""

    failure = "the GPU worker stopped while starting or compiling"


class Sample(Record, frozen=True):
    microseconds: float
    peer_microseconds: float
    last: bool = False


class Time(Call[Sample], frozen=True):
    """With a Program, and for each spot-checked axis the positions to return from each sample.

    Each sample is a reply, whose frames are the spot-checked part of every input and then of every result.
    """

    reply_bytes = 256 * limits.MIB

    peer: str
    samples: int
    seed: int
    spot_checked: tuple[tuple[int | None, ...], ...]
    """For each input and then each result: which spot-checked axis, if any, each of its axes is."""
    bounds: dict[int, tuple[int, int]] = {}
    """For each input of integers, by its number: the least value, and one past the greatest."""
    deterministic: bool = False
    """Whether a second run on the same inputs must give the same bits."""
    scalars: tuple[float, ...] = ()
    """What the peer takes after the tensors."""
    spec: str = ""
    """The text of the spec, if the peer is defined there and so cannot be imported."""
    saved: str = ""
    """The function, named as the peer is, that works out the last inputs from the others."""
    compiled: bool = False
    """Whether the peer runs under `torch.compile`."""


class CompilePeer(Call[None], frozen=True):
    """With the Program that is to be timed. With neither, the worker only loads PyTorch's compiler."""

    failure = "torch.compile could not compile the peer"

    timing: Time | None = None


class Clock(Call[tuple[tuple[float, ...], ...]], frozen=True):
    """With a Program and its inputs: for each run, the microseconds of every step but the allocations."""

    samples: int
