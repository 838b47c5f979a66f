"""The worker that simulates Programs. It gets inputs, and never an expected value."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tilecamp import limits
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.records.evidence import Evidence
from tilecamp.records.outcome import Outcome
from tilecamp.records.program import Program
from tilecamp.records.requests import Follow, Replay
from tilecamp.sandbox.calls import Reply, serve
from tilecamp.sandbox.channel import Channel
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.replay import input_storages, simulate_on


def why_not(error: Exception) -> Clue:
    if isinstance(error, Stop):
        return error.clue
    if isinstance(error, MemoryError):
        return clue("simulator_memory", limit=limits.MEMORY_BYTES // limits.GIB)
    return clue("simulator_failed", said=repr(error), detail="".join(traceback.format_exception(error)))


@contextmanager
def simulating() -> Iterator[None]:
    """Around a handler that simulates: its error stops the request, and the worker lives on.

    A wrong kernel's infinities raise no warning, which would be shown as something that it printed.
    """
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        raise Stop(why_not(error)) from None


@simulating()
def replay(request: Replay, program: Program, *inputs: bytes, emulates: bool = False) -> Reply[Outcome]:
    storages = input_storages(program, inputs)
    machine = Machine(storages, request.arch, request.padding, shuffle=request.shuffle, emulates=emulates)
    machine.patience = request.patience
    return Reply(*simulate_on(machine, program, request.choice))


@simulating()
def follow(request: Follow, program: Program, *inputs: bytes) -> Evidence:
    # Only a wrong answer comes here.
    from tilecamp.simulator.provenance.gathering import evidence_on

    return evidence_on(request, program, inputs)


def run(channel: Channel) -> None:
    serve(channel, {Replay: replay, Follow: follow})
