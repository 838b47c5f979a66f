"""A launch that an autotuner has timed on the caller's own tensors, and so has run more than once.

Triton's autotuner, which NineToothed uses, does that at the first launch with new sizes, strides or dtypes,
except for the tensors in `restore_value` or `reset_to_zero`. A Program's `repeats` names such launches.
"""

from collections.abc import Collection

import numpy as np

from tilecamp.records.clues import Site, clue
from tilecamp.records.dtypes import Array
from tilecamp.records.program import Candidate, Kernel
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.observers import Observer
from tilecamp.simulator.probe_log import ProbeLog
from tilecamp.simulator.standing_in import simulate_or_emulate


def run_launch(
    machine: Machine, kernel: Kernel, candidate: Candidate, site: Site | None, timed_on: Collection[int] = ()
) -> None:
    """Simulate a launch. `timed_on` names the storages that keep what an autotuner's timing runs wrote.

    One more run stands for them all, and is needed only if the launch changes something that it could read.
    """
    storages = machine.storages
    # Counts and traces describe the memory that one run leaves.
    is_repeated = timed_on and not machine.hears(Observer.operation, Observer.access)
    given = set(candidate.storages_at(range(len(candidate.arguments))) if is_repeated else ())
    before = {at: (storages[at].data.copy(), storages[at].written.copy()) for at in given}
    simulate_or_emulate(kernel, candidate, machine, site)
    if not any(_overwritten(storages[at], *before[at]) for at in given.intersection(timed_on)):
        return
    once = {at: storages[at].data.copy() for at in given}
    for at in given.difference(timed_on):
        storages[at].data[:], storages[at].written[:] = before[at]
    # A Machine of its own keeps this run out of the bytes moved, and out of what the tools record.
    unread = [ProbeLog()] if machine.hears(Observer.probe) else []
    simulate_or_emulate(kernel, candidate, machine.twin(unread), site)
    if any(not np.array_equal(storages[at].data, data) for at, data in once.items()):
        machine.notice(clue("autotuner_repeats", site))


def _overwritten(storage: Storage, old_data: Array, was_written: Array) -> bool:
    return bool(((storage.data ^ old_data) & was_written).any())
