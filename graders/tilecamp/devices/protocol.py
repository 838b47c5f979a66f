"""What the judge asks of a device's worker. Programs and tensors follow each request as raw frames."""

from tilecamp.clues import Clue
from tilecamp.devices.outcome import Padding
from tilecamp.records import Record


class Replay(Record, frozen=True, tag=True):
    """Frames: a Program and its inputs. Reply: an Outcome, and the bytes of each output."""

    arch: str
    choice: int = 0
    padding: Padding | None = None
    shuffle: int | None = None
    """For the simulator: the seed of the order in which blocks and threads reach their atomics."""


class Refusals(Record, frozen=True, tag=True):
    """Frames: a Program. Reply: Answer, with what a GPU of this architecture would refuse."""

    arch: str


class Fingerprint(Record, frozen=True, tag=True):
    """Frames: Programs. Reply: Answer, with their hash as its text."""


class Prepare(Record, frozen=True, tag=True):
    """Frames: Programs, whose kernels are compiled side by side. Reply: Answer."""


class Time(Record, frozen=True, tag=True):
    """Frames: a Program, and for each probed axis the positions to return from each sample.

    Replies: a Sample for each, with the probed part of every input and of the output.
    """

    peer: str
    samples: int
    seed: int
    probed: tuple[tuple[int | None, ...], ...]
    """For each input and then the output: which probed axis, if any, each of its axes is."""
    bounds: dict[int, int] = {}
    """For each input that holds indices, by its number: one past the largest index."""
    deterministic: bool = False
    """Whether a second run on the same inputs must give the same bits."""
    scalars: tuple[float, ...] = ()
    """What the peer takes after the tensors."""
    spec: str = ""
    """The text of an instructor's own spec, if the peer is defined there and so cannot be imported."""


class Clock(Record, frozen=True, tag=True):
    """Frames: a Program and its inputs. Reply: Clocked."""

    samples: int


class Clocked(Record, frozen=True):
    runs: tuple[tuple[float, ...], ...] = ()
    """For each run, the microseconds of every step but the allocations."""
    failure: Clue | None = None


class Answer(Record, frozen=True):
    clues: tuple[Clue, ...] = ()
    text: str = ""


class Sample(Record, frozen=True):
    microseconds: float = 0
    peer_microseconds: float = 0
    failure: Clue | None = None
    last: bool = False
