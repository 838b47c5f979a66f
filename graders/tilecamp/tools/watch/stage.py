"""What a view shows of one block: its steps, and a scene of each tensor with a layer for each step."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tilecamp.records.clues import Site
from tilecamp.records.dtypes import Array
from tilecamp.show.tensors.layout import Layout, hull, spelled, window
from tilecamp.show.tensors.legend import ACCESSES, BOTH, FAULT, PADDING, READ, WRITE, CellState
from tilecamp.show.tensors.scene import MOST_BOXES, NOTHING, Layer, Region, Scene, rectangles
from tilecamp.tools.trace.blocks import block_name
from tilecamp.tools.trace.layers import fault_layers, faults_in, indices, padding_of
from tilecamp.tools.trace.recording import Access, Tensor
from tilecamp.tools.watch.following import TapeOrder
from tilecamp.tools.watch.run import Focus, WatchedRun
from tilecamp.tools.watch.tape import BlockTape, TapedStatement

MOST_TENSORS = 8
LARGEST_TENSOR = 1 << 22
MOST_STEPS = 1000
"""Of one block."""
MOST_OUTLINES = 160
"""With more boxes than this, a window does not show which block has which cells."""
MOST_BLOCKS, STEPS_IN_ALL, BOXES_IN_ALL = 64, 1200, 12_000
"""Blocks are added, from the nearest outwards, until one of these is reached."""


@dataclass(frozen=True)
class ToldAccess:
    """An access, as a caption tells of it."""

    access: Access
    part: str
    """The tensor's name, and the smallest slices that hold the access's elements."""
    is_clipped: bool


@dataclass(frozen=True)
class Step:
    """One run of a statement. Where the run was not followed, it is one access to global memory."""

    number: int
    """Among the block's steps, from 1."""
    site: Site | None
    accesses: Sequence[Access]
    statement: TapedStatement | None
    reached: Sequence[ToldAccess] = ()


@dataclass(frozen=True)
class BlockWork:
    block: int
    name: str
    scenes: list[Scene]
    parts: list[str]
    """Like a ToldAccess's, for each tensor of which the block touches an element."""
    steps: list[Step]
    count: int
    """How many steps the block made. `steps` may hold fewer."""
    opening: int
    """The step at fault, or 0 for all of them."""


def _part(tensor: Tensor, index: Array) -> str:
    return tensor.name + (spelled(hull(index)) if index.size else "")


def _near(tensor: Tensor, padding: Array) -> Array:
    """No farther past an edge than the axis is long, so that padding cannot dwarf a tensor in its window."""
    sizes = np.array(tensor.shape or (1,))
    return padding.clip(-sizes, 2 * sizes - 1)


@dataclass
class _WatchedTensor:
    """One tensor over the whole launch."""

    tensor: Tensor
    accesses: list[Access]
    grid: tuple[int, ...]
    faults: dict[CellState, Array]

    def scene(self, own: Sequence[Access], focus: Focus, is_focus: bool) -> Scene:
        """Before its steps are added. Other blocks than the one at fault get a window on their own work."""
        tensor, is_at_fault = self.tensor, focus.tensor == self.tensor.name and bool(focus.index)
        touched = np.vstack([indices(tensor, own), _near(tensor, padding_of(tensor, own))])
        anchor = touched[0] if len(touched) else np.zeros(touched.shape[1], np.int64)
        if is_focus and is_at_fault:
            anchor = np.array(focus.index)
        elif is_focus and focus.access and focus.access.tensor == tensor.name:
            anchor = next(iter(indices(tensor, [focus.access])), anchor)
        layout = window(tensor.shape or (1,), touched, anchor)
        layers = [*self._outlines(layout), *fault_layers(layout, self.faults)]
        if is_at_fault:
            layers.append(Layer.of({FAULT: layout.cells_at(np.array([focus.index]))}))
        return Scene(tensor.name, tensor.shape, layout, layers)

    @cached_property
    def _owners(self) -> Array:
        """Twice the first block that touches each element, plus 1 if others do too."""
        first, last = np.full((2, math.prod(self.tensor.shape)), NOTHING, np.int64)
        ordered = sorted(self.accesses, key=lambda each: each.block)
        for one, other in zip(reversed(ordered), ordered, strict=True):
            first[one.elements], last[other.elements] = one.block, other.block
        return np.where(first == NOTHING, NOTHING, 2 * first + (first != last))

    def _outlines(self, layout: Layout) -> Iterator[Layer]:
        owners = layout.cells_of(self._owners, NOTHING)
        boxes = list(itertools.islice(rectangles(owners), MOST_OUTLINES + 1))
        if len(boxes) <= MOST_OUTLINES:
            found = sorted({box.region for box in boxes})
            regions = [
                Region(None, [block_name(block, self.grid) + "+" * is_shared], block=block)
                for block, is_shared in (divmod(each, 2) for each in found)
            ]
            yield Layer(np.where(owners == NOTHING, NOTHING, np.searchsorted(found, owners)), regions)

    def reached(self, access: Access, layout: Layout) -> ToldAccess:
        index = indices(self.tensor, [access])
        return ToldAccess(access, _part(self.tensor, index), not layout.holds(index).all())

    def layer(self, number: int, accesses: Sequence[Access], layout: Layout) -> Layer:
        cells = {
            state: layout.cells_at(indices(self.tensor, [each for each in accesses if each.kind == kind]))
            for kind, state in ACCESSES.items()
        }
        padding = layout.cells_at(padding_of(self.tensor, accesses))
        return Layer.of({BOTH: cells[READ] & cells[WRITE], **cells, PADDING: padding}, number)


def _steps(accesses: Sequence[Access], tape: BlockTape | None) -> list[Step]:
    statements = {each.step: each for each in tape.statements} if tape else {}
    numbers = tape.access_steps if tape else ()
    by_step: dict[int, list[Access]] = {number: [] for number in sorted({*statements, *numbers})}
    for number, access in zip(numbers, accesses, strict=False):
        by_step[number].append(access)
    groups = [(own, statements.get(number)) for number, own in by_step.items()]
    groups += [([access], None) for access in accesses[len(numbers) :]]
    found = [(own, statement) for own, statement in groups if own or statement]
    return [
        Step(number, (statement or own[-1]).site, own, statement)
        for number, (own, statement) in enumerate(found, start=1)
    ]


class Stage:
    """One launch, from which the work of up to so many blocks can be shown."""

    def __init__(self, run: WatchedRun, focus: Focus, most_blocks: int = MOST_BLOCKS) -> None:
        self.focus, self.launch = focus, run.launches[focus.launch]
        self.accesses = run.by_launch[focus.launch]
        self._own: dict[int, list[Access]] = defaultdict(list)
        for each in self.accesses:
            self._own[each.block].append(each)
        fitting = [each for each in self.launch.tensors if 0 < math.prod(each.shape) <= LARGEST_TENSOR]
        kept = sorted((each.name for each in fitting), key=lambda name: name != focus.tensor)[:MOST_TENSORS]
        self._tensors = {each.name: self._watched(run, each) for each in fitting if each.name in kept}
        self.left_out = [each.name for each in self.launch.tensors if each.name not in kept]
        self._order = self._nearest_blocks()[:most_blocks]
        self.tape = run.follow(self._tape_order())
        self._taped = {each.block: each for each in self.tape.blocks}

    def _nearest_blocks(self) -> tuple[int, ...]:
        """The block in focus, those that update its elements too, the first, the last, and the nearest."""
        count, middle = math.prod(self.launch.grid), self.focus.block
        near = range(max(middle - MOST_BLOCKS, 0), min(middle + MOST_BLOCKS, count))
        nearest = sorted(near, key=lambda block: abs(block - middle))
        return tuple(dict.fromkeys([middle, *self._partners(), 0, count - 1, *nearest]))

    def _partners(self) -> Iterator[int]:
        for name, watched in self._tensors.items():
            atomics = [each for each in watched.accesses if each.kind == "atomic"]
            updated = np.zeros(math.prod(watched.tensor.shape) if atomics else 0, bool)
            for each in self._own[self.focus.block]:
                if each.tensor == name and each.kind == "atomic":
                    updated[each.elements] = True
            yield from (each.block for each in atomics if updated[each.elements].any())

    def _tape_order(self) -> TapeOrder:
        focus = self.focus
        shares = self.launch.races or any(each.kind == "atomic" for each in self.accesses)
        order = TapeOrder(focus.launch, self._order, stands_alone=focus.launch == 0 and not shares)
        if focus.remark != "viewer_wrote_wrong":
            return order
        return TapeOrder(order.launch, order.blocks, order.stands_alone, focus.tensor, focus.index)

    @property
    def sites(self) -> list[Site | None]:
        taped = (each.site for block in self.tape.blocks for each in block.statements)
        return [*(each.site for each in self.accesses), *taped, self.focus.site]

    def _watched(self, run: WatchedRun, tensor: Tensor) -> _WatchedTensor:
        accesses = [each for each in self.accesses if each.tensor == tensor.name]
        faults = faults_in(self.launch, tensor, accesses, run.wrong.get((self.focus.launch, tensor.name)))
        return _WatchedTensor(tensor, accesses, self.launch.grid, faults)

    def name(self, block: int) -> str:
        return block_name(block, self.launch.grid)

    def work_of(self, block: int) -> BlockWork:
        own, scenes, parts = self._own[block], {}, []
        for name, watched in self._tensors.items():
            accesses = [each for each in own if each.tensor == name]
            scenes[name] = watched.scene(accesses, self.focus, block == self.focus.block)
            if (index := indices(watched.tensor, accesses)).size:
                parts.append(_part(watched.tensor, index))
        steps = _steps(own, self._taped.get(block))
        opening = self._opening(steps) if block == self.focus.block else 0
        shown, layers, boxes = [], defaultdict(list), 0
        for step in sorted(steps, key=lambda step: abs(step.number - opening))[:MOST_STEPS]:
            if boxes >= MOST_BOXES:
                break
            seen = [each for each in step.accesses if each.tensor in scenes]
            for name in {each.tensor for each in seen}:
                accesses = [each for each in seen if each.tensor == name]
                layers[name].append(self._tensors[name].layer(step.number, accesses, scenes[name].layout))
                boxes += len(layers[name][-1].boxes)
            reached = [self._tensors[each.tensor].reached(each, scenes[each.tensor].layout) for each in seen]
            shown.append(replace(step, reached=reached))
        shown.sort(key=lambda step: step.number)
        staged = [
            replace(scene, layers=[*sorted(layers[name], key=lambda layer: layer.step or 0), *scene.layers])
            for name, scene in scenes.items()
        ]
        return BlockWork(block, self.name(block), staged, parts, shown, len(steps), opening)

    def _opening(self, steps: Sequence[Step]) -> int:
        focus = self.focus
        making = (step for step in steps if any(each is focus.access for each in step.accesses))
        blamed = (step for step in steps if focus.site and step.site == focus.site)
        return next((step.number for step in itertools.chain(making, blamed)), 0)

    def nearest_work(self) -> Iterator[BlockWork]:
        """That of the blocks that were followed. If none was, that of the nearest."""
        steps = boxes = 0
        for block in self._taped or self._order:
            yield (work := self.work_of(block))
            steps += len(work.steps)
            boxes += sum(len(layer.boxes) for scene in work.scenes for layer in scene.layers)
            if steps >= STEPS_IN_ALL or boxes >= BOXES_IN_ALL:
                return
