"""What a view shows of one block: a window on each tensor, and the cells that each step touches."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.tools.direct.blocks import block_name, raced
from tilecamp.tools.direct.layout import NOTHING, rectangles
from tilecamp.tools.direct.recording import Access, Tensor
from tilecamp.tools.viewer.run import Focus, Run
from tilecamp.tools.viewer.window import Window, spelled, window_on

MOST_TENSORS = 8
LARGEST_TENSOR = 1 << 22
MOST_STEPS = 200
"""Of one block."""
MOST_BOXES = 3000
"""Of one block's steps together, and of one kind of mark on one tensor."""
MOST_TERRITORIES = 160
MOST_BLOCKS, STEPS_IN_ALL, BOXES_IN_ALL = 64, 600, 12_000
"""Blocks are added, from the nearest outwards, until one of these is reached."""

Box = tuple[int, int, int, int]
"""A row and a column of a window, and so many rows and columns."""


@dataclass(frozen=True)
class Step:
    number: int
    """Among the block's accesses, from 1."""
    access: Access
    where: str
    """The smallest slices that hold its elements."""
    boxes: list[Box]
    padding: list[Box]
    is_clipped: bool


@dataclass(frozen=True)
class Panel:
    tensor: Tensor
    window: Window
    body: list[Box]
    """The cells that are elements."""
    territories: list[tuple[int, bool, Box]]
    """The first block that touches a box, and whether others do too."""
    marks: dict[str, list[Box]]
    where: str
    """Like a Step's, for all that the block touches."""


@dataclass(frozen=True)
class Scene:
    block: int
    name: str
    panels: list[Panel]
    steps: list[Step]
    accesses: int
    """How many the block made. `steps` may hold fewer."""


def _boxes(cells: Array) -> list[Box]:
    found = rectangles(np.where(cells, 0, NOTHING)) if cells.any() else ()
    return [box[1:] for box in itertools.islice(found, MOST_BOXES)]


def _hull(index: Array) -> str:
    if not index.size:
        return ""
    return spelled(list(zip(index.min(axis=0).tolist(), (index.max(axis=0) + 1).tolist(), strict=True)))


@dataclass
class _Subject:
    """One tensor over the whole launch."""

    tensor: Tensor
    accesses: list[Access]
    marks: dict[str, Array] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape or (1,)

    def indices(self, elements: Array) -> Array:
        return np.stack(np.unravel_index(elements, self.shape), axis=1)

    def padding(self, access: Access) -> Array:
        return access.padding.reshape(-1, len(self.shape))

    @cached_property
    def owners(self) -> Array:
        """Twice the first block that touches each element, plus 1 if others do too."""
        first, last = np.full((2, math.prod(self.shape)), NOTHING, np.int64)
        ordered = sorted(self.accesses, key=lambda each: each.block)
        for one, other in zip(reversed(ordered), ordered, strict=True):
            first[one.elements], last[other.elements] = one.block, other.block
        return np.where(first == NOTHING, NOTHING, 2 * first + (first != last))

    def panel(self, own: Sequence[Access], focus: Focus, is_focus: bool) -> Panel:
        """Other blocks than the one at fault get a window on their own work."""
        elements = self.indices(np.concatenate([np.zeros(0, np.int64), *(each.elements for each in own)]))
        touched = np.vstack([elements, *map(self.padding, own)])
        anchor = touched[0] if len(touched) else np.zeros(len(self.shape), np.int64)
        if is_focus and focus.tensor == self.tensor.name and focus.index:
            anchor = np.array(focus.index)
        elif is_focus and focus.access and focus.access.tensor == self.tensor.name:
            anchor = next(iter(self.indices(focus.access.elements[:1])), anchor)
        window = window_on(self.shape, touched, anchor)
        owners = window.crop(self.owners, NOTHING - 1)
        found = list(itertools.islice(rectangles(np.maximum(owners, NOTHING)), MOST_TERRITORIES + 1))
        territories = [(each[0] // 2, bool(each[0] % 2), each[1:]) for each in found]
        marks = {name: _boxes(window.crop(marked, 0) > 0) for name, marked in self.marks.items()}
        if focus.tensor == self.tensor.name and focus.index:
            marks["fault"] = _boxes(window.cells(np.array([focus.index])))
        return Panel(
            self.tensor,
            window,
            _boxes(owners >= NOTHING),
            territories if len(found) <= MOST_TERRITORIES else [],
            {name: boxes for name, boxes in marks.items() if boxes},
            _hull(elements),
        )

    def step(self, number: int, access: Access, window: Window) -> Step:
        index = self.indices(access.elements)
        is_clipped = bool(((index < window.starts) | (index >= window.stops)).any())
        boxes, padding = (_boxes(window.cells(each)) for each in (index, self.padding(access)))
        return Step(number, access, _hull(index), boxes, padding, is_clipped)


class Stage:
    """One launch, from which the scene of any block can be made."""

    def __init__(self, run: Run, focus: Focus) -> None:
        self.focus, self.launch = focus, run.launches[focus.launch]
        self.accesses = run.by_launch[focus.launch]
        self._own: dict[int, list[Access]] = defaultdict(list)
        for each in self.accesses:
            self._own[each.block].append(each)
        fitting = [each for each in self.launch.tensors if 0 < math.prod(each.shape) <= LARGEST_TENSOR]
        kept = {
            each.name for each in sorted(fitting, key=lambda each: each.name != focus.tensor)[:MOST_TENSORS]
        }
        self._subjects = {each.name: self._subject(run, each) for each in fitting if each.name in kept}
        self.left_out = [each.name for each in self.launch.tensors if each.name not in kept]

    def _subject(self, run: Run, tensor: Tensor) -> _Subject:
        subject = _Subject(tensor, [each for each in self.accesses if each.tensor == tensor.name])
        size = math.prod(tensor.shape)
        wrong = run.wrong.get((self.focus.launch, tensor.name), tensor.unwritten[:0])
        for name, elements in (("unwritten", tensor.unwritten), ("wrong", wrong)):
            if elements.size:
                subject.marks[name] = np.zeros(size, bool)
                subject.marks[name][elements] = True
        subject.marks["race"] = raced(self.launch, subject.accesses, size)
        return subject

    def name(self, block: int) -> str:
        return block_name(block, self.launch.grid)

    def scene(self, block: int) -> Scene:
        own, is_focus = self._own[block], block == self.focus.block
        panels = {
            name: subject.panel([each for each in own if each.tensor == name], self.focus, is_focus)
            for name, subject in self._subjects.items()
        }
        middle = next((at for at, each in enumerate(own) if each is self.focus.access), 0)
        steps, boxes = [], 0
        for at in sorted(range(len(own)), key=lambda at: abs(at - middle))[:MOST_STEPS]:
            name = own[at].tensor
            if name in panels and boxes < MOST_BOXES:
                steps.append(self._subjects[name].step(at + 1, own[at], panels[name].window))
                boxes += len(steps[-1].boxes) + len(steps[-1].padding)
        steps.sort(key=lambda step: step.number)
        return Scene(block, self.name(block), list(panels.values()), steps, len(own))

    def scenes(self) -> Iterator[Scene]:
        """The block in focus, the first, the last, and then the nearest."""
        count, middle = math.prod(self.launch.grid), self.focus.block
        near = range(max(middle - MOST_BLOCKS, 0), min(middle + MOST_BLOCKS, count))
        order = dict.fromkeys([middle, 0, count - 1, *sorted(near, key=lambda block: abs(block - middle))])
        steps = boxes = 0
        for block in itertools.islice(order, MOST_BLOCKS):
            yield (scene := self.scene(block))
            steps += len(scene.steps)
            boxes += sum(len(each.boxes) + len(each.padding) for each in scene.steps)
            for panel in scene.panels:
                boxes += len(panel.territories) + sum(map(len, panel.marks.values()))
            if steps >= STEPS_IN_ALL or boxes >= BOXES_IN_ALL:
                return
