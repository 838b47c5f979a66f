"""Run a Program's steps on the simulator."""

from collections.abc import Callable, Sequence

import numpy as np

from tilecamp import limits
from tilecamp.hardware.numerics import torch_cast
from tilecamp.records.clues import Stop, clue
from tilecamp.records.dtypes import DTYPES, Array, bits, is_float
from tilecamp.records.outcome import Outcome, Padding, packed
from tilecamp.records.program import Allocate, Copy, Fill, Launch, Program, View
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage, window
from tilecamp.simulator.provenance.torch_steps import follow_step
from tilecamp.simulator.repeating import run_launch


def simulate(
    program: Program, inputs: Sequence[bytes], arch: str, choice: int = 0, padding: Padding | None = None
) -> tuple[Outcome, list[Array]]:
    """Replay on the given bytes of each input's storage. Unwritten output elements come back as poison."""
    return simulate_on(Machine(input_storages(program, inputs), arch, padding), program, choice)


def input_storages(program: Program, inputs: Sequence[bytes]) -> list[Storage]:
    pairs = zip(program.inputs, inputs, strict=True)
    return [Storage(len(data), data, each.name, each.in_place) for each, data in pairs]


def simulate_on(
    machine: Machine, program: Program, choice: int = 0, launcher: Callable[[Launch], None] | None = None
) -> tuple[Outcome, list[Array]]:
    """Replay on a Machine that holds the Program's inputs. The tools bring Machines with observers.

    A `launcher` runs the launches in place of the simulator.
    """
    try:
        with np.errstate(all="ignore"):
            _run(program, machine, choice, launcher)
    except Stop as stop:
        machine.notice(stop.clue)
        return Outcome(finished=False, clues=machine.clues), []
    sites = [machine.storages[view.storage].last_write for view in program.outputs]
    whole = {number: view for number, view in enumerate(program.outputs) if not is_float(view.dtype)}
    outcome = Outcome(
        finished=True,
        clues=machine.clues,
        launches=tuple(machine.launches),
        emulated=machine.emulated,
        bytes_moved=machine.bytes_moved,
        trips=machine.trips,
        padded=tuple(machine.padded),
        output_site=sites[0] if sites else None,
        sites=dict(enumerate(sites)),
        unwritten=packed({number: _marks(machine, view) != -1 for number, view in whole.items()}),
    )
    return outcome, [_values(machine, view).copy() for view in program.outputs]


def _run(program: Program, machine: Machine, choice: int, launcher: Callable[[Launch], None] | None) -> None:
    if sum(program.storage_bytes) > limits.SIMULATED_BYTES:
        raise Stop(clue("simulated_memory_limit", limit=limits.SIMULATED_BYTES // limits.MIB))
    for position, step in enumerate(program.steps):
        match step:
            case Allocate():
                machine.storages.append(Storage(step.nbytes))
            case Fill():
                _write(machine, step, np.asarray(step.value.value), np.asarray(-1))
            case Copy():
                source = step.source
                machine.bytes_moved += source.size * DTYPES[source.dtype].itemsize
                _write(machine, step, _values(machine, source), _marks(machine, source))
            case Launch() if launcher:
                launcher(step)
            case Launch():
                launch_on(machine, program, step, choice, program.repeats.get(position, ()))


def launch_on(
    machine: Machine, program: Program, launch: Launch, choice: int = 0, timed_on: Sequence[int] = ()
) -> None:
    candidate = launch.pick(choice)
    run_launch(machine, program.kernels[candidate.kernel], candidate, launch.site, timed_on)


def _values(machine: Machine, view: View) -> Array:
    return window(machine.storages[view.storage].elements(view.dtype), view)


def _marks(machine: Machine, view: View) -> Array:
    return window(machine.storages[view.storage].marks(view.dtype), view)


def _write(machine: Machine, step: Fill | Copy, values: Array, marks: Array) -> None:
    target = step.target
    storage = machine.storages[target.storage]
    if target.size > limits.SIMULATED_BYTES:
        raise Stop(clue("simulated_memory_limit", limit=limits.SIMULATED_BYTES // limits.MIB))
    values = torch_cast(values, DTYPES[target.dtype])
    destination = _values(machine, target)
    if storage.is_input and (bits(destination) != bits(values)).any():
        machine.notice(clue("input_changed_by_torch", step.site, name=storage.name))
    if machine.flow:
        follow_step(machine, machine.flow, step, values)
    destination[...] = values
    _marks(machine, target)[...] = marks
    machine.bytes_moved += target.size * values.itemsize
    if isinstance(step, Copy):
        storage.last_write = machine.storages[step.source.storage].last_write
