"""A made-up class for task2. Students with equal kernels differ in names, comments and line numbers."""

from dataclasses import dataclass
from textwrap import indent

TILELANG = """{comments}import tilelang
import tilelang.language as T


@tilelang.jit
def tl_add_1d(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    {C} = T.empty((N,), T.float16)
{gap}    with T.Kernel({grid}, threads={threads}) as {block}:
{body}
    return {C}
"""
COVERING = "T.ceildiv(N, BLOCK_N)"
LOOP = "for {i} in T.Parallel(BLOCK_N):\n    {at} = {block} * BLOCK_N + {i}\n    "
SUM = "{C}[{at}] = A[{at}] + B[{at}]"
RIGHT = (
    LOOP + SUM,
    LOOP + "if {at} < N:\n        " + SUM,
    LOOP + "{C}[{at}] = B[{at}] + A[{at}]",
    LOOP + '{C}[{at}] = T.cast(A[{at}], "float32") + T.cast(B[{at}], "float32")',
    "for {i} in T.Parallel(BLOCK_N):\n    " + SUM.replace("{at}", "{block} * BLOCK_N + {i}"),
)
WRONG = (
    ("max(N // BLOCK_N, 1)", LOOP + SUM),
    (COVERING, LOOP + "{C}[{at}] = A[{at}] - B[{at}]"),
    (COVERING, LOOP + "{C}[{at}] = A[{i}] + B[{i}]"),
    (COVERING, LOOP + "{C}[{at}] = A[{at}] + A[{at}]"),
    (COVERING, LOOP + "if {at} < N - 1:\n        " + SUM),
)
TILELANG_KERNELS = 25

NINETOOTHED = """{comments}import ninetoothed
import torch
from ninetoothed import Tensor

BLOCK_SIZE = {size}


def arrangement({a}, {b}, {c}):
    return {a}.tile((BLOCK_SIZE,)), {b}.tile((BLOCK_SIZE,)), {c}.tile((BLOCK_SIZE,))

{gap}
def application({a}, {b}, {c}):
    {c} = {value}


kernel = ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)), num_warps=4)


def nt_add_1d(lhs, rhs):
    output = torch.empty_like(lhs)
    kernel(lhs, rhs, output)
    return output
"""
TILINGS = (
    (1024, "{a} + {b}"),
    (512, "{a} + {b}"),
    (1024, "{b} + {a}"),
    (1024, "{a} * {b}"),
    (256, "{a} + {b}"),
)


@dataclass(frozen=True)
class Student:
    name: str
    files: dict[str, str]
    right: dict[str, bool]
    """Whether each exercise's answer deserves full marks."""
    kernels: dict[str, int]
    """Which of the distinct kernels each answer is."""


def student(number: int, kernels: int = TILELANG_KERNELS) -> Student:
    """One TileLang kernel in five is wrong, and so is one NineToothed kernel of the five."""
    kernel = number % kernels
    row, column = divmod(kernel, 5)
    grid, body = WRONG[row] if column == 4 else (COVERING, RIGHT[row])
    layout = {"comments": f"# Student {number}\n" * (1 + number % 7), "gap": "\n" * (number % 3)}
    names = {name: f"{name}_{number}" for name in ("C", "block", "i", "at")}
    solution = TILELANG.format(
        **layout,
        **names,
        grid=grid,
        threads=(128, 64, 32, 256, 128)[column],
        body=indent(body.format(**names), " " * 8),
    )
    tiling = (number + number // 5) % len(TILINGS)
    size, value = TILINGS[tiling]
    tensors = {name: f"{name}_{number}" for name in "abc"}
    tiled = NINETOOTHED.format(**layout, **tensors, size=size, value=value.format(**tensors))
    return Student(
        f"s{number:04}",
        {"solution.py": solution, "ninetoothed_add.py": tiled},
        {"tl_add": column != 4, "nt_add": "+" in value},
        {"tl_add": kernel, "nt_add": tiling},
    )
