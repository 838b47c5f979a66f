"""The worker that runs a script for a tool, in the same kind of Session as `tilecamp run`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from tilecamp import limits
from tilecamp.capture.errors import explain
from tilecamp.capture.unpacking import write_sources
from tilecamp.languages.interface import language_of
from tilecamp.languages.launches import CandidateCall
from tilecamp.pytorch.tensors import bytes_of, is_blank
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.records.counts import Counted
from tilecamp.records.program import Input, Program, View, write_program
from tilecamp.sandbox.calls import Reply, serve
from tilecamp.sandbox.channel import Channel
from tilecamp.simulator.counting.meter import Meter
from tilecamp.tools.run.running import start_script
from tilecamp.tools.run.script import CountScript, ScriptCommand, TakeLaunch
from tilecamp.tools.trace.one_launch import as_program, distinct_tensors
from tilecamp.tools.trace.session import Session

MOST_OUTPUTS = 16


class Enough(KeyboardInterrupt):
    """Unwinds the script. Neither `except Exception` nor pytest goes on after it."""


class ToolSession(Session):
    """A fault that lets a launch run to its end is kept for the tool, and does not stop the script."""

    def __init__(self, command: ScriptCommand) -> None:
        self._folder = Path.cwd() / "program"
        super().__init__(command.arch, self._folder)
        self.command = command
        self.names: list[str] = []
        self.clues: dict[tuple[object, ...], Clue] = {}
        self.failure: Clue | None = None

    def run(self) -> None:
        write_sources(self._folder, self.command.sources)
        os.environ.update(self.command.environment)
        self.start(has_gpu=False)
        os.chdir(self._folder)
        try:
            start_script(Path(self.command.file), self.command.arguments)
        except Enough:
            pass
        except SystemExit as ended:
            if ended.code and not self.failure:
                self.failure = clue("script_exited", status=ended.code)
        except BaseException as error:
            self.failure = self.failure or explain(error, self, self.command.file, None)
        sys.stdout.flush()

    def wanted(self, names: Sequence[str]) -> int:
        """How many of these launches are of the kernel that the tool asks for."""
        prefix = self.command.kernel_name
        return sum(name == names[0] if prefix is None else name.startswith(prefix) for name in names)

    def go_through(self, call: CandidateCall, *observers: Meter) -> None:
        live, stopped = self.simulate(call, self.site(), observers)
        for seen in live.machine.clues:
            self.notice(seen)
        if stopped:
            self.refuse(stopped)

    def notice(self, seen: Clue) -> None:
        self.clues[seen.key, seen.site] = seen

    def fail(self, faults: Sequence[Clue]) -> NoReturn:
        self.failure = self.failure or faults[0]
        raise Enough


class Counting(ToolSession):
    def __init__(self, request: CountScript) -> None:
        super().__init__(request.command)
        self.meter, self._launch_count = Meter(), request.launch_count

    @property
    def has_enough(self) -> bool:
        return self.wanted([launch.name for launch in self.meter.launches]) >= self._launch_count

    def perform(self, calls: Sequence[CandidateCall], site: object) -> None:
        if self.has_enough:
            raise Enough
        self.go_through(calls[0], self.meter)


class Taking(ToolSession):
    def __init__(self, request: TakeLaunch) -> None:
        super().__init__(request.command)
        self.frames: list[bytes] = []
        self._number = request.number

    def perform(self, calls: Sequence[CandidateCall], site: object) -> None:
        self.names.append(language_of(calls[0].kernel).debugging.name_of(calls[0].kernel))
        if self.wanted(self.names) <= self._number:
            self.go_through(calls[0])
            return
        self.frames = self.frames or self._taken(calls)
        raise Enough

    def _taken(self, calls: Sequence[CandidateCall]) -> list[bytes]:
        """The launch is run once, to learn which of its tensors are outputs."""
        program = as_program(calls, self.site())
        if sum(program.storage_bytes) > limits.SIMULATED_BYTES:
            self.refuse(clue("simulated_memory_limit", limit=limits.SIMULATED_BYTES // limits.MIB))
        tensors = distinct_tensors(calls)
        before = [bytes_of(each).tobytes() for each in tensors]
        blank = {at for at, each in enumerate(tensors) if is_blank(each)}
        live, _ = self.simulate(calls[0], self.site())
        written = {at for at, each in enumerate(live.machine.storages) if each.last_write}
        given = [at for at in range(len(before)) if at not in blank]
        taken = _with_values(program, given, written | blank)
        return [write_program(taken), *(before[at] for at in given)]


def _with_values(program: Program, given: Sequence[int], outputs: set[int]) -> Program:
    """Make inputs of the `given` storages. A Program numbers its inputs first."""
    sizes, (launch,) = program.storage_bytes, program.launches
    order = [*given, *(at for at in range(len(sizes)) if at not in given)]

    def moved(view: View) -> View:
        return replace(view, storage=order.index(view.storage))

    candidates = tuple(
        replace(each, arguments=tuple(moved(one) if isinstance(one, View) else one for one in each.arguments))
        for each in launch.candidates
    )
    results = [
        each for each in launch.pick(0).arguments if isinstance(each, View) and each.storage in outputs
    ]
    return replace(
        program,
        inputs=tuple(
            Input(f"#{old + 1}", View(new, "uint8", (sizes[old],), (1,)), in_place=True)
            for new, old in enumerate(given)
        ),
        steps=(*(program.steps[at] for at in order[len(given) :]), replace(launch, candidates=candidates)),
        outputs=tuple(dict.fromkeys(map(moved, results)))[:MOST_OUTPUTS],
    )


def _count(request: CountScript) -> Counted:
    session = Counting(request)
    session.run()
    failure = session.failure
    # Under pytest, a script that is stopped ends with a status of its own.
    if session.has_enough and failure and failure.key == "script_exited":
        failure = None
    clues = (*session.clues.values(), *([failure] if failure else []))
    finished = failure is None or session.has_enough
    return Counted(launches=tuple(session.meter.launches), clues=clues, finished=finished)


def _take(request: TakeLaunch) -> Reply[tuple[str, ...]]:
    session = Taking(request)
    session.run()
    if session.failure and not session.frames:
        raise Stop(session.failure)
    return Reply(tuple(dict.fromkeys(session.names)), session.frames)


def run(channel: Channel) -> None:
    serve(channel, {CountScript: _count, TakeLaunch: _take})
