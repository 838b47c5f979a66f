"""The shape of an exercise: what is asked, on which cases, and for how many points."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tilecamp.records.dtypes import Array
from tilecamp.records.errors import UsageError
from tilecamp.records.program import KernelLanguage

LISTED = "listed"
"""The group of a listed case, unless the exercise names another."""


@dataclass(frozen=True)
class Operand:
    """A tensor whose shape is spelled with the names of a case's sizes."""

    name: str
    axes: tuple[str, ...]
    """Each is the name of a size, a part of one, such as "D/2", or a number, such as "1"."""
    dtype: str
    only_shape: bool = False
    """Whether an answer needs just its shape, so that it is no part of the traffic."""
    indexes: str = ""
    """For a tensor of indices, the axis that they point along."""
    in_place: bool = False
    """For an input: whether an answer updates it, which makes it one of the results."""
    part: tuple[str, ...] = ()
    """If an answer moves only a part of it, as of a KV cache: the shape of that part, for the traffic."""
    as_shares: bool = False
    """For indices: whether the spec's own families give each as a share of the way along its axis."""


@dataclass(frozen=True)
class Case:
    """One call of an answer. These fields alone decide its inputs, so a case needs no secret to repeat."""

    sizes: Mapping[str, int]
    options: Mapping[str, int] = field(default_factory=dict)
    """Keyword arguments, such as block sizes."""
    values: str = "normal"
    """The family that the inputs are drawn from."""
    transposed: tuple[str, ...] = ()
    """Inputs that are stored with their last two axes swapped."""
    seed: int = 0
    group: str = LISTED
    scalars: Mapping[str, float] = field(default_factory=dict)
    """Numbers that follow the tensors as positional arguments, for the answer and the reference alike.

    A size that no input has, such as the k of a top-k, must be given here as well as in `sizes`.
    """
    budget: str = ""
    """The group whose Budget applies. `cases_for` sets it."""

    def has_inputs_like(self, other: "Case") -> bool:
        """Whether, with one seed, the two would have the same inputs and so the same results."""
        return (self.sizes, self.values, self.scalars) == (other.sizes, other.values, other.scalars)


@dataclass(frozen=True, eq=False)
class StoredResults:
    case: Case
    inputs: tuple[Array, ...]
    expected: tuple[Array, ...]
    allowed: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class StoredCases:
    """What a student has in place of a private exercise's `values`, `reference` and `tolerance`."""

    results: tuple[StoredResults, ...]
    has_ties: bool

    def has(self, case: Case) -> bool:
        return any(case.has_inputs_like(each.case) for each in self.results)

    def of(self, case: Case) -> StoredResults:
        """Whatever the case's seed. Raises UsageError if it has none."""
        return self._first(each for each in self.results if case.has_inputs_like(each.case))

    def given(self, inputs: Sequence[Array]) -> StoredResults:
        """For inputs that `of` gave. Raises UsageError for any others."""
        return self._first(each for each in self.results if all(map(operator.is_, each.inputs, inputs)))

    @staticmethod
    def _first(found: Iterator[StoredResults]) -> StoredResults:
        if (results := next(found, None)) is None:
            raise UsageError("stored_only")
        return results


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What a right answer may spend, by the simulator's exact counts. None sets no limit."""

    traffic: float | None = None
    """Global bytes, as a multiple of reading each input once and writing the output once.

    PyTorch's fills and copies count too.
    """
    scratch: float | None = None
    """Bytes allocated besides the output, by PyTorch or `T.alloc_global`, as a multiple of the same."""
    coalescing: float | None = None
    """For each access with over 5% of the sectors: those that it needs, as a share of those it touches."""
    sectors: float | None = None
    """Like `traffic`, with each request charged for whole sectors."""
    requests: float | None = None
    """Requests to global memory, times the 32 threads of each, for each element of the inputs and output."""
    idle: float | None = None
    """Threads of a warp that wait or repeat another's access to global memory, for each such element."""
    conflicts: float | None = None
    """Extra passes through the banks, for each 32 elements of shared memory that are read or written."""
    arithmetic: float | None = None
    """Operations on single values for each input element. A warp is charged for all 32 of its threads."""
    launches: int | None = None
    blocks: int | None = None
    """The fewest blocks that write to global memory, in the launch that does the most arithmetic."""
    threads: int | None = None
    """The fewest threads for a block of that launch."""
    shared_memory: bool = False
    """Whether a kernel must use it. `traffic` cannot tell: lanes that share one read count once."""
    tensor_cores: bool | None = None
    """True requires them, and False forbids them."""
    product_flops: float | None = None
    """The FLOPs that the case's matrix products need. Units other than tensor cores may do 40% as many."""
    product_bits: int | None = None
    """The widest numbers that tensor cores may multiply."""
    atomics: float | None = None
    """Atomic updates for each input element."""
    needs_atomics: bool = False
    """Whether there must be atomic updates of global memory: one for every four elements of the output."""
    own_shuffles: bool = False
    """Whether threads must combine values by shuffles, with no shared memory and no ready-made reduction.

    Atomics are ruled out too. A kernel that only the emulator can count is not graded.
    """
    own_barriers: bool = False
    """Whether TileLang's automatic barriers must be switched off."""
    own_roles: bool = False
    """Whether the answer itself must have some warps load by TMA, and others multiply by `wgmma`.

    The compiler's warp specialisation must be off. In the compiled code, TMA must make every load and `wgmma`
    every product, and no warp may do both.
    """
    padding: bool = False
    """Whether PyTorch's copies, as in padding to whole tiles, are left out of `traffic` and `scratch`."""
    waivable: bool = False
    """Whether a pass on a GPU is enough, if only the emulator could count it, and that cannot run."""
    busiest: float | None = None
    """The largest share of a launch's global bytes that one block may move, in the launch of `blocks`.

    `blocks` cannot tell a split that leaves all the work to one part, since empty parts write too.
    """
    shuffles: int | None = None
    """The most shuffles that a lane may make."""
    registers: int | None = None
    """The most bytes of fragments and local arrays that a block may declare."""
    ring: int | None = None
    """The fewest bytes of a block's shared memory that TMA must fill, so that every slot is used."""


BudgetRule = Callable[[Case], Budget | None]
"""The Budget that suits a case's sizes and options, or None to leave the case alone."""

Values = Callable[[np.random.Generator, tuple[int, ...], int], Array]
"""Makes input number `position` of a case: `(generator, shape, position)` to float64 or integers."""


@dataclass(frozen=True)
class Benchmark:
    """The rows of an exercise's benchmark, and the case that earns its speed mark."""

    script: str
    rows: tuple[Case, ...]
    peer: Callable[..., Any]
    """PyTorch's way, written with tensor methods. It must be a module's top-level function."""
    independent: tuple[str, ...]
    """Output axes along which a slice of the result needs only that slice of the inputs.

    They must be axes of every result. With none, timed runs are checked whole, so keep a case's tensors
    under 256 MiB in all.
    """
    speed_case: Case
    bands: tuple[tuple[float, float], ...]
    """(ratio to PyTorch, share of the speed points), fastest first."""
    log_points: float = 2
    speed_points: float = 3
    coupled: str = ""
    """An output axis whose every position needs the inputs along all of it, as attention's queries do.

    A timed run is checked at a few of its positions, which the reference and the tolerance get as `at=`.
    """
    flops: Callable[[Case], float] | None = None
    """The arithmetic that a case needs, where tensor cores do it. Plots then show TFLOP/s, and not GB/s."""
    saved: Callable[..., Any] | None = None
    """The exercise's `saved`, written as `peer` is, for the inputs of timed runs. Its bits must repeat."""
    compiled: bool = False
    """Whether `peer` is timed under `torch.compile`, which must be able to trace all of it."""
    estimated: bool = True
    """Whether rows get an estimate without a GPU. It is made on zeros, so not if values decide the work."""

    @property
    def log_name(self) -> str:
        return self.script.removesuffix(".py") + ".log.json"


@dataclass(frozen=True, kw_only=True, eq=False)
class Exercise:
    id: str
    task: str
    position: float = math.inf
    """Orders the specs of one folder. Those without it come last, by name."""
    file: str
    function: str = ""
    """The id, unless it is given."""
    language: KernelLanguage
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...] = ()
    """What an answer returns, in order."""
    output: Operand | None = None
    """The only output, if there is just one. Giving it is short for `outputs=(output,)`."""
    reference: Callable[..., Any]
    """The right result from float64 inputs, or a tuple with one for each of `results`."""
    tolerance: Callable[..., Any] | None = None
    """`(expected, *inputs)` to the error allowed in each element, in the same form. None allows no error."""
    ties: Callable[..., Any] | None = None
    """Where several results are right: `(expected, actual, *inputs)` to the one nearest the answer's.

    For a top-k, that is `(expected[0], tied_indices(expected[1], actual[1], scores))`.
    """
    listed: tuple[Case, ...]
    draw: Callable[[np.random.Generator, bool], Sequence[Case]] = lambda generator, full: ()
    """`(generator, full)` to more cases. `full` adds those that are slow to simulate."""
    case_problem: Callable[[Case], str] = lambda case: ""
    """For a case that a user types: why its sizes do not go together, or nothing if they do."""
    groups: Mapping[str, float] = field(default_factory=lambda: {LISTED: 1})
    """The points of each group of cases."""
    values: Mapping[str, Values] = field(default_factory=dict)
    """Families of values beyond the common ones in `values.py`. Each result is cast to its input's dtype.

    In the common ones, integers span their dtype, or a narrower range if the result would not fit in the
    output's. For another range, give a family named `normal`.
    """
    saved: Callable[..., Any] | None = None
    """For a backward pass whose last inputs were saved by the forward pass: a tuple of their values.

    It is called as `reference` is, on drawn inputs, and its results replace those that were drawn for them.
    """
    permits_copies: bool = True
    """Whether PyTorch may make contiguous copies, cast and pad."""
    deterministic: bool = False
    """Whether the result must have the same bits in whatever order blocks and threads run."""
    needs: tuple[str, ...] = ()
    """Features that only some GPUs have, such as "fp8". A course or a GPU that lacks one costs no points."""
    budgets: Mapping[str, Budget | BudgetRule] = field(default_factory=dict)
    """For the groups whose cases must also be cheap."""
    new_output: bool = False
    """Whether the result must be a new tensor, stored row by row, so that no view can stand in for it."""
    binding_options: bool = False
    """Whether ignoring a block size costs the points. Otherwise it gets a warning."""
    hints: tuple[str, ...] = ()
    """In one language. An ID.hints.toml beside the spec has them in both, and a lesson's section too."""
    starts_written: bool = False
    """Whether students get a whole kernel, broken or slow, in place of a stub."""
    either_language: bool = False
    """Whether an answer may be in the other language too. `language` is then the stub's."""
    other_files: tuple[str, ...] = ()
    """Files that may hold the answer, while `file` is missing or still a stub."""
    benchmark: Benchmark | None = None
    private: bool = False
    """Whether students get the results of the listed cases in place of the spec."""
    stored: StoredCases | None = None
    """Those results, in a student's copy of a private exercise. No spec sets it."""
    source: str = ""
    """For an instructor's own exercise, its text, or a digest if it is `stored`. A change voids the cache."""
    path: Path = field(default=Path(), compare=False)
    """The spec file, which the loader fills in. Where it lies has no bearing on a result."""
    set_with: tuple[str, ...] = field(default=(), compare=False)
    """All the exercises of a course's own syllabus, which decide its lessons. No spec sets it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "function", self.function or self.id)
        if not isinstance(self.outputs, tuple | list):
            return
        if self.output is not None and len(self.outputs) <= 1:
            object.__setattr__(self, "outputs", (self.output,))
        elif len(self.outputs) == 1:
            object.__setattr__(self, "output", self.outputs[0])

    @property
    def results(self) -> tuple[Operand, ...]:
        """All that is judged: the outputs, and then the inputs that are updated in place."""
        return (*self.outputs, *(each for each in self.inputs if each.in_place))

    @property
    def operands(self) -> tuple[Operand, ...]:
        """Every tensor of a call, once."""
        return (*self.inputs, *self.outputs)

    @property
    def text(self) -> str:
        """Of its spec file. Empty for an exercise that has none."""
        return self.source or (self.path.read_text("utf-8") if self.path.name else "")

    @property
    def points(self) -> float:
        return round(sum(self.groups.values()), 6)


@dataclass(frozen=True, kw_only=True)
class TaskLog:
    """A log that earns points for a task as a whole, and belongs to no one exercise."""

    id: str
    file: str
    command: str
    """What a student runs to make it."""
    needs: tuple[str, ...] = ()
    """The exercises that it is about, which its task must have."""
    points: float = 0
    """The syllabus sets them."""
