"""The statements that a refusal of the compiler is about, found by compiling without the others.

TileLang's errors seldom name a statement. So the kernel is compiled again with statements left out, halving
each time, until a few are left that are still refused in the same words. Each try stops after the compiler's
pass that refused the whole kernel. A layout conflict among several statements takes the most tries.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tilelang

from tilecamp import limits
from tilecamp.languages.tilelang.ir import is_product, nodes_in, tirx, tvm
from tilecamp.languages.tilelang.lowering import cuda_target

REMOVABLE = ("For", "While", "IfThenElse", "BufferStore", "Evaluate", "Bind")
LAYOUT_PASSES = ("LayoutInference", "LowerTileOp")
GIST_CHARACTERS = 60
THREADS = "tl.launch_threads"
USUAL_THREADS = (128, 64, 256)

Step = tuple[str, int]
"""A pass of the compiler: its name, and which run of it this is."""


@dataclass(frozen=True)
class OtherThreads:
    """The function compiles if the T.Kernel that has `given` threads has `enough`."""

    kernel: Any
    given: int
    enough: int


@dataclass(frozen=True)
class Culprits:
    statements: list[Any]
    """In the kernel's order. Together, and with the loops around them, they are refused in the same words."""
    about_layout: bool
    """Whether they are refused while the compiler shares out tiles among the threads."""
    threads: OtherThreads | None = None


class _Enough(Exception):
    pass


@tvm.ir.instrument.pass_instrument
class _Progress:
    """Lists the outermost passes as they start, and ends the compile once the one called `last` is over."""

    def __init__(self, started: list[Step], last: Step | None) -> None:
        self._started, self._last = started, last
        self._runs = Counter[str]()
        self._depth = 0

    def run_before_pass(self, module: Any, info: Any) -> None:
        if not self._depth:
            if self._last in self._started:
                raise _Enough
            self._runs[str(info.name)] += 1
            self._started.append((str(info.name), self._runs[str(info.name)]))
        self._depth += 1

    def run_after_pass(self, module: Any, info: Any) -> None:
        self._depth -= 1


def buffers_of(statement: Any) -> list[Any]:
    accesses = nodes_in(statement, tirx.BufferLoad | tirx.BufferStore)
    return list(dict.fromkeys(access.buffer for access in accesses))


def _gist(text: str) -> str:
    """What stays of an error when other statements go: its start, without numbers."""
    return re.sub(r"\b\d+\b", "", text.strip().partition("\n")[0])[:GIST_CHARACTERS]


def _is_removable(node: Any) -> bool:
    if isinstance(node, tirx.Bind):
        return node.value.dtype.lanes == 1 and str(node.value.dtype) != "handle" and bool(buffers_of(node))
    return getattr(node, "thread_binding", None) is None


def _in_place_of(node: Any) -> Any:
    """A name must keep a value for the statements that stay."""
    if isinstance(node, tirx.Bind):
        return tirx.Bind(node.var, tirx.const(1, node.var.dtype))
    return tirx.Evaluate(0)


def _with_threads(function: Any, kernel: Any, count: int) -> Any:
    sizes = [tirx.const(size, "int32") for size in (count, 1, 1)]
    parts = (kernel.iter_vars, kernel.reads, kernel.writes, kernel.name_hint, kernel.body, kernel.init)
    other = tirx.SBlock(
        *parts, kernel.alloc_buffers, kernel.match_buffers, {**kernel.annotations, THREADS: sizes}
    )

    def change(node: Any) -> Any:
        return other if node.same_as(kernel) else None

    return function.with_body(tirx.stmt_functor.ir_transform(function.body, change, None, ["tirx.SBlock"]))


class _Search:
    def __init__(self, function: Any, pass_configs: dict[str, Any], arch: str) -> None:
        self._function, self._pass_configs, self._target = function, pass_configs, cuda_target(arch)
        self._compiles = 0
        self._known: dict[frozenset[Any], bool] = {}
        self.statements: list[Any] = []
        """A loop or a branch comes before what it holds."""
        self._rewritten(lambda node: self.statements.append(node) if _is_removable(node) else None)
        self._inside = {node: set(nodes_in(node, tirx.Stmt)) for node in self.statements}
        self.step, self.text = self._failure(function, None)

    def _rewritten(self, change: Any) -> Any:
        kinds = [f"tirx.{kind}" for kind in REMOVABLE]
        return tirx.stmt_functor.ir_transform(self._function.body, change, None, kinds)

    def _failure(self, function: Any, last: Step | None) -> tuple[Step | None, str]:
        self._compiles += 1
        started: list[Step] = []
        watched = [_Progress(started, last)]
        try:
            with tvm.transform.PassContext(3, config=self._pass_configs, instruments=watched), self._target:
                tilelang.lower(function, target=self._target)
        except MemoryError:
            raise
        except Exception as error:
            return started[-1] if started else None, str(error)
        return None, ""

    def _compiles_whole(self, function: Any) -> bool:
        return self._compiles < limits.LOCATING_COMPILES and self._failure(function, None)[0] is None

    def fails(self, kept: Sequence[Any]) -> bool:
        """Whether the kernel is refused as before with only these statements. Raises _Enough at the limit."""
        gone = frozenset(node for node in self.statements if self._inside[node].isdisjoint(kept))
        if gone and gone not in self._known:
            if self._compiles >= limits.LOCATING_COMPILES:
                raise _Enough
            body = self._rewritten(lambda node: _in_place_of(node) if node in gone else None)
            text = self._failure(self._function.with_body(body), self.step)[1]
            self._known[gone] = _gist(text) == _gist(self.text)
        return not gone or self._known[gone]

    @property
    def about_layout(self) -> bool:
        return self.step is not None and self.step[0].endswith(LAYOUT_PASSES)

    def other_threads(self, statement: Any) -> OtherThreads | None:
        """Only the most usual number is tried in place of a power of two, which is seldom the mistake."""
        blocks = nodes_in(self._function.body, tirx.SBlock)
        for kernel in (each for each in blocks if THREADS in each.annotations):
            given, *more = (int(size) for size in kernel.annotations[THREADS])
            if statement in set(nodes_in(kernel, tirx.Stmt)) and math.prod(more) == 1:
                usual = USUAL_THREADS[:1] if given.bit_count() == 1 else USUAL_THREADS
                for enough in (count for count in usual if count != given):
                    if self._compiles_whole(_with_threads(self._function, kernel, enough)):
                        return OtherThreads(kernel, given, enough)
        return None

    def narrowed(self, among: list[Any], kept: Sequence[Any]) -> list[Any]:
        """The uses of the kept buffers, if they suffice. At first, those of the error's, or the products."""
        names = {each.name for node in kept for each in buffers_of(node)} or re.findall(r"\w+", self.text)
        uses = [node for node in among if any(each.name in names for each in buffers_of(node))]
        products = list(filter(is_product, among)) if self.about_layout and not kept else []
        return next((guess for guess in (uses, products) if guess and self.fails([*guess, *kept])), among)

    def last_needed(self, among: Sequence[Any], kept: Sequence[Any]) -> int:
        """The position of the statement at which the refusal begins, by halving."""
        low, high = 0, len(among) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self.fails([*among[: middle + 1], *kept]) else (middle + 1, high)
        return low


def culprits(function: Any, pass_configs: dict[str, Any], arch: str) -> Culprits:
    """As many as are found within the limit. There are none if even an empty kernel is refused."""
    search = _Search(function, pass_configs, arch)
    found: list[Any] = []
    with suppress(_Enough):
        among = search.statements if search.text else []
        while among and not search.fails(found):
            among = search.narrowed(among, found)
            at = search.last_needed(among, found)
            found.insert(0, among[at])
            among = among[:at]
    threads = search.other_threads(found[-1]) if found and search.about_layout else None
    return Culprits(found, search.about_layout, threads)
