"""The worker that simulates a Program and records it, and the judge's handle on that worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from tilecamp import limits
from tilecamp.clues import Site, Stop, Text, clue
from tilecamp.devices.clients import Client, as_array, known
from tilecamp.devices.outcome import Outcome
from tilecamp.devices.profiling.job import why_not
from tilecamp.devices.profiling.reach import Reach
from tilecamp.devices.protocol import Replay
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.replay import input_storages, simulate_on
from tilecamp.dtypes import DTYPES, Array
from tilecamp.program import Count, Counts, Program, View, read_program, write_program
from tilecamp.records import Record
from tilecamp.tools.direct.recording import (
    MOST_ACCESSES,
    MOST_ELEMENTS,
    Access,
    Kind,
    Launch,
    Recording,
    Tensor,
)
from tilecamp.workers.channel import Channel
from tilecamp.workers.policy import Powers
from tilecamp.workers.worker import GraderFault

RECORD_BYTES = 256 * limits.MIB
INDEX = np.dtype("<i4")


class SentTensor(Record, frozen=True):
    name: Text
    view: View
    unwritten: bytes


class SentLaunch(Record, frozen=True):
    kernel: Text
    grid: Counts
    candidate: Text
    tensors: tuple[SentTensor, ...]
    races: tuple[Site | None, ...]


class SentAccess(Record, frozen=True, array_like=True):
    launch: Count
    block: Count
    site: Site | None
    tensor: Text
    kind: Kind
    elements: bytes
    padding: bytes


class Sent(Record, frozen=True):
    """A Recording, with each array as the bytes of its indices."""

    launches: tuple[SentLaunch, ...]
    accesses: Annotated[tuple[SentAccess, ...], Meta(max_length=MOST_ACCESSES)]


def write_record(launches: Sequence[Launch], accesses: Sequence[Access]) -> bytes:
    def raw(indices: Array) -> bytes:
        return indices.astype(INDEX).tobytes()

    def sent(launch: Launch) -> SentLaunch:
        tensors = tuple(SentTensor(each.name, each.view, raw(each.unwritten)) for each in launch.tensors)
        return SentLaunch(launch.kernel, launch.grid, launch.candidate, tensors, launch.races)

    rows = tuple(
        SentAccess(
            each.launch, each.block, each.site, each.tensor, each.kind, raw(each.elements), raw(each.padding)
        )
        for each in accesses
    )
    return msgspec.msgpack.encode(Sent(tuple(map(sent, launches)), rows))


def read_record(data: bytes) -> tuple[list[Launch], list[Access]]:
    """Raises GraderFault unless every access lies in a block and a tensor of its launch."""
    try:
        sent = msgspec.msgpack.decode(data, type=Sent)
        launches = [
            Launch(each.kernel, each.grid, each.candidate, tuple(map(_tensor, each.tensors)), each.races)
            for each in sent.launches
        ]
        views = {(at, each.name): each.view for at, launch in enumerate(launches) for each in launch.tensors}
        return launches, [_access(each, views[each.launch, each.tensor], launches) for each in sent.accesses]
    except (msgspec.DecodeError, ValueError, KeyError) as error:
        raise GraderFault(f"a worker sent a record that does not fit together: {error}") from None


def _elements(raw: bytes, view: View) -> Array:
    elements = np.frombuffer(raw, INDEX)
    if elements.size and not 0 <= elements.min() <= elements.max() < view.size:
        raise ValueError("an element outside its tensor")
    return elements


def _tensor(sent: SentTensor) -> Tensor:
    if sent.view.dtype not in DTYPES or len(sent.view.shape) != len(sent.view.strides):
        raise ValueError("an impossible tensor")
    return Tensor(sent.name, sent.view, _elements(sent.unwritten, sent.view))


def _access(sent: SentAccess, view: View, launches: Sequence[Launch]) -> Access:
    if sent.block >= math.prod(launches[sent.launch].grid):
        raise ValueError("a block outside its grid")
    elements = _elements(sent.elements, view)
    padding = np.frombuffer(sent.padding, INDEX).reshape(-1, max(len(view.shape), 1))
    return Access(sent.launch, sent.block, sent.site, sent.tensor, sent.kind, elements, padding, None)


class _Bounded(Recording):
    """Counts alone are of no use here, so a run that outgrows the record is stopped."""

    def _hear(self, reach: Reach) -> None:
        super()._hear(reach)
        if not self.is_complete:
            raise Stop(clue("viewer_too_long", elements=f"{MOST_ELEMENTS:,}", accesses=f"{MOST_ACCESSES:,}"))


def run(channel: Channel) -> None:
    while True:
        request, (frame, *inputs) = channel.receive(Replay)
        recording = _Bounded(keeps_requests=False)
        try:
            program = read_program(bytes(frame))
            machine = Machine(input_storages(program, inputs), request.arch)  # type: ignore[arg-type]
            machine.meter = recording.meter
            recording.begin(machine, program.launches[-1].pick(request.choice).label)
            outcome, outputs = simulate_on(machine, program, request.choice)
            recording.end(())
        except Exception as error:
            recording, outcome, outputs = _Bounded(), Outcome(finished=False, clues=(why_not(error),)), []
        record = write_record(recording.launches, recording.accesses)
        channel.send(outcome, record, *(output.reshape(-1).view(np.uint8) for output in outputs[:1]))


@dataclass(frozen=True)
class Recorded:
    outcome: Outcome
    output: Array | None
    """None if the run was stopped."""
    launches: list[Launch]
    accesses: list[Access]


class Recorder(Client):
    job = "tilecamp.tools.viewer.recorder:run"
    powers: Powers = "compute"

    def record(self, program: Program, inputs: Sequence[bytes], choice: int, seconds: float) -> Recorded:
        """Raises WorkerLost if the time runs out, and GraderFault for a reply that makes no sense."""
        frames = [write_program(program), *inputs]
        outcome, reply = self.ask(Replay(self.arch, choice), frames, Outcome, seconds, RECORD_BYTES)
        known(outcome.clues)
        if len(reply) != 1 + outcome.finished:
            raise GraderFault("a worker sent the wrong number of outputs")
        view = program.outputs[0]
        output = as_array(reply[1], view.dtype, view.shape) if outcome.finished else None
        return Recorded(outcome, output, *read_record(bytes(reply[0])))
