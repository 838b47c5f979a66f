"""Tells a Flow of PyTorch's fills and copies."""

import numpy as np

from tilecamp.records.dtypes import Array
from tilecamp.records.program import Copy, Fill, View
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.memory import window
from tilecamp.simulator.provenance.flow import Flow, Traced
from tilecamp.simulator.provenance.nodes import Place, Reach

NO_BLOCK = -1


def follow_step(machine: Machine, flow: Flow, step: Fill | Copy, kept: Array) -> None:
    """Call this before the target changes. `kept` is what it gets."""
    flow.step, flow.launch = flow.step + 1, len(machine.launches)
    if flow.wants and not flow.wants(flow.launch, NO_BLOCK):
        return
    target, shape = step.target, (1, *step.target.shape)
    kept = kept.reshape((1,) * (len(shape) - kept.ndim) + kept.shape)
    value = Traced(kept, None)
    if isinstance(step, Copy):
        storage = machine.storages[step.source.storage]
        data = window(storage.elements(step.source.dtype), step.source).reshape(kept.shape)
        reach = _reach(machine, step.source, kept.shape)
        value = Traced(data, flow.loaded_from(step.site, reach, data, storage))
    reach = _reach(machine, target, shape)
    into = flow.origins_in(machine.storages[target.storage], target.dtype, reach.offsets)
    flow.stored(step.site, reach, kept, value, into)


def _reach(machine: Machine, view: View, shape: tuple[int, ...]) -> Reach:
    steps = zip(np.indices(view.shape, sparse=True), view.strides, strict=True)
    offsets = np.asarray(sum((index * stride for index, stride in steps), view.offset))
    place = Place(machine.storages[view.storage].name or "tensor", "global", view.shape, view.dtype, view)
    return Reach(place, np.full((1,) * len(shape), NO_BLOCK), offsets.reshape(shape))
