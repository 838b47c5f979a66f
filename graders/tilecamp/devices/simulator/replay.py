"""Run a Program's steps on the simulator."""

from collections.abc import Sequence

import numpy as np

from tilecamp import limits
from tilecamp.clues import Stop, clue
from tilecamp.devices.languages import backend
from tilecamp.devices.outcome import Outcome, Padding
from tilecamp.devices.simulator.machine import Machine
from tilecamp.devices.simulator.memory import Storage, window
from tilecamp.dtypes import DTYPES, Array, bits
from tilecamp.program import Allocate, Copy, Fill, Launch, Program, View


def simulate(
    program: Program, inputs: Sequence[bytes], arch: str, choice: int = 0, padding: Padding | None = None
) -> tuple[Outcome, list[Array]]:
    """Replay on the given bytes of each input's storage. Unwritten output elements come back as poison."""
    return simulate_on(Machine(input_storages(program, inputs), arch, padding), program, choice)


def input_storages(program: Program, inputs: Sequence[bytes]) -> list[Storage]:
    return [Storage(len(data), data, each.name) for each, data in zip(program.inputs, inputs, strict=True)]


def simulate_on(machine: Machine, program: Program, choice: int = 0) -> tuple[Outcome, list[Array]]:
    """Replay on a Machine that holds the Program's inputs. The tools bring Machines that record more."""
    try:
        with np.errstate(all="ignore"):
            _run(program, machine, choice)
    except Stop as stop:
        machine.notice(stop.clue)
        return Outcome(finished=False, clues=machine.clues), []
    outcome = Outcome(
        finished=True,
        clues=machine.clues,
        launches=tuple(machine.launches),
        bytes_moved=machine.bytes_moved,
        padded=tuple(machine.padded),
        output_site=machine.storages[program.outputs[0].storage].last_write if program.outputs else None,
    )
    return outcome, [_values(machine, view).copy() for view in program.outputs]


def _run(program: Program, machine: Machine, choice: int) -> None:
    if sum(program.storage_bytes) > limits.SIMULATED_BYTES:
        raise Stop(clue("simulated_memory_limit", limit=limits.SIMULATED_BYTES // limits.MIB))
    for step in program.steps:
        match step:
            case Allocate():
                machine.storages.append(Storage(step.nbytes))
            case Fill():
                _write(machine, step, np.asarray(step.value.value), np.asarray(-1))
            case Copy():
                source = step.source
                marks = window(machine.storages[source.storage].marks(source.dtype), source)
                machine.bytes_moved += source.size * DTYPES[source.dtype].itemsize
                _write(machine, step, _values(machine, source), marks)
            case Launch():
                launch_on(machine, program, step, choice)


def launch_on(machine: Machine, program: Program, launch: Launch, choice: int = 0) -> None:
    candidate = launch.pick(choice)
    kernel = program.kernels[candidate.kernel]
    backend(kernel).simulate(kernel, candidate, machine, launch.site)


def _values(machine: Machine, view: View) -> Array:
    return window(machine.storages[view.storage].elements(view.dtype), view)


def _write(machine: Machine, step: Fill | Copy, values: Array, marks: Array) -> None:
    target = step.target
    storage = machine.storages[target.storage]
    if target.size > limits.SIMULATED_BYTES:
        raise Stop(clue("simulated_memory_limit", limit=limits.SIMULATED_BYTES // limits.MIB))
    values = values.astype(DTYPES[target.dtype])
    destination = _values(machine, target)
    if storage.is_input and (bits(destination) != bits(values)).any():
        machine.notice(clue("input_changed_by_torch", step.site, name=storage.name))
    destination[...] = values
    window(storage.marks(target.dtype), target)[...] = marks
    machine.bytes_moved += target.size * values.itemsize
    if isinstance(step, Copy):
        storage.last_write = machine.storages[step.source.storage].last_write
