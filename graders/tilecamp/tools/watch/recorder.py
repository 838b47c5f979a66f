"""The worker that simulates a Program and records it, and the judge's handle on that worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from tilecamp import limits
from tilecamp.records.base import Record
from tilecamp.records.clues import Site, Stop, Text, clue
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.outcome import Outcome
from tilecamp.records.program import Count, Counts, Program, View
from tilecamp.records.requests import Call
from tilecamp.sandbox.calls import Reply, serve
from tilecamp.sandbox.channel import Channel
from tilecamp.sandbox.worker import GraderFault
from tilecamp.simulator.client import DeviceClient, out_of_time, outputs_of
from tilecamp.simulator.job import simulating
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.observers import GlobalAccess
from tilecamp.simulator.replay import input_storages, simulate_on
from tilecamp.tools.trace.recording import (
    MOST_ACCESSES,
    MOST_ELEMENTS,
    Access,
    Kind,
    Tensor,
    TracedLaunch,
    TraceLog,
)
from tilecamp.tools.watch.following import TapeOrder, make_tape
from tilecamp.tools.watch.tape import Tape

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
    """A TraceLog, with each array as the bytes of its indices."""

    launches: tuple[SentLaunch, ...]
    accesses: Annotated[tuple[SentAccess, ...], Meta(max_length=MOST_ACCESSES)]


def write_record(launches: Sequence[TracedLaunch], accesses: Sequence[Access]) -> bytes:
    def raw(indices: Array) -> bytes:
        return indices.astype(INDEX).tobytes()

    def sent(launch: TracedLaunch) -> SentLaunch:
        tensors = tuple(SentTensor(each.name, each.view, raw(each.unwritten)) for each in launch.tensors)
        return SentLaunch(launch.kernel, launch.grid, launch.candidate, tensors, launch.races)

    rows = tuple(
        SentAccess(
            each.launch, each.block, each.site, each.tensor, each.kind, raw(each.elements), raw(each.padding)
        )
        for each in accesses
    )
    return msgspec.msgpack.encode(Sent(tuple(map(sent, launches)), rows))


def read_record(data: bytes) -> tuple[list[TracedLaunch], list[Access]]:
    """Raises GraderFault unless every access lies in a block and a tensor of its launch."""
    try:
        sent = msgspec.msgpack.decode(data, type=Sent)
        launches = [
            TracedLaunch(
                each.kernel, each.grid, each.candidate, tuple(map(_tensor, each.tensors)), each.races
            )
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


def _access(sent: SentAccess, view: View, launches: Sequence[TracedLaunch]) -> Access:
    if sent.block >= math.prod(launches[sent.launch].grid):
        raise ValueError("a block outside its grid")
    elements = _elements(sent.elements, view)
    padding = np.frombuffer(sent.padding, INDEX).reshape(-1, max(len(view.shape), 1))
    return Access(sent.launch, sent.block, sent.site, sent.tensor, sent.kind, elements, padding, None)


class _Bounded(TraceLog):
    """Counts alone are of no use here, so a run that outgrows the record is stopped."""

    def access(self, access: GlobalAccess) -> None:
        super().access(access)
        if not self.is_complete:
            raise Stop(clue("viewer_too_long", elements=f"{MOST_ELEMENTS:,}", accesses=f"{MOST_ACCESSES:,}"))


class RunRecorded(Call[Outcome], frozen=True):
    """With a Program and its inputs. The reply's frames are the record, and the outputs if it finished."""

    reply_bytes = 256 * limits.MIB
    returns_outputs = True

    arch: str
    choice: int


@simulating()
def _record(request: RunRecorded, program: Program, *inputs: bytes) -> Reply[Outcome]:
    recording = _Bounded(keeps_requests=False)
    machine = Machine(input_storages(program, inputs), request.arch, observers=[recording])
    recording.begin(machine, program.launches[-1].pick(request.choice).label)
    outcome, outputs = simulate_on(machine, program, request.choice)
    recording.end(())
    return Reply(outcome, [write_record(recording.launches, recording.accesses), *outputs])


class RunFollowed(Call[None], frozen=True):
    """With a Program and its inputs. The reply's frame is a Tape."""

    reply_bytes = 16 * limits.MIB

    arch: str
    choice: int
    order: TapeOrder


@simulating()
def _follow(request: RunFollowed, program: Program, *inputs: bytes) -> Reply[None]:
    def rerun(machine: Machine) -> None:
        machine.storages += input_storages(program, inputs)
        simulate_on(machine, program, request.choice)

    return Reply(None, [msgspec.msgpack.encode(make_tape(rerun, request.arch, request.order))])


def run(channel: Channel) -> None:
    serve(channel, {RunRecorded: _record, RunFollowed: _follow})


@dataclass(frozen=True)
class Recorded:
    outcome: Outcome
    outputs: Sequence[Array]
    """None of them if the run was stopped."""
    launches: list[TracedLaunch]
    accesses: list[Access]


class WatchClient(DeviceClient):
    job = "tilecamp.tools.watch.recorder:run"

    def record(self, program: Program, inputs: Sequence[bytes], choice: int, seconds: int) -> Recorded:
        """`seconds` is for all runs together. Raises Stop if they run out, or the simulator fails."""
        request, left = RunRecorded(self.arch, choice), seconds - self.worker().spent
        outcome, frames = self.call(
            request, program, *inputs, seconds=left, if_lost=partial(out_of_time, seconds)
        )
        if not frames:
            raise GraderFault("a worker sent no record")
        outputs = outputs_of(program, frames[1:], outcome.finished)
        return Recorded(outcome, outputs, *read_record(bytes(frames[0])))

    def follow(
        self, program: Program, inputs: Sequence[bytes], choice: int, seconds: int, order: TapeOrder
    ) -> Tape:
        """Empty if the time runs out or the simulator fails: a view can still show the accesses."""
        try:
            request = RunFollowed(self.arch, choice, order)
            _, frames = self.call(
                request, program, *inputs, seconds=seconds, if_lost=partial(out_of_time, seconds)
            )
        except Stop:
            return Tape()
        try:
            return msgspec.msgpack.decode(b"".join(frames), type=Tape)
        except msgspec.DecodeError as error:
            raise GraderFault(f"a worker sent a tape that cannot be read: {error}") from None
