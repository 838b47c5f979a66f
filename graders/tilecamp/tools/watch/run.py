"""A recorded run as the viewer takes it, and the place in it where a view opens."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tilecamp.messages import catalogue
from tilecamp.records.clues import Clue, Site
from tilecamp.records.dtypes import Array
from tilecamp.records.errors import UsageError
from tilecamp.tools.trace.blocks import Block, block_number
from tilecamp.tools.trace.recording import Access, Tensor, TracedLaunch
from tilecamp.tools.watch.following import TapeOrder
from tilecamp.tools.watch.tape import Tape

Index = tuple[int, ...]
Follow = Callable[[TapeOrder], Tape]
ELEMENT = re.compile(r"(\w+)\[(-?\d{1,12}(?:, -?\d{1,12})*)\]")


@dataclass(frozen=True)
class WatchedRun:
    launches: Sequence[TracedLaunch]
    accesses: Sequence[Access]
    """Each block's are in the order in which it made them."""
    source: Callable[[str], str]
    """The text of a student's file or cell."""
    follow: Follow
    """Runs it again, for the statements and the values of some blocks."""
    arranged: Collection[str] = ()
    """The kernels that NineToothed made."""
    clues: Sequence[Clue] = ()
    wrong: Mapping[tuple[int, str], Array] = field(default_factory=dict)
    """By launch and tensor: the elements of the result that were written, and are not right."""
    missing: Mapping[tuple[int, str], Array] = field(default_factory=dict)
    """The same for those that should have been written."""
    expected: Mapping[tuple[int, str], Array] = field(default_factory=dict)
    """The right value of each element in `wrong`."""

    @cached_property
    def by_launch(self) -> dict[int, list[Access]]:
        found = defaultdict(list)
        for each in self.accesses:
            found[each.launch].append(each)
        return found

    def tensor(self, launch: int, name: str) -> Tensor | None:
        return next((each for each in self.launches[launch].tensors if each.name == name), None)


@dataclass(frozen=True)
class Focus:
    launch: int
    block: int
    access: Access | None = None
    """None for all that the block does."""
    site: Site | None = None
    """The line at fault, if it is known."""
    tensor: str = ""
    index: Index = ()
    """The element at fault. It may lie outside its tensor, or in a buffer on the chip."""
    remark: str = ""
    """A key into the catalogue, which says what the block has to do with that element."""


def opening(run: WatchedRun, block: Block | None = None, launch: int | None = None) -> Focus:
    """At the fault, unless something else is asked for."""
    count, fault = len(run.launches), fault_in(run)
    if not count:
        raise UsageError("direct_no_launch")
    if launch is not None and launch not in range(-count, count):
        raise UsageError("direct_which_launch", count=count, last=count - 1)
    number = launch % count if launch is not None else fault.launch if fault else 0
    fault = fault if fault and fault.launch == number else None
    if block is None:
        return fault or Focus(number, min((each.block for each in run.by_launch[number]), default=0))
    grid = run.launches[number].grid
    if (chosen := block_number(block, grid)) is None:
        raise UsageError("direct_no_block", block=block, grid=grid)
    return fault if fault and fault.block == chosen else Focus(number, chosen)


def fault_in(run: WatchedRun) -> Focus | None:
    """Where the first error can be seen, if it can."""
    for seen in run.clues:
        entry = catalogue()[seen.key]
        if entry.severity == "error" and run.accesses:
            if "unwritten" in (entry.kind, seen.key):
                found = _unwritten(run, seen.site)
            else:
                found = _named(run, seen) if "block" in seen.values else _wrong(run, seen.site)
            if found:
                return found
    return None


def _named(run: WatchedRun, seen: Clue) -> Focus | None:
    """The simulator says which block it was, and often which element."""
    launch = next((each.launch for each in run.accesses if each.site == seen.site), len(run.launches) - 1)
    index = [int(each) for each in re.findall(r"\d{1,12}", seen.values["block"])]
    block = block_number(index[0] if len(index) == 1 else index, run.launches[launch].grid)
    if block is None:
        return None
    own = [each for each in run.by_launch[launch] if each.block == block]
    on_line = [each for each in own if each.site == seen.site]
    named = ELEMENT.fullmatch(seen.values.get("element", ""))
    tensor = run.tensor(launch, named[1]) if named else None
    element = tuple(map(int, named[2].split(","))) if named else ()
    if tensor is None or len(element) != len(tensor.shape):
        on_chip = named[1] if named and tensor is None else ""
        return Focus(launch, block, next(iter(on_line), None), seen.site, on_chip, element if on_chip else ())
    flat = -1
    if all(0 <= at < size for at, size in zip(element, tensor.shape, strict=True)):
        flat = int(np.ravel_multi_index(element, tensor.shape))
    touching = [each for each in (*on_line, *own) if each.tensor == tensor.name and flat in each.elements]
    reads = catalogue()[seen.key].kind == "unwritten_read" or seen.key.endswith("read_write")
    fitting = [each for each in touching if (each.kind == "read") == reads]
    return Focus(launch, block, next(iter(fitting or touching), None), seen.site, tensor.name, element)


def _stores(run: WatchedRun, launch: int, name: str) -> list[Access]:
    own = (each for each in run.by_launch[launch] if each.tensor == name)
    return [each for each in own if each.kind != "read" and each.elements.size]


def _unwritten(run: WatchedRun, site: Site | None) -> Focus | None:
    """No block wrote the element, so the one that came nearest is shown."""
    gaps = [
        ((number, tensor.name), tensor.unwritten)
        for number, launch in enumerate(run.launches)
        for tensor in launch.tensors
    ]
    for (launch, name), elements in (*run.missing.items(), *reversed(gaps)):
        if elements.size and (tensor := run.tensor(launch, name)) and (stores := _stores(run, launch, name)):
            index = np.unravel_index(elements[0], tensor.shape)
            places = np.unravel_index(np.concatenate([each.elements for each in stores]), tensor.shape)
            distances = np.sum([abs(one - other) for one, other in zip(places, index, strict=True)], 0)
            ends = np.cumsum([each.elements.size for each in stores])
            store = stores[int(np.searchsorted(ends, distances.argmin(), side="right"))]
            return Focus(launch, store.block, store, site, name, tuple(map(int, index)), "viewer_nearest")
    return None


def _wrong(run: WatchedRun, site: Site | None) -> Focus | None:
    for (launch, name), elements in sorted(run.wrong.items(), key=lambda item: -item[0][0]):
        tensor = run.tensor(launch, name)
        for store in reversed(_stores(run, launch, name)):
            if tensor and elements.size and elements[0] in store.elements:
                index = tuple(map(int, np.unravel_index(elements[0], tensor.shape)))
                return Focus(launch, store.block, store, site, name, index, "viewer_wrote_wrong")
    return None
