"""The shape of an exercise: what is asked, on which cases, and for how many points."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.program import KernelLanguage

LISTED = "listed"
"""The group of a listed case, unless the exercise names another."""


@dataclass(frozen=True)
class Operand:
    """A tensor whose shape is spelled with the names of a case's sizes."""

    name: str
    axes: tuple[str, ...]
    """Each is the name of a size, or a part of one, such as "D/2"."""
    dtype: str
    only_shape: bool = False
    """Whether an answer needs just its shape, so that it is no part of the traffic."""
    indexes: str = ""
    """For a tensor of indices, the axis that they point along."""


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
    """Numbers that follow the tensors as positional arguments, for the answer and the reference alike."""
    budget: str = ""
    """The group whose Budget applies. `cases_for` sets it."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What a right answer may spend, by the simulator's exact counts. None sets no limit."""

    traffic: float | None = None
    """Global bytes, as a multiple of reading each input once and writing the output once."""
    scratch: float | None = None
    """Bytes allocated besides the output, as a multiple of the same."""
    coalescing: float | None = None
    """For each access that matters: the sectors that it needs, as a share of those that it touches."""
    sectors: float | None = None
    """Like `traffic`, with each request charged for whole sectors. Idle threads show only here."""
    conflicts: float | None = None
    """Extra passes through the banks, for each 32 elements of shared memory that are read or written."""
    arithmetic: float | None = None
    """Operations on single values for each input element. A warp is charged for all 32 of its threads."""
    launches: int | None = None
    blocks: int | None = None
    """The fewest blocks for the launch that does the most arithmetic."""
    shared_memory: bool = False
    """Whether a kernel must use it. `traffic` cannot tell: lanes that share one read count once."""
    tensor_cores: bool | None = None
    """True requires them, and False forbids them."""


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
    """Output axes along which a slice of the result needs only that slice of the inputs."""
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

    @property
    def log_name(self) -> str:
        return self.script.removesuffix(".py") + ".log.json"


@dataclass(frozen=True, kw_only=True, eq=False)
class Exercise:
    id: str
    task: str
    file: str
    function: str
    language: KernelLanguage
    inputs: tuple[Operand, ...]
    output: Operand
    reference: Callable[..., Array]
    """The right result, in float64, from float64 inputs."""
    tolerance: Callable[..., Array]
    """`(expected, *inputs)` to the error allowed in each element."""
    listed: tuple[Case, ...]
    draw: Callable[[np.random.Generator, bool], Sequence[Case]] = lambda generator, full: ()
    """`(generator, full)` to more cases. `full` adds those that are slow to simulate."""
    groups: Mapping[str, float] = field(default_factory=lambda: {LISTED: 1})
    """The points of each group of cases."""
    values: Mapping[str, Values] = field(default_factory=dict)
    """Families of values beyond the common ones in `values.py`."""
    permits_copies: bool = True
    """Whether PyTorch may make contiguous copies, cast and pad."""
    deterministic: bool = False
    """Whether the result must have the same bits in whatever order blocks and threads run."""
    budgets: Mapping[str, Budget] = field(default_factory=dict)
    """For the groups whose cases must also be cheap."""
    hints: tuple[str, ...] = ()
    """For an instructor's own exercise. The course's are in hints/, in both languages."""
    starts_written: bool = False
    """Whether students get a whole kernel, broken or slow, in place of a stub."""
    either_language: bool = False
    """Whether an answer may be in the other language too. `language` is then the stub's."""
    other_files: tuple[str, ...] = ()
    """Files that may hold the answer, while `file` is missing or still a stub."""
    benchmark: Benchmark | None = None
    source: str = ""
    """For an instructor's own exercise, the text that defines it. A change to it voids cached results."""

    @property
    def points(self) -> float:
        return sum(self.groups.values())


@dataclass(frozen=True, kw_only=True)
class TaskLog:
    """A log that earns points for a task as a whole, and belongs to no one exercise."""

    id: str
    task: str
    file: str
    command: str
    """What a student runs to make it."""
    points: float
