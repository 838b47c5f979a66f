"""Typed calls to a worker: the Client that makes them, and the loop that serves them.

A request is a Call, whose type names the type of its reply. Programs and tensors go with it as raw frames.
"""

import operator
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from types import GenericAlias
from typing import Any, Generic, NamedTuple, Self, TypeVar, get_args

import numpy as np
from msgspec.structs import astuple

from tilecamp.messages import catalogue
from tilecamp.records.base import Record
from tilecamp.records.clues import Clue, Stop
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.program import Program, read_program, write_program
from tilecamp.records.requests import Call
from tilecamp.sandbox.channel import Channel
from tilecamp.sandbox.policy import Powers
from tilecamp.sandbox.pool import Pool
from tilecamp.sandbox.worker import GraderFault, Worker, WorkerLost

R = TypeVar("R")
IfLost = Callable[[Clue], Clue]
"""Given how a worker was lost, the Clue that says whose fault that is."""


class Reply(NamedTuple, Generic[R]):
    value: R
    frames: Sequence[Any] = ()
    """Bytes, or arrays, which arrive as their bytes."""


class Done(Record, Generic[R], frozen=True, tag=True):
    value: R


class Stopped(Record, frozen=True, tag=True):
    clue: Clue


def clues_in(value: object) -> Iterator[Clue]:
    """Every Clue in a reply, at any depth."""
    if isinstance(value, Clue):
        yield value
    elif isinstance(value, Record | dict):
        yield from clues_in(astuple(value) if isinstance(value, Record) else tuple(value.values()))
    elif isinstance(value, tuple | list):
        for each in value:
            if not isinstance(each, int):
                yield from clues_in(each)


def _flat(frame: Any) -> Any:
    return np.ascontiguousarray(frame).reshape(-1).view(np.uint8) if isinstance(frame, np.ndarray) else frame


class Client:
    """Starts its worker when first needed, and a new one after that is lost.

    `job` is the `module:function` that the worker runs, which calls `serve`.
    """

    def __init__(self, pool: Pool, server: str, job: str, powers: Powers) -> None:
        self.pool, self.job, self.powers = pool, job, powers
        self.output = ""
        """The start of what a worker printed, once that worker is closed."""
        self.disturbed = False
        """Whether a worker was ever lost or replaced."""
        self._server = server
        self._worker: Worker | None = None
        self._calling = threading.Lock()
        """Threads take turns, so that none reads the reply to another's request."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()
            self.output = self.output or worker.output

    def worker(self) -> Worker:
        if self._worker is None:
            self._worker = self.pool.start(self._server, self.job, self.powers)
        return self._worker

    def call(self, request: Call[R], *given: Any, seconds: float, if_lost: IfLost | None = None) -> Reply[R]:
        """Send a request, with any Programs and then any buffers, and return its first reply.

        Raises Stop if the worker's handler did. A lost worker raises Stop with the Clue that `if_lost`
        makes, and GraderFault without one. So does a reply of the wrong type or size.
        """
        programs = [each for each in given if isinstance(each, Program)]
        frames = [*map(write_program, programs), *map(_flat, given[len(programs) :])]
        outputs = programs[0].outputs if request.returns_outputs else ()
        # An Outcome may also hold a bit for each element, which says whether it was written.
        room = sum(view.size * DTYPES[view.dtype].itemsize + view.size // 4 for view in outputs)
        with self._calling:
            return self._exchange(request, [(request, len(programs)), *frames], room, seconds, if_lost)

    def next_reply(self, request: Call[R], *, seconds: float, if_lost: IfLost | None = None) -> Reply[R]:
        """A further reply to the request that was sent last."""
        return self._exchange(request, [], 0, seconds, if_lost)

    def vet(self, reply: Done[Any] | Stopped) -> None:
        """Raise unless the reply's messages are ones that this worker may send."""
        for seen in clues_in(reply):
            if seen.key not in catalogue():
                raise GraderFault(f"a worker sent the unknown message {seen.key}")

    def _exchange(
        self, request: Call[R], message: Sequence[Any], room: int, seconds: float, if_lost: IfLost | None
    ) -> Reply[R]:
        (kind,) = get_args(request.__orig_bases__[0])  # type: ignore[attr-defined]
        worker = self.worker()
        try:
            if message:
                worker.send(*message)
            reply, frames = worker.receive(Done[kind] | Stopped, seconds, room + request.reply_bytes)  # type: ignore[valid-type]
        except WorkerLost as lost:
            self.disturbed = True
            self.close()
            if if_lost:
                raise Stop(if_lost(lost.clue)) from None
            said = lost.clue.detail.strip().rpartition("\n")[2]
            raise GraderFault(f"{request.failure}: {said or lost}") from None
        self.vet(reply)
        if isinstance(reply, Stopped):
            raise Stop(reply.clue)
        return Reply(reply.value, frames)


def serve(channel: Channel, handlers: Mapping[Any, Callable[..., Any]]) -> None:
    """Answer requests until the Client goes, each by the handler for its type.

    A handler takes the request, and then the Programs and buffers that came with it. It returns a value
    or a Reply, or yields several. Its Stop is raised again in the Client; any other error ends the worker.
    """
    header = GenericAlias(tuple, (reduce(operator.or_, handlers), int))
    while True:
        (request, count), frames = channel.receive(header)
        programs = [read_program(bytes(frame)) for frame in frames[:count]]
        try:
            _answer(channel, handlers[type(request)](request, *programs, *frames[count:]))
        except Stop as stop:
            channel.send(Stopped(stop.clue))


def _answer(channel: Channel, result: object) -> None:
    for each in result if isinstance(result, Iterator) else [result]:
        value, frames = each if isinstance(each, Reply) else Reply(each)
        channel.send(Done(value), *map(_flat, frames))
