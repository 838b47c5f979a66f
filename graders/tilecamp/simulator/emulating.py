"""The worker that compiles Programs and runs their PTX. It gets inputs, and never an expected value.

Of a large grid it runs only the two ends, and the simulator runs the other blocks on the same memory, so each
block runs once. A function with several kernels, a workspace, clusters or T.use_swizzle is emulated whole.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
from msgspec.structs import replace

from tilecamp import limits
from tilecamp.languages.inspection import headers_wanted
from tilecamp.languages.interface import backend, language_of
from tilecamp.records.clues import Clue, Stop, clue
from tilecamp.records.compiled import CompiledLaunch
from tilecamp.records.counts import Count, Counted
from tilecamp.records.outcome import LaunchShape, Outcome
from tilecamp.records.program import Candidate, Kernel, Launch, Program
from tilecamp.records.requests import Emulate, HeadersWanted, Replay, Suspects
from tilecamp.sandbox.calls import Reply, serve
from tilecamp.sandbox.channel import Channel
from tilecamp.simulator.counting.job import count
from tilecamp.simulator.job import replay, simulating
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.ptx import launch as emulator
from tilecamp.simulator.replay import input_storages, simulate_on
from tilecamp.simulator.standing_in import compiled_launches

WHOLE_BLOCKS = 64
"""A launch of up to this many blocks is emulated whole."""
END_BLOCKS = 8
"""Of a larger one, this many blocks at each end of the grid are emulated, and the rest are simulated."""


def emulate(
    program: Program, inputs: Sequence[bytes], arch: str, choice: int = 0, sampled: bool = True
) -> tuple[Outcome, list[np.ndarray]]:
    """Like `replay.simulate`, with each launch's compiled code in place of its source."""
    machine = Machine(input_storages(program, inputs), arch)

    def launcher(step: Launch) -> None:
        candidate = step.pick(choice)
        _launch(machine, program.kernels[candidate.kernel], candidate, step, sampled)
        for storage, given in zip(machine.storages, inputs, strict=False):
            if storage.is_input and storage.data[: storage.nbytes].tobytes() != given:
                raise Stop(clue("compiled_changes_input", storage.last_write or step.site, name=storage.name))

    outcome, outputs = simulate_on(machine, program, choice, launcher)
    if sampled and machine.has_noticed("ptx_needs_every_block"):
        return emulate(program, inputs, arch, choice, sampled=False)
    return outcome, outputs


def _launch(machine: Machine, kernel: Kernel, candidate: Candidate, step: Launch, sampled: bool) -> None:
    own = len(machine.storages)
    with compiled_launches(kernel, candidate, machine, step.site) as launches:
        if sampled and len(machine.storages) == own and len(launches) == 1 and _can_be_shared(launches[0]):
            # Each block runs once, on the same memory, so atomics add up and a missing store leaves poison.
            blocks = math.prod(launches[0].grid)
            middle = range(END_BLOCKS, blocks - END_BLOCKS)
            emulator.run(launches[0], machine, range(middle.start))
            _simulate(machine, kernel, candidate, step, middle)
            emulator.run(launches[0], machine, range(middle.stop, blocks))
        else:
            for each in launches:
                emulator.run(each, machine)
    machine.launches += [LaunchShape(each.grid, each.site) for each in launches]


def _can_be_shared(launch: CompiledLaunch) -> bool:
    """Whether the emulator and the simulator can each take some blocks, and mean the same by a number."""
    return (
        math.prod(launch.grid) > WHOLE_BLOCKS and launch.cluster == (1, 1, 1) and not launch.reorders_blocks
    )


def _simulate(machine: Machine, kernel: Kernel, candidate: Candidate, step: Launch, blocks: range) -> None:
    """The simulator has passed these blocks already, so what it notices now is an echo of the emulator's."""
    twin = Machine(machine.storages, machine.arch, only=blocks)
    try:
        backend(kernel).simulate(kernel, candidate, twin, step.site)
    except Stop:
        raise Stop(clue("ptx_needs_every_block")) from None


def _variants(program: Program, choice: int) -> Iterator[tuple[Clue, Program]]:
    """Each suspect in each kernel that is launched, with the Program that lacks it."""
    for at in dict.fromkeys(step.pick(choice).kernel for step in program.launches):
        kernels = program.kernels
        for cause, plainer in language_of(kernels[at]).suspects.suspects(kernels[at]):
            yield cause, replace(program, kernels=(*kernels[:at], plainer, *kernels[at + 1 :]))


@simulating()
def _emulate(request: Emulate, program: Program, *inputs: bytes) -> Reply[Outcome]:
    if request.without is not None:
        _, program = next(islice(_variants(program, request.choice), request.without, None))
    return Reply(*emulate(program, inputs, request.arch, request.choice))


@simulating()
def _count(request: Count, program: Program, *inputs: bytes) -> Counted:
    return count(program, inputs, request, emulates=True)


@simulating()
def _suspects(request: Suspects, program: Program) -> tuple[Clue, ...]:
    return tuple(cause for cause, _ in islice(_variants(program, request.choice), limits.SUSPECTS))


def run(channel: Channel) -> None:
    handlers: dict[type, Callable[..., object]] = {
        Emulate: _emulate,
        Replay: partial(replay, emulates=True),
        Count: _count,
        Suspects: _suspects,
        HeadersWanted: headers_wanted,
    }
    serve(channel, handlers)
