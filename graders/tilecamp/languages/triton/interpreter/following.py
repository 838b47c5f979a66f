"""Tells a Flow of the loads, stores and variables of a batch whose blocks are followed."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilecamp.hardware.numerics import is_floating
from tilecamp.languages.triton.interpreter.lanes import Host, Lanes, per_block
from tilecamp.records.dtypes import Array
from tilecamp.simulator.provenance.flow import Flow, Traced
from tilecamp.simulator.provenance.nodes import Place, Reach
from tilecamp.simulator.traffic import COMBINE


def named(host: Host, flow: Flow, name: str, value: Lanes, old: Lanes | None = None) -> Lanes:
    """An index is recorded too, for its value to be shown. It gets no origin, so its uses cost nothing."""
    rank, is_data = len(value.shape), value.origin is not None or is_floating(value.data)
    if value.tensor is not None and flow.notes_control:
        distance = Lanes(value.data - value.tensor.view.offset, value.shape)
        named(host, flow, f"{name} - {value.tensor.name}", distance)
    if value.tensor is not None or not (is_data or host.is_students_line):
        return value
    place = Place(name, "value", value.shape, value.data.dtype.name)
    offsets = np.arange(math.prod(value.shape)).reshape(1, *value.shape)
    live = None if host.active is None else per_block(host.active, rank)
    reach = Reach(place, per_block(host.blocks, rank), offsets, live)
    held = old.origin if old is not None and old.shape == value.shape else None
    origin = flow.stored(host.site, reach, value.data, value.traced, held=held)
    return Lanes(value.data, value.shape, None, value.taint, origin) if is_data else value


def noted(host: Host, name: str, value: Lanes, is_trip: bool = False) -> None:
    """A condition, or the counter of a loop, each of whose trips is a step."""
    if host.flow and host.flow.notes_control and host.is_students_line:
        host.flow.step += is_trip
        named(host, host.flow, name, Lanes(value.data, value.shape))


def _reach(host: Host, pointers: Lanes, live: Array | None, padded: Array | None = None) -> Reach:
    view, blocks = pointers.tensor.view, per_block(host.blocks, len(pointers.shape))
    offsets = np.broadcast_to(pointers.data, (len(blocks), *pointers.shape))
    return Reach(
        Place(pointers.tensor.name, "global", view.shape, view.dtype, view), blocks, offsets, live, padded
    )


def _as_stored(pointers: Lanes, data: Array) -> Array:
    """Lanes hold every integer as signed."""
    dtype: np.dtype[Any] = pointers.tensor.elements.dtype
    return data != 0 if dtype.kind == "b" else data.view(dtype)


def loaded(
    host: Host, flow: Flow, pointers: Lanes, mask: Lanes | None, other: Lanes | None, result: Lanes
) -> None:
    live = None if host.active is None else per_block(host.active, len(pointers.shape))
    reach = _reach(host, pointers, live, None if mask is None else ~mask.data)
    data, storage = _as_stored(pointers, result.data), pointers.tensor.storage
    flow.steer(None if other is None else other.origin)
    result.origin = flow.loaded_from(host.site, reach, data, storage, pointers.origin)


def stored(host: Host, flow: Flow, pointers: Lanes, live: Array | None, values: Lanes) -> None:
    reach, tensor = _reach(host, pointers, live), pointers.tensor
    into = flow.origins_in(tensor.storage, tensor.view.dtype, reach.offsets)
    flow.stored(host.site, reach, _as_stored(pointers, values.data), values.traced, into, pointers.origin)


def updating(
    host: Host, flow: Flow, pointers: Lanes, live: Array | None, values: Lanes, operation: str
) -> Callable[[], None]:
    """Call this before an atomic, and what it gives after it."""
    reach, tensor = _reach(host, pointers, live), pointers.tensor
    old = tensor.elements.take(reach.offsets, mode="clip")
    before = Traced(old, flow.loaded_from(host.site, reach, old, tensor.storage, pointers.origin))

    def finish() -> None:
        into = flow.origins_in(tensor.storage, tensor.view.dtype, reach.offsets)
        after = tensor.elements.take(reach.offsets, mode="clip")
        flow.updated(host.site, reach, values.traced, COMBINE.get(operation), into, before, after)

    return finish
