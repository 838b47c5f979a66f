"""Attention's backward pass, which makes the weights again instead of storing them."""

from functools import partial

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises import attention, attention_backward
from tilecamp.exercises.attention import AXES, SQUARE, VALUES, sizes
from tilecamp.exercises.budgets import REGISTER_BYTES
from tilecamp.exercises.spec import Values
from tilecamp.exercises.values import normal
from tilecamp.records.dtypes import Array

TALL = {"BLOCK_M": 128, "BLOCK_N": 64}
TIMED = tuple(
    Case(sizes(*shape), TALL) for shape in ((1, 1, 256, 128), (1, 4, 1024, 128), (4, 16, 4096, 128))
)


def as_forward(
    family: Values, generator: np.random.Generator, shape: tuple[int, ...], position: int
) -> Array:
    """Q, K and V from a family of the forward pass, and an ordinary gradient."""
    return (family if position <= VALUES else normal)(generator, shape, position)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    kinds = (
        (2, 1, (65, 128), 128, SQUARE, "sharp", "drawn"),
        (1, 2, (130, 190), 32, TALL, "opposed", "drawn"),
        (1, 1, (385, 448), 32, SQUARE, "normal", "recomputed"),
    )
    return [
        Case(sizes(batch, heads, int(generator.integers(*span)) | 1, width), tile, values, group=group)
        for batch, heads, span, width, tile, values, group in kinds
    ]


def flops(case: Case) -> float:
    """Five products, where the forward pass has two. Making the scores twice is not counted."""
    return 2.5 * attention.flops(case)


def budget(case: Case) -> Budget:
    """All three gradients in float32, for atomics, take 0.75. The weights in float16 take S / 8D."""
    ragged = case.sizes["S"] % 128 > 0
    return Budget(
        scratch=1,
        tensor_cores=True,
        product_flops=flops(case),
        blocks=2,
        padding=ragged,
        registers=REGISTER_BYTES,
    )


EXERCISE = Exercise(
    id="tl_attention_backward",
    task="task13",
    file="attention_backward.py",
    language="tilelang",
    inputs=(
        *(Operand(name, AXES, "float16") for name in ("Q", "K", "V", "grad_output", "output")),
        Operand("logsumexp", AXES[:-1], "float32"),
    ),
    outputs=tuple(Operand(f"grad_{name}", AXES, "float16") for name in "QKV"),
    saved=attention_backward.saved,
    reference=attention_backward.reference,
    tolerance=attention_backward.allowed_error,
    listed=(
        Case(sizes(1, 1, 64, 64), SQUARE, group="whole_tiles"),
        Case(sizes(2, 2, 128, 32), TALL, group="whole_tiles"),
        Case(sizes(1, 1, 1, 32), SQUARE, group="ragged"),
        Case(sizes(1, 2, 150, 64), SQUARE, group="ragged"),
        Case(sizes(1, 1, 512, 32), SQUARE, group="recomputed"),
    ),
    draw=draw,
    groups={"whole_tiles": 2, "ragged": 2, "recomputed": 4, "drawn": 2},
    values={name: partial(as_forward, attention.FAMILIES[name]) for name in ("sharp", "opposed")},
    budgets={"recomputed": budget},
    benchmark=Benchmark(
        script="benchmark_attention_backward.py",
        rows=TIMED,
        peer=attention_backward.flash,
        saved=attention_backward.saved_by_torch,
        independent=("B", "H"),
        coupled="S",
        flops=flops,
        speed_case=TIMED[-1],
        bands=((1.3, 1.0), (0.9, 0.7), (0.45, 0.4)),
    ),
)
