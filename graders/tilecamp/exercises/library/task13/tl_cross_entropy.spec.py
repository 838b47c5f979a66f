"""Cross-entropy and its gradient, in one launch."""

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises import cross_entropy
from tilecamp.exercises.budgets import BUSY, REGISTER_BYTES
from tilecamp.exercises.values import normal
from tilecamp.records.dtypes import Array

TARGETS = 1
LLAMA_VOCABULARY = 128256


def confident(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """The target is word 0, and its probability is so near 1 that bfloat16 would round it to 1."""
    if position == TARGETS:
        return np.zeros(shape)
    logits = normal(generator, shape, position)
    logits[:, 0] = 8 + np.log(shape[1])
    return logits


def padded(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Half the rows are ignored. The rest have target 0, the nearest that is not."""
    return np.resize((0, -100, 0, -1), shape) if position == TARGETS else normal(generator, shape, position)


def case(rows: int, words: int, tile: int, values: str = "normal", group: str = "listed") -> Case:
    scale = round(1 / rows, 5)
    return Case({"M": rows, "V": words}, {"BLOCK_V": tile}, values, group=group, scalars={"scale": scale})


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    def odd(low: int, high: int) -> int:
        return int(generator.integers(low, high)) | 1

    families = (
        ((2, 500), "negative", "drawn"),
        ((513, 1500), "large", "drawn"),
        ((1500, 3000), "mixed", "drawn"),
    )
    return [
        *(case(int(generator.integers(5, 12)), odd(*words), 512, *rest) for words, *rest in families),
        # In float32, this row is too long for a multiprocessor's registers.
        case(4, odd(66000, 70000), 2048, group="fused"),
    ]


TIMED = tuple(case(rows, LLAMA_VOCABULARY, 8192) for rows in (2, 256, 4096))

EXERCISE = Exercise(
    id="tl_cross_entropy",
    task="task13",
    file="cross_entropy.py",
    language="tilelang",
    inputs=(Operand("logits", ("M", "V"), "bfloat16"), Operand("targets", ("M",), "int32", indexes="V")),
    outputs=(Operand("losses", ("M",), "float32"), Operand("grad_logits", ("M", "V"), "bfloat16")),
    reference=cross_entropy.reference,
    tolerance=cross_entropy.allowed_error,
    listed=(
        case(4, 1024, 512, group="plain"),
        case(1, 3, 512, group="plain"),
        case(5, 1000, 512, "confident", "plain"),
        case(8, 700, 512, "padded", "ignored_rows"),
        case(4, 32000, 2048, group="fused"),
    ),
    draw=draw,
    groups={"plain": 3, "ignored_rows": 1, "fused": 4, "drawn": 2},
    values={"confident": confident, "padded": padded},
    # Two reads and a write are 1.5 times the least traffic, and a third read makes it 2.
    # Right answers take 7 to 15 operations. A serial loop over a fragment takes 32 times as many.
    budgets={
        "fused": Budget(
            launches=1, traffic=1.6, idle=BUSY.idle, arithmetic=64, blocks=2, registers=REGISTER_BYTES
        )
    },
    benchmark=Benchmark(
        script="benchmark_cross_entropy.py",
        rows=TIMED,
        peer=cross_entropy.peer,
        compiled=True,
        independent=("M",),
        speed_case=TIMED[-1],
        bands=((1.2, 1.0), (0.8, 0.7), (0.4, 0.4)),
    ),
)
