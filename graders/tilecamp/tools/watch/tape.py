"""A followed run, cut up by block and packed for a page, whose script shows values and walks their chains.

A page cannot hold a chain for every element, so it holds the Flow's graph. A block's share is a list of
parts. A part is some lanes of one Node, with the ids of the values that they were made from.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tilecamp.records.base import Record
from tilecamp.records.chain import OVERFLOW, PADDING, UNWRITTEN, Chain, PlaceScope
from tilecamp.records.clues import TEXT_CHARACTERS, Site, Text, printable
from tilecamp.records.dtypes import Array
from tilecamp.records.program import Count
from tilecamp.records.regions import spelled
from tilecamp.simulator.provenance.flow import UNFOLLOWED, Flow
from tilecamp.simulator.provenance.nodes import NO_THREAD, Move, Node, Place
from tilecamp.tools.watch.packing import pack

SHOWN_MARKS = PADDING | OVERFLOW | UNWRITTEN | UNFOLLOWED
NO_LAUNCH = -1
PagePart = dict[str, Any]


class ChipStore(Record, frozen=True):
    """What a statement stores on the chip."""

    where: Text
    scope: PlaceScope


class TapedStatement(Record, frozen=True):
    """One block runs one statement."""

    step: Count
    """As the Flow counts them."""
    site: Site | None
    assignments: tuple[ChipStore, ...] = ()
    sources: tuple[Text, ...] = ()
    """The buffers on the chip that it reads."""
    overflowed: Count = 0
    unwritten: Count = 0
    """How many of the values that it stores have these marks."""
    is_barrier: bool = False


class BlockTape(Record, frozen=True):
    block: Count
    statements: tuple[TapedStatement, ...]
    access_steps: tuple[Count, ...]
    """The step of each of the block's accesses to global memory."""
    packed: tuple[bytes, ...]
    """It leaves out what the blocks before it in the Tape already have."""


class Tape(Record, frozen=True):
    blocks: tuple[BlockTape, ...] = ()
    """The block in focus comes first."""
    chain: Chain | None = None
    """That of the element at fault, for a page that runs no script."""
    is_cut: bool = False
    """Whether the Flow ran out of room before the block in focus had finished."""


class Cutter:
    """Hands out each value of a Flow once. `launches` gives a view's number for each of the Flow's."""

    def __init__(self, flow: Flow, launches: Mapping[int, int], launch: int) -> None:
        self._flow, self._launches, self._launch = flow, launches, launch
        self._moves = [move for node in flow.nodes if (move := node.move)]
        self._given = np.zeros(flow.count, bool)
        self._moved_in = np.full(flow.count, NO_LAUNCH, np.int32)
        for move in self._moves:
            self._moved_in[move.node.start : move.node.start + move.node.size] = move.node.launch
        self._stores: dict[Place, list[Move]] = defaultdict(list)
        for move in self._moves:
            if move.how == "store":
                self._stores[move.place].append(move)
        self._described: dict[Place, dict[str, Any]] = {}

    def moves_of(self, block: int, head: Site | None) -> list[tuple[Move, Array]]:
        """Each load and store of a block, with the lanes that are the block's.

        The variables of the kernel's `head`, such as a thread's index, are not the student's.
        """
        found = []
        for move in self._moves:
            node, reach = move.node, move.reach
            if move.place.scope == "value" and move.site == head and not node.marks.any():
                continue
            if self._launches.get(node.launch) == self._launch and block in reach.blocks:
                own = reach.blocks == block if reach.live is None else (reach.blocks == block) & reach.live
                if (lanes := np.flatnonzero(np.broadcast_to(own, node.shape))).size:
                    found.append((move, lanes))
        return found

    def packed(self, moves: Sequence[tuple[Move, Array]], room: int) -> tuple[bytes, ...]:
        """These moves and all that they were made from, in at most `room` bytes; or nothing."""
        own: list[PagePart] = []
        earlier: list[PagePart] = []
        for node, parts in self._ancestors(moves):
            (own if self._launches.get(node.launch) == self._launch else earlier).extend(parts)
        first = _pack_parts(own)
        while len(first) > room and _leave_out_values(own, room / len(first)):
            first = _pack_parts(own)
        if len(first) > room:
            return ()
        second = _pack_parts(earlier) if earlier else b""
        return (first, second) if 0 < len(second) <= room - len(first) else (first,)

    def _ancestors(self, moves: Sequence[tuple[Move, Array]]) -> Iterator[tuple[Node, list[PagePart]]]:
        """The last first. Constants are left out, since a chain does not show them."""
        wanted = np.zeros(self._flow.count, bool)
        for move, lanes in moves:
            wanted[move.node.start + lanes] = True
        for node in reversed(self._flow.nodes):
            span = slice(node.start, node.start + node.size)
            if node.rule == "given" or not wanted[span].any():
                continue
            lanes = np.flatnonzero(wanted[span] & ~self._given[span])
            self._given[node.start + lanes] = True
            parts = list(self._parts(node, lanes)) if lanes.size else []
            for operand in (operand for part in parts for operand in part["operands"]):
                wanted[operand["rows"]] = True
            yield node, parts

    def _parts(self, node: Node, lanes: Array) -> Iterator[PagePart]:
        if (move := node.move) is None:
            yield _edges(node, lanes)
            return
        blocks = node.at(move.reach.blocks, lanes)
        for block in np.unique(blocks).tolist():
            yield self._moved(move, block, lanes[blocks == block])

    def _moved(self, move: Move, block: int, lanes: Array) -> PagePart:
        node, items = move.node, move.items(lanes)
        sources = node.at(node.operands[0], lanes, terms=True)[:, 0]
        is_copy = bool((self._moved_in[sources] == node.launch).all()) and np.array_equal(
            self._flow.values[sources], items.values, equal_nan=True
        )
        return _edges(node, lanes) | {
            "how": move.how,
            "place": self._description(move.place),
            "launch": self._launches.get(node.launch, NO_LAUNCH),
            "block": block,
            "step": node.step,
            "site": site_key(node.site),
            "elements": items.elements,
            "marks": items.marks & SHOWN_MARKS,
            "threads": move.threads(lanes),
            "isCopy": is_copy,
            "values": None if is_copy else items.values,
        }

    def _description(self, place: Place) -> dict[str, Any]:
        if place not in self._described:
            copies = self._copies(place)
            holders = place.holders() if copies == 1 else None
            self._described[place] = {
                "name": place.name,
                "scope": place.scope,
                "shape": () if place.scope == "var" and place.shape == (1,) else place.shape,
                "dtype": place.dtype,
                "copies": copies,
                "holders": holders,
            }
        return self._described[place]

    def _copies(self, place: Place) -> int:
        """How many threads have a version of their own, if they store different things in it; or else 1."""
        if place.scope not in ("local", "var", "fragment"):
            return 1
        stores = self._stores[place]
        if place.scope == "fragment" and not any(map(_threads_disagree, stores)):
            return 1
        known = (move.reach.threads() for move in stores)
        return 1 + max((int(each.max()) for each in known if each is not None), default=NO_THREAD + 1)


def site_key(site: Site | None) -> str:
    return f"{site.file}:{site.line}" if site else ""


def _threads_disagree(store: Move) -> bool:
    """Whether two lanes of a block store different values in one element."""
    node, reach = store.node, store.reach
    if np.broadcast(reach.blocks, reach.offsets).size == node.size:
        return False
    items = store.items()
    places = items.blocks.astype(np.int64) * (int(items.elements.max(initial=0)) + 1) + items.elements
    _, first, group = np.unique(places, return_index=True, return_inverse=True)
    return not np.array_equal(items.values[first][group], items.values, equal_nan=True)


def _edges(node: Node, lanes: Array) -> PagePart:
    """An operand is its different rows of terms, and each lane's row: a product's lanes share theirs."""
    operands = []
    for ids in (*node.operands, *node.steering):
        rows = ids.reshape(-1, ids.shape[-1])
        numbers = node.at(np.arange(len(rows)).reshape(ids.shape[:-1]), lanes)
        used, picks = np.unique(numbers, return_inverse=True)
        operands.append({"rows": rows[used], "terms": ids.shape[-1], "picks": picks})
    return {"ids": node.start + lanes, "operands": operands}


def _pack_parts(parts: Sequence[PagePart]) -> bytes:
    """A place is described once, and its parts give its number."""
    places = {id(part["place"]): part["place"] for part in parts if "place" in part}
    numbers = {key: number for number, key in enumerate(places)}
    numbered = [part | {"place": numbers[id(part["place"])]} if "place" in part else part for part in parts]
    return pack({"places": list(places.values()), "parts": numbered})


def _leave_out_values(parts: Sequence[PagePart], share: float) -> bool:
    """Keep a little under that share of the values: the last steps' and the first. False if none are left."""
    having = [part for part in parts if part.get("values") is not None]
    allowed = 0.9 * share * sum(part["values"].size for part in having)
    for at in sorted(range(len(having)), key=lambda at: min(at, len(having) - at)):
        allowed -= having[at]["values"].size
        if allowed < 0:
            having[at]["values"] = None
    return bool(having)


def statements_of(moves: Iterable[tuple[Move, Array]]) -> list[TapedStatement]:
    by_step = defaultdict(list)
    for move, lanes in moves:
        by_step[move.step].append((move, lanes))
    return [_statement(step, own) for step, own in by_step.items()]


def _statement(step: int, moves: Sequence[tuple[Move, Array]]) -> TapedStatement:
    stores = [(move.place, move.items(lanes)) for move, lanes in moves if move.how != "load"]
    assignments = [
        ChipStore(_where(place, items.elements), place.scope)
        for place, items in stores
        if place.scope != "global"
    ]
    read = (move.place for move, _ in moves if move.how == "load" and move.place.scope != "global")
    marks = reduce(np.append, (items.marks for _, items in stores), np.zeros(0, np.uint8))
    return TapedStatement(
        step,
        moves[-1][0].site,
        tuple(dict.fromkeys(assignments)),
        tuple(dict.fromkeys(printable(place.name, TEXT_CHARACTERS) for place in read)),
        overflowed=int(np.count_nonzero(marks & OVERFLOW)),
        unwritten=int(np.count_nonzero(marks & UNWRITTEN)),
    )


def _where(place: Place, elements: Array) -> str:
    """Only the name, if it is all of the place."""
    elements = np.unique(elements[elements >= 0])
    is_whole = place.scope == "value" or elements.size == np.prod(place.shape)
    return printable(place.name if is_whole else spelled(place.name, place.shape, elements), TEXT_CHARACTERS)
