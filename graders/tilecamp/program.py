"""A Program: the record of what an answer asked the GPU to do, as plain data.

A Program comes from untrusted code. `read_program` is the one way in: it checks the size, the
types, and that every view lies inside a storage that exists by then.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from tilecamp import limits
from tilecamp.clues import Site, Stop, Text, clue
from tilecamp.dtypes import DTYPES
from tilecamp.records import Record

WIDEST_ACCESS = 16
"""Bytes that one thread can move in one instruction. Storages start on a multiple of it."""

KernelLanguage = Literal["tilelang", "ninetoothed"]
Count = Annotated[int, Meta(ge=0, le=1 << 40)]
Counts = Annotated[tuple[Count, ...], Meta(max_length=limits.RANK)]


class View(Record, frozen=True, tag="view"):
    """A tensor, as a window on a numbered storage. Strides and the offset count elements."""

    storage: Count
    dtype: Text
    shape: Counts
    strides: Counts
    offset: Count = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def misalignment(self) -> int:
        """How many bytes past a boundary of the widest access the view starts."""
        return self.offset * DTYPES[self.dtype].itemsize % WIDEST_ACCESS

    @property
    def end_byte(self) -> int:
        """One past the last byte of the storage that the view reaches."""
        if self.size == 0:
            return 0
        last = self.offset + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        return (last + 1) * DTYPES[self.dtype].itemsize


class Scalar(Record, frozen=True, tag="scalar"):
    """A Python value, kept as text because JSON has no infinity or NaN."""

    kind: Literal["bool", "int", "float", "none", "str", "dtype"]
    text: Text = ""

    @property
    def value(self) -> bool | int | float | str | None:
        match self.kind:
            case "bool":
                return self.text == "True"
            case "int":
                return int(self.text)
            case "float":
                return float(self.text)
            case "none":
                return None
        return self.text


class TileKernel(Record, frozen=True, tag="tilelang"):
    """A TileLang function before any lowering, as TVM's JSON. Outputs are ordinary parameters."""

    ir: str
    pass_configs: dict[Text, bool | int | Text] = {}
    compile_flags: tuple[Text, ...] = ()


class TritonKernel(Record, frozen=True, tag="ninetoothed"):
    """Triton source: the undecorated function `name`, after any helpers that it calls."""

    name: Text
    source: str
    sites: dict[int, Site] = {}
    """The student's line for each line of `source` that has one."""
    tensor_names: dict[Text, Text] = {}
    """The student's name for each pointer parameter."""


Kernel = TileKernel | TritonKernel


class Candidate(Record, frozen=True):
    """One way to run a launch, with an argument for each parameter of the kernel, in order."""

    kernel: Count
    arguments: Annotated[tuple[View | Scalar, ...], Meta(max_length=256)]
    grid: Annotated[tuple[Count, ...], Meta(max_length=3)] = ()
    """Triton only: TileLang's grid is in its IR."""
    options: dict[Literal["num_warps", "num_stages"], Count] = {}
    label: Text = ""
    """The autotuner's configuration, for messages."""


class Allocate(Record, frozen=True, tag="allocate"):
    """Make the next storage. It holds poison until something writes it."""

    nbytes: Count
    site: Site | None = None


class Fill(Record, frozen=True, tag="fill"):
    target: View
    value: Scalar
    site: Site | None = None


class Copy(Record, frozen=True, tag="copy"):
    """Copy between views of one shape, casting if their dtypes differ."""

    target: View
    source: View
    site: Site | None = None


class Launch(Record, frozen=True, tag="launch"):
    """Run one of the candidates. There are several only under an autotuner."""

    candidates: Annotated[tuple[Candidate, ...], Meta(min_length=1, max_length=limits.CANDIDATES)]
    site: Site | None = None

    def pick(self, choice: int) -> Candidate:
        return self.candidates[min(choice, len(self.candidates) - 1)]


Step = Allocate | Fill | Copy | Launch


class Input(Record, frozen=True):
    """A tensor that the judge supplies. Input number i has storage i to itself."""

    name: Text
    view: View


class Program(Record, frozen=True):
    inputs: tuple[Input, ...]
    kernels: tuple[Kernel, ...]
    steps: Annotated[tuple[Step, ...], Meta(max_length=limits.STEPS)]
    outputs: Annotated[tuple[View, ...], Meta(max_length=16)]
    format: Literal[1] = 1

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]

    @property
    def choices(self) -> int:
        """How many runs it takes to try every autotune candidate."""
        return max((len(launch.candidates) for launch in self.launches), default=1)

    @property
    def has_misaligned_launch(self) -> bool:
        views = (each for launch in self.launches for each in operands(launch) if isinstance(each, View))
        return any(view.misalignment for view in views)

    @property
    def storage_bytes(self) -> list[int]:
        allocated = [step.nbytes for step in self.steps if isinstance(step, Allocate)]
        return [given.view.end_byte for given in self.inputs] + allocated


def contiguous_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def operands(step: Step) -> Iterator[View | Scalar]:
    match step:
        case Fill():
            yield from (step.target, step.value)
        case Copy():
            yield from (step.target, step.source)
        case Launch():
            for candidate in step.candidates:
                yield from candidate.arguments


def write_program(program: Program) -> bytes:
    return msgspec.json.encode(program)


def read_program(data: bytes) -> Program:
    """Decode and check a Program. Raises Stop for anything that is not a sound one."""
    if len(data) > limits.PROGRAM_BYTES:
        raise Stop(clue("program_too_large", limit=limits.PROGRAM_BYTES // limits.MIB))
    try:
        program = msgspec.json.decode(data, type=Program)
        _check(program)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise Stop(clue("program_invalid", reason=error)) from None
    return program


def _check(program: Program) -> None:
    sizes: list[int] = []
    for number, given in enumerate(program.inputs):
        if given.view.storage != number:
            raise ValueError(f"input {number} is not in storage {number}")
        _check_layout(given.view)
        sizes.append(given.view.end_byte)
    for step in program.steps:
        for operand in operands(step):
            _check_operand(operand, sizes)
        match step:
            case Allocate():
                sizes.append(step.nbytes)
            case Fill() if step.value.kind not in ("bool", "int", "float"):
                raise ValueError("a fill with something other than a number")
            case Copy() if step.target.shape != step.source.shape:
                raise ValueError("a copy between different shapes")
            case Launch() if any(option.kernel >= len(program.kernels) for option in step.candidates):
                raise ValueError("a launch of a kernel that is not in the Program")
    for view in program.outputs:
        _check_operand(view, sizes)
    if len(program.launches) > limits.LAUNCHES:
        raise Stop(clue("too_many_launches", program.launches[-1].site, limit=limits.LAUNCHES))
    if sum(sizes) > limits.DEVICE_BYTES:
        raise Stop(clue("too_much_device_memory", limit=limits.DEVICE_BYTES // limits.GIB))


def _check_layout(view: View) -> None:
    if view.dtype not in DTYPES:
        raise ValueError(f"the dtype {view.dtype} is not supported")
    if len(view.shape) != len(view.strides) or view.size > limits.DEVICE_BYTES:
        raise ValueError("a view with an impossible shape")


def _check_operand(operand: View | Scalar, sizes: Sequence[int]) -> None:
    if isinstance(operand, Scalar):
        value = operand.value
        if isinstance(value, int) and not -(1 << 63) <= value < 1 << 64:
            raise ValueError("an integer wider than 64 bits")
        return
    _check_layout(operand)
    if operand.storage >= len(sizes) or operand.end_byte > sizes[operand.storage]:
        raise ValueError(f"a view reaches outside storage {operand.storage}")
