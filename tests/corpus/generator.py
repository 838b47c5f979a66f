"""Small TileLang programs drawn from a seed, each with a NumPy reference and a bound on its error.

A program loads a tile of A into the float32 fragment `x`, changes it in a few steps, and stores it.
Each step writes its TileLang lines, and adds a stage that does the same to whole NumPy arrays while it
carries along how far a right kernel may have strayed.

That bound is the tolerance. Every third seed has one of the FAULTS.
"""

import random

import numpy as np

from corpus.entries import MARK, right, wrong
from corpus.problems import EPSILON, problem
from tilecamp.exercises.tolerance import rounding

FLOATS = ("float16", "bfloat16", "float32")
UNARY = {
    # No slope here is steeper than 1, so none of these magnifies an earlier error.
    "T.abs({x})": np.abs,
    "0.75 * {x} - 0.5": lambda x: 0.75 * x - 0.5,
    "T.max({x}, 0.125 * {x})": lambda x: np.maximum(x, 0.125 * x),
    "T.tanh({x})": np.tanh,
    "T.sigmoid({x})": lambda x: 1 / (1 + np.exp(-x)),
    "T.exp(-T.abs({x}))": lambda x: np.exp(-np.abs(x)),
    "T.log(1.0 + T.abs({x}))": lambda x: np.log1p(np.abs(x)),
    "T.sqrt(1.0 + {x} * {x})": lambda x: np.sqrt(1 + x * x),
    "T.rsqrt(1.0 + T.abs({x}))": lambda x: (1 + np.abs(x)) ** -0.5,
    "T.cos({x})": np.cos,
    "T.clamp({x}, -1.0, 1.5)": lambda x: np.clip(x, -1, 1.5),
}
BINARY = {
    "{x} + {y}": np.add,
    "{x} - {y}": np.subtract,
    "{x} * {y}": np.multiply,
    "T.max({x}, {y})": np.maximum,
    "T.min({x}, {y})": np.minimum,
}
REDUCTIONS = {
    "max": ("-T.infinity(T.float32)", np.max),
    "min": ("T.infinity(T.float32)", np.min),
    "sum": ("0.0", np.mean),
}
FAULTS = {
    "short_grid": "unwritten",
    "last_column": "unwritten",
    "never_cleared": "unwritten_read",
    "unmasked_sum": "wrong_values",
    "no_block_offset": "race",
    "input_overwritten": "input_changed",
}
X = "x[i, j]"


class Chain:
    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.dtype, self.result = pick.choice(FLOATS), pick.choice(FLOATS)
        self.rows, self.columns = pick.choice((32, 64)), pick.choice((32, 64, 128))
        self.threads = pick.choice((64, 128))
        self.whole_rows = pick.random() < 0.7
        self.height = self.rows * pick.randint(1, 2) + pick.randrange(1, self.rows)
        self.width = pick.randrange(3, self.columns) + (0 if self.whole_rows else self.columns)
        self.lines, self.stages = [], []
        self.tile = f"({self.rows}, {self.columns})"
        self.current = "x"

    def emit(self, *lines):
        self.lines += [line.replace("x[i, j]", f"{self.current}[i, j]") for line in lines]

    def each(self, statement):
        self.emit(f"for i, j in T.Parallel{self.tile}:", f"    {statement}")

    def allocate(self, scope, dtype, shape=None):
        name = f"t{len(self.lines)}"
        self.emit(f"{name} = T.alloc_{scope}({shape or self.tile}, T.{dtype})")
        return name

    def pad(self, value):
        self.each(f"{X} = T.if_then_else(left + j < N, {X}, {value})")

    def round_to(self, dtype):
        self.stages.append(lambda x, error, given: (x, error + rounding(np.abs(x) + error, dtype) / 2))

    def unary(self):
        text, function = self.random.choice(list(UNARY.items()))
        self.each(f"{X} = {text.format(x=X)}")
        self.stages.append(lambda x, error, given: (function(x), error))

    def combine(self, operand, name):
        text, function = self.random.choice(list(BINARY.items()))
        self.each(f"{X} = {text.format(x=X, y=f'T.cast({operand}, T.float32)')}")
        self.stages.append(
            lambda x, error, given: (
                function(x, given[name]),
                error * (np.abs(given[name]) if function is np.multiply else 1),
            )
        )

    def binary(self):
        other = self.allocate(self.random.choice(("shared", "fragment")), self.dtype)
        self.emit(f"T.copy(B[top, left], {other})")
        self.combine(f"{other}[i, j]", "B")

    def broadcast(self):
        self.combine("V[left + j]", "V")

    def cast(self):
        dtype = self.random.choice(FLOATS)
        narrow = self.allocate(self.random.choice(("shared", "fragment")), dtype)
        self.emit(f"T.copy({self.current}, {narrow})", f"T.copy({narrow}, {self.current})")
        self.round_to(dtype)

    def mask(self):
        offset = self.random.randint(0, 20)
        self.each(f"{X} = T.if_then_else(left + j <= top + i + {offset}, {X}, 0.25)")
        self.stages.append(lambda x, error, given: (np.where(np.tri(*x.shape, offset), x, 0.25), error))

    def reduce(self, name=None, masked=True):
        name = name or self.random.choice(list(REDUCTIONS))
        identity, function = REDUCTIONS[name]
        if masked:
            self.pad(identity)
        row = self.allocate("fragment", "float32", f"({self.rows},)")
        self.emit(f"T.reduce_{name}({self.current}, {row}, dim=1)")
        self.pad("0.0")
        self.each(f"{X} = {X} - {row}[i]" + (" / N" if name == "sum" else ""))

        def stage(x, error, given):
            added = x.shape[1] * EPSILON * np.abs(x).mean(1, keepdims=True) + error.max(1, keepdims=True)
            return x - function(x, 1, keepdims=True), error + added

        self.stages.append(stage)

    def gemm(self):
        dtype = "bfloat16" if self.dtype == "bfloat16" else "float16"
        transposed = self.random.random() < 0.5
        self.pad("0.0")
        lhs = self.allocate("shared", dtype)
        rhs = self.allocate("shared", dtype, f"({self.columns}, {self.columns})")
        product = self.allocate("fragment", "float32")
        self.emit(f"T.copy({self.current}, {lhs})", f"T.copy(W[0, 0], {rhs})", f"T.clear({product})")
        self.emit(f"T.gemm({lhs}, {rhs}, {product}, transpose_B={transposed})")
        self.current = product
        self.each(f"{X} = {X} * 0.125")
        self.round_to(dtype)

        def stage(x, error, given):
            weights = (given["W"].T if transposed else given["W"]) / 8
            slack = x.shape[1] * EPSILON * np.abs(weights)
            if dtype != self.dtype:
                slack = slack + rounding(weights, dtype) / 2
            return x @ weights, error @ np.abs(weights) + (np.abs(x) + error) @ slack

        self.stages.append(stage)

    def evaluate(self, *inputs):
        given = dict(zip("ABVW", inputs, strict=True))
        x, error = given["A"], np.zeros_like(given["A"])
        for stage in self.stages:
            x, error = stage(x, error, given)
            error = error + 8 * EPSILON * (1 + np.abs(x))
        return x, error

    def inject(self, fault):
        """These come last in the chain, where no later step can hide them."""
        if fault == "never_cleared":
            total = self.allocate("fragment", "float32")
            self.each(f"{total}[i, j] += {X}{MARK}")
            self.current = total
        elif fault == "unmasked_sum":
            self.pad("1000.0")
            self.reduce("sum", masked=False)
        elif fault == "input_overwritten":
            self.each(f"B[top + i, left + j] = 7{MARK}")

    def store(self, fault):
        if fault == "no_block_offset":
            self.each(f"{X} = {X} + B[top + i, left + j]")
            self.emit(f"T.copy({self.current}, C[0, left]){MARK}")
        elif fault == "last_column":
            self.each("if left + j < N - 1:")
            self.emit(f"        C[top + i, left + j] = {X}")
        elif self.random.random() < 0.5:
            self.emit(f"T.copy({self.current}, C[top, left])")
        else:
            self.each(f"C[top + i, left + j] = {X}")

    def source(self, name, fault):
        down = f"M // {self.rows}" if fault == "short_grid" else f"T.ceildiv(M, {self.rows})"
        grid = f"T.ceildiv(N, {self.columns}), {down}, threads={self.threads}"
        body = "\n        ".join(self.lines)
        return f"""import tilelang
import tilelang.language as T

@tilelang.jit
def {name}(A, B, V, W):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.{self.dtype})
    B: T.Tensor((M, N), T.{self.dtype})
    V: T.Tensor((N,), T.{self.dtype})
    W: T.Tensor((N, N), T.{self.dtype})
    C = T.empty((M, N), T.{self.result})
    with T.Kernel({grid}) as (bx, by):{MARK if fault == "short_grid" else ""}
        top = by * {self.rows}
        left = bx * {self.columns}
        x = T.alloc_fragment({self.tile}, T.float32)
        T.copy(A[top, left], x)
        {body}
    return C
"""


def generate(seed):
    """The Entry of a seed. Every third seed has a fault, and the faults take turns."""
    chain = Chain(seed)
    fault = list(FAULTS)[seed // 3 % len(FAULTS)] if seed % 3 == 2 else None
    steps = [chain.unary, chain.unary, chain.binary, chain.broadcast, chain.cast, chain.mask]
    if chain.whole_rows:
        steps += [chain.reduce, chain.reduce, chain.gemm]
    for step in chain.random.sample(steps, chain.random.randint(3, 6)):
        step()
    chain.inject(fault)
    chain.store(fault)
    task = problem(
        f"{chain.dtype}[M,N] {chain.dtype}[M,N] {chain.dtype}[N] {chain.dtype}[N,N] -> {chain.result}[M,N]",
        lambda *inputs: chain.evaluate(*inputs)[0],
        lambda expected, *inputs: chain.evaluate(*inputs)[1],
        M=chain.height,
        N=chain.width,
    )
    luck = "Fresh registers may happen to hold zeros." if fault == "never_cleared" else ""
    entry = wrong(task, FAULTS[fault], luck=luck) if fault else right(task)
    return entry.answered_by(f"seed_{seed}", chain.source(f"seed_{seed}", fault))
