"""The record of which values each value was made from. A Machine has one only if a run is to be followed.

An interpreter keeps an array of ids, its origin, beside each value that came from memory, and moves the two
alike. Index arithmetic has no origin, and so costs nothing.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from tilecamp import limits
from tilecamp.records.chain import OVERFLOW, PADDING, UNWRITTEN, How
from tilecamp.records.clues import Site
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.simulator.memory import Storage
from tilecamp.simulator.provenance.nodes import ID, NOTHING, Node, Reach, Rule

DATA, UNFOLLOWED = 8, 16
"""More marks: the value came from memory and is no mere constant; its making was not followed."""
JOINING = (np.add, np.maximum, np.minimum, np.fmax, np.fmin)
"""What sums and extremes are made of."""

P = ParamSpec("P")
R = TypeVar("R")
Origin = Array | None


class Traced(NamedTuple):
    data: Array
    origin: Origin


class _Full(Exception):
    pass


def _while_there_is_room(method: Callable[P, R]) -> Callable[P, R | None]:
    @wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        flow: Any = args[0]
        if flow.is_full:
            return None
        try:
            with np.errstate(all="ignore"):
                return method(*args, **kwargs)
        except _Full:
            flow.is_full = True
            flow.when_full()
            return None

    return guarded


class Flow:
    """Follows the blocks that `wants(launch, block)` picks, or all, up to so many values and Nodes."""

    def __init__(
        self,
        most_values: int = limits.FOLLOWED_VALUES,
        most_nodes: int = limits.FOLLOWED_OPERATIONS,
        wants: Callable[[int, int], bool] | None = None,
    ) -> None:
        self.wants = wants
        self.nodes: list[Node] = []
        self.values = np.zeros(most_values + 1)
        self.marks = np.zeros(most_values + 1, np.uint8)
        self.count = 1
        self.steered: list[Array] = []
        """The ids of values that decided a branch or a loop's length."""
        self.is_full = False
        self.is_exact = True
        """False once values have taken a way that is not recorded, as through a view with another dtype."""
        self.notes_control = False
        """Whether loop counters, conditions and pointers are recorded too. No chain needs them."""
        self.step = self.launch = 0
        self._most_nodes = most_nodes
        self._stored: dict[Storage, tuple[Array, int]] = {}

    def when_full(self) -> None:
        """Called once. The run goes on without being followed, unless this raises Stop."""

    # Arithmetic

    @_while_there_is_room
    def mapped(
        self,
        site: Site | None,
        name: str,
        result: Array,
        operands: Sequence[Traced],
        function: Callable[..., Array] | None,
        steering: Sequence[Origin] = (),
    ) -> Array:
        """An operation on each lane by itself."""
        ids = [self._known(each)[..., None] for each in operands]
        marks = [self.marks[each[..., 0]] for each in ids]
        made = reduce(np.bitwise_or, marks)
        if function in JOINING and len({each.size for each in ids}) == 1:
            made = _joined(made, marks[0] & marks[1], _is_plain(marks[0]) | _is_plain(marks[1]))
        made = self._overflowing(made, result, lambda: [self.values[each[..., 0]] for each in ids])
        return self._add("map", name, site, result, made, ids, steering, function=function).ids

    @_while_there_is_room
    def folded(
        self, site: Site | None, name: str, result: Array, terms: Traced, combine: np.ufunc | None
    ) -> Array:
        """`terms` has the axes of `result`, and then the one that is reduced."""
        return self._fold(site, name, result, self._known(terms), combine)

    @_while_there_is_room
    def scanned(self, site: Site | None, name: str, result: Array, terms: Traced, combine: np.ufunc) -> Array:
        """A running total along the last axis, recorded by doubling."""
        ids = self._known(terms)
        for power in range(max(ids.shape[-1] - 1, 1).bit_length()):
            earlier = np.zeros_like(ids)
            earlier[..., 1 << power :] = ids[..., : -(1 << power)]
            partial = np.where(earlier, combine(self.values[earlier], self.values[ids]), self.values[ids])
            is_last = 2 << power >= ids.shape[-1]
            ids = self._fold(
                site, name, result if is_last else partial, np.stack([earlier, ids], -1), combine
            )
        return ids

    @_while_there_is_room
    def multiplied(
        self, site: Site | None, result: Array, left: Traced, right: Traced, held: Traced
    ) -> Array:
        """A matrix product over the last two axes, added to `held`."""
        ids = [
            self._known(left)[..., :, None, :],
            self._known(right).swapaxes(-1, -2)[..., None, :, :],
            self._known(held)[..., None],
        ]
        some, every = (
            [join.reduce(self.marks[each], -1) for each in ids] for join in (np.bitwise_or, np.bitwise_and)
        )
        made = some[0] | some[1] | some[2]
        made = _joined(made, (every[0] | every[1]) & (some[2] | _is_plain(some[2]) * np.uint8(PADDING)))
        made = self._overflowing(made, result, lambda: [np.abs(self.values[each]).max(-1) for each in ids])
        return self._add("product", "gemm", site, result, made, ids).ids

    def steer(self, origin: Origin) -> None:
        if origin is not None and not self.is_full:
            self.steered.append(origin)

    # Memory

    def origins_in(self, storage: Storage, dtype: str, offsets: Array) -> tuple[Array, Array]:
        """The ids that a storage holds at these offsets, and where in its table of ids they are."""
        itemsize = DTYPES[dtype].itemsize
        if storage not in self._stored:
            self._stored[storage] = np.zeros(storage.data.size // itemsize, ID), itemsize
        table, grain = self._stored[storage]
        if grain != itemsize:
            self.is_exact = False
            offsets = offsets.astype(np.int64) * itemsize // grain
        return table, offsets

    @_while_there_is_room
    def loaded(
        self,
        site: Site | None,
        reach: Reach,
        data: Array,
        sources: Array,
        blank: Array | int,
        indices: Origin = None,
    ) -> Array:
        """`sources` is what the memory's table holds, and `blank` the marks of an element that has none."""
        kept, got = self.values[sources], data.astype(np.float64)
        is_stale = (sources != NOTHING) & (kept != got) & ~(np.isnan(kept) & np.isnan(got))
        marks = np.where(
            sources == NOTHING, blank, np.where(is_stale, DATA | UNFOLLOWED, self.marks[sources])
        )
        if reach.padded is not None:
            marks, is_stale = np.where(reach.padded, PADDING, marks), is_stale | reach.padded
        return self._move("load", site, reach, data, marks, np.where(is_stale, NOTHING, sources), indices)

    def loaded_from(
        self, site: Site | None, reach: Reach, data: Array, storage: Storage, indices: Origin = None
    ) -> Origin:
        """A load from global memory."""
        if self.is_full:
            return None
        dtype = reach.place.dtype
        table, places = self.origins_in(storage, dtype, reach.offsets)
        blank = np.where(
            storage.marks(dtype).take(reach.offsets, mode="clip") if storage.nbytes else 0,
            DATA if storage.is_given else DATA | UNFOLLOWED,
            DATA | UNWRITTEN,
        )
        return self.loaded(site, reach, data, table.take(places, mode="clip"), blank, indices)

    @_while_there_is_room
    def stored(
        self,
        site: Site | None,
        reach: Reach,
        data: Array,
        value: Traced,
        into: tuple[Array, Array] | None = None,
        indices: Origin = None,
        held: Origin = None,
    ) -> Array:
        """`data` is `value` as it is kept. `into` is the memory's table, and each lane's place there.

        A variable has no table, and `held` is the origin of the value that it had.
        """
        shape = np.broadcast_shapes(reach.shape, data.shape, into[1].shape if into else ())
        sources = _within(self._known(value), shape)
        marks = self._overflowing(self.marks[sources], data, lambda: [self.values[sources]])
        data = np.broadcast_to(data, shape)
        old = into[0].take(into[1], mode="clip") if into else _within(held, shape)
        ids = self._move("store", site, reach, data, marks, sources, _within(indices, shape), old)
        if into:
            into[0][_live(into[1], reach, shape)] = _live(ids, reach, shape)
        return ids

    @_while_there_is_room
    def updated(
        self,
        site: Site | None,
        reach: Reach,
        value: Traced,
        combine: np.ufunc | None,
        into: tuple[Array, Array],
        before: Traced,
        after: Array,
    ) -> None:
        """An atomic, as one fold of all lanes. `before` and `after` are what each lane's element holds."""
        (table, places), shape = into, np.broadcast_shapes(reach.shape, into[1].shape)
        terms, old = (_live(self._known(each), reach, shape) for each in (value, before))
        flat = _live(places, reach, shape)
        if not flat.size:
            return
        distinct, first, group, counts = np.unique(flat, True, True, True)
        self._require_room(distinct.size * int(counts.max()))
        order = np.argsort(group, kind="stable")
        rows = np.zeros((distinct.size, 1 + counts.max()), ID)
        rows[:, 0] = old[first]
        rows[group[order], 1 + np.arange(flat.size) - np.repeat(np.cumsum(counts) - counts, counts)] = terms[
            order
        ]
        totals = self._fold(site, "atomic", _live(after, reach, shape)[first], rows, combine)
        sources = totals[
            np.searchsorted(distinct, np.broadcast_to(places, shape)).clip(max=distinct.size - 1)
        ]
        ids = self._move("atomic", site, reach, after, self.marks[sources], sources, None)
        table[flat] = _live(ids, reach, shape)

    # Nodes

    def _fold(
        self, site: Site | None, name: str, result: Array, ids: Array, combine: np.ufunc | None
    ) -> Array:
        marks = self.marks[ids]
        every = np.bitwise_and.reduce(marks | _is_plain(marks) * np.uint8(PADDING), -1)
        made = _joined(np.bitwise_or.reduce(marks, -1), every)
        made = self._overflowing(made, result, lambda: [np.abs(self.values[ids]).max(-1)])
        return self._add("fold", name, site, result, made, [ids], function=combine).ids

    def _move(
        self,
        how: How,
        site: Site | None,
        reach: Reach,
        data: Array,
        marks: Array,
        sources: Array,
        indices: Origin,
        replaced: Origin = None,
    ) -> Array:
        data = np.broadcast_to(data, np.broadcast_shapes(data.shape, reach.shape))
        more = {"how": how, "reach": reach, "replaced": replaced}
        return self._add("move", how, site, data, marks, [sources[..., None]], [indices], **more).ids

    def _known(self, value: Traced) -> Array:
        """An id for every lane. Those that had none become constants."""
        data, origin = value
        if origin is not None and origin.all():
            return origin
        constants = self._add("given", "constant", None, data, np.zeros((), np.uint8), []).ids
        return constants if origin is None else np.where(origin, origin, constants)

    def _overflowing(self, marks: Array, result: Array, operands: Callable[[], list[Array]]) -> Array:
        wide = result.astype(np.float64)
        finite, kept = np.isfinite(wide), marks & ~np.uint8(OVERFLOW)
        if finite.all():
            return kept
        given = operands()
        from_finite = reduce(np.logical_and, map(np.isfinite, given))
        from_numbers = np.isnan(wide) & ~reduce(np.logical_or, map(np.isnan, given))
        return np.where(finite, kept, marks | (from_finite | from_numbers) * np.uint8(OVERFLOW))

    def _require_room(self, size: int) -> None:
        if self.count + size > self.values.size or len(self.nodes) >= self._most_nodes:
            raise _Full

    def _add(
        self,
        rule: Rule,
        name: str,
        site: Site | None,
        data: Array,
        marks: Array,
        operands: Sequence[Array],
        steering: Sequence[Origin] = (),
        **more: Any,
    ) -> Node:
        choosing = tuple(each[..., None] for each in steering if each is not None)
        shape = np.broadcast_shapes(data.shape, *(each.shape[:-1] for each in (*operands, *choosing)))
        self._require_room(math.prod(shape))
        part = slice(self.count, self.count + math.prod(shape))
        values, kept, self.count = self.values[part], self.marks[part], part.stop
        values.reshape(shape)[...], kept.reshape(shape)[...] = data, marks
        where = site, self.step, self.launch
        node = Node(
            part.start, shape, rule, name, data.dtype, *where, values, kept, (*operands,), choosing, **more
        )
        self.nodes.append(node)
        return node


def _is_plain(marks: Array) -> Array:
    """Constants, such as the zero that a sum starts from."""
    return np.asarray(marks & (DATA | PADDING) == 0)


def _joined(marks: Array, padded: Array, anyway: Array | bool = False) -> Array:
    """A sum or an extreme is padding only if all its terms are."""
    return np.where((padded & PADDING != 0) | anyway, marks, marks & ~np.uint8(PADDING))


def _within(ids: Any, shape: tuple[int, ...]) -> Any:
    """Lanes that store the same value to the same element count as one."""
    if ids is None:
        return None
    return ids.max(tuple(axis for axis, size in enumerate(shape) if size < ids.shape[axis]), keepdims=True)


def _live(array: Array, reach: Reach, shape: tuple[int, ...]) -> Array:
    whole = np.broadcast_to(array, shape)
    return whole.ravel() if reach.live is None else whole[np.broadcast_to(reach.live, shape)]
