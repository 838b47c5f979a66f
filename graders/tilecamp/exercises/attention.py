"""Attention: plain, flash and causal in TileLang, and flash in NineToothed."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand
from tilecamp.exercises.tolerance import epsilon, rounding, summation
from tilecamp.exercises.values import normal, positive

AXES = ("B", "H", "S", "D")
ONE_TILE = {"BLOCK_M": 64, "BLOCK_N": 128}
SQUARE = {"BLOCK_M": 64, "BLOCK_N": 64}
TALL = {"BLOCK_M": 128, "BLOCK_N": 64}
LARGE = {"BLOCK_M": 128, "BLOCK_N": 128}
VALUES = 2
"""The position of V among the inputs."""


def _weights(queries: Array, keys: Array, causal: bool, at: Array | None) -> tuple[Array, Array]:
    """The queries at the positions `at`, or all of them, and the softmax of their scores."""
    positions = np.arange(keys.shape[-2])
    at = positions if at is None else at
    queries = queries[..., at, :]
    scores = queries @ keys.swapaxes(-1, -2) / np.sqrt(keys.shape[-1])
    if causal:
        np.copyto(scores, -np.inf, where=positions > at[:, None])
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return queries, weights / weights.sum(axis=-1, keepdims=True)


def reference(
    queries: Array, keys: Array, values: Array, *, causal: bool = False, at: Array | None = None
) -> Array:
    return np.asarray(_weights(queries, keys, causal, at)[1] @ values)


def allowed_error(
    expected: Array,
    queries: Array,
    keys: Array,
    values: Array,
    *,
    causal: bool = False,
    at: Array | None = None,
) -> Array:
    """Sums in float32, with the weights, and perhaps the scaled queries, rounded to float16.

    An error in a score is a relative error in its weight. That reaches the result through the weight's
    own value, and again through the denominator. A weight too small for float16 may be lost altogether.
    """
    queries, weights = _weights(queries, keys, causal, at)
    length, width = keys.shape[-2:]
    half = epsilon("float16")
    # The root of the sum of the squares of a score's terms. Their sizes add up to at most √D times this.
    spread = np.sqrt(queries**2 @ (keys**2).swapaxes(-1, -2) / width)
    relative = (half + summation(width) * np.sqrt(width)) * spread + half + summation(length)
    errors = weights * relative + np.minimum(weights, float(np.finfo(np.float16).smallest_subnormal))
    moved = errors @ np.abs(values) + errors.sum(axis=-1, keepdims=True) * np.abs(expected)
    return np.asarray(rounding(expected, "float16") + moved)


def _by_torch(backend: str, queries: Any, keys: Any, values: Any, causal: bool) -> Any:
    """This back end of PyTorch's, and never another. Only the GPU's worker calls it, and imports torch."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    with sdpa_kernel(getattr(SDPBackend, backend)):
        return scaled_dot_product_attention(queries, keys, values, is_causal=causal)


def flash(queries: Any, keys: Any, values: Any) -> Any:
    return _by_torch("FLASH_ATTENTION", queries, keys, values, causal=False)


def causal_flash(queries: Any, keys: Any, values: Any) -> Any:
    return _by_torch("FLASH_ATTENTION", queries, keys, values, causal=True)


def causal_cudnn(queries: Any, keys: Any, values: Any) -> Any:
    """A second peer, for the table of reference speeds."""
    return _by_torch("CUDNN_ATTENTION", queries, keys, values, causal=True)


def sharp(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Scores spread over hundreds: exp overflows, and a later tile's maximum dwarfs an earlier one's."""
    return normal(generator, shape, position) * (1 if position == VALUES else 6)


def opposed(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Every score is below -100, so that a padded key's 0 beats them all, and so does a mask of -100.

    The queries have both signs. So no other padding of the keys can stand in for a mask on the scores.
    """
    direction = np.resize((5, -5), shape[-1])
    return np.asarray(normal(generator, shape, position) / 4 + (direction, -direction, 1)[position])


def flat(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Nearly equal weights on values near 2000, whose sum overflows float16 before it is divided."""
    if position == VALUES:
        return 2000 * positive(generator, shape, position)
    return normal(generator, shape, position) / 8


FAMILIES = {family.__name__: family for family in (sharp, opposed, flat)}


def sizes(*extents: int) -> dict[str, int]:
    return dict(zip(AXES, extents, strict=True))


def draw(
    lengths: tuple[int, int], tile: Mapping[str, int], generator: np.random.Generator, full: bool
) -> list[Case]:
    return [
        Case(sizes(batch, heads, int(generator.integers(*lengths)) | 1, width), tile, values, group="drawn")
        for batch, heads, width, values in ((2, 1, 64, "sharp"), (1, 2, 32, "opposed"), (1, 1, 128, "flat"))
    ]


def benchmark(
    script: str, tile: Mapping[str, int], bands: tuple[float, float, float], causal: bool = False
) -> Benchmark:
    shapes = ((1, 1, 256, 128), (1, 4, 1024, 128), (4, 16, 4096, 128))
    rows = tuple(Case(sizes(*shape), tile) for shape in shapes)
    return Benchmark(
        script=script,
        rows=rows,
        peer=causal_flash if causal else flash,
        independent=("B", "H"),
        coupled="S",
        flops=lambda case: (2 if causal else 4) * math.prod(case.sizes.values()) * case.sizes["S"],
        speed_case=rows[-1],
        bands=tuple(zip(bands, (1.0, 0.7, 0.4), strict=True)),
    )


INPUTS = tuple(Operand(name, AXES, "float16") for name in "QKV")
OUTPUT = Operand("output", AXES, "float16")
LONG = sizes(1, 1, 1024, 64)
"""Its keys and values do not fit in shared memory together, and its scores are four times its tensors."""

TL_ATTENTION = Exercise(
    id="tl_attention",
    task="task9",
    file="attention.py",
    function="tl_attention",
    language="tilelang",
    inputs=INPUTS,
    output=OUTPUT,
    reference=reference,
    tolerance=allowed_error,
    listed=(
        Case(sizes(1, 1, 128, 64), ONE_TILE, group="whole_tiles"),
        Case(sizes(2, 3, 128, 32), ONE_TILE, group="whole_tiles"),
        Case(sizes(1, 2, 5, 64), ONE_TILE, group="ragged"),
        Case(sizes(2, 1, 77, 64), ONE_TILE, group="ragged"),
    ),
    draw=partial(draw, (40, 127), ONE_TILE),
    groups={"whole_tiles": 4, "ragged": 3, "drawn": 3},
    values=FAMILIES,
)

TL_FLASH_ATTENTION = Exercise(
    id="tl_flash_attention",
    task="task9",
    file="flash_attention.py",
    function="tl_flash_attention",
    language="tilelang",
    inputs=INPUTS,
    output=OUTPUT,
    reference=reference,
    tolerance=allowed_error,
    listed=(
        Case(sizes(1, 1, 64, 64), SQUARE, group="whole_tiles"),
        Case(sizes(2, 3, 128, 32), SQUARE, group="whole_tiles"),
        Case(sizes(1, 1, 1, 32), SQUARE, group="ragged"),
        Case(sizes(1, 2, 150, 64), SQUARE, group="ragged"),
        Case(LONG, SQUARE, group="one_pass"),
    ),
    draw=partial(draw, (130, 250), SQUARE),
    groups={"whole_tiles": 2, "ragged": 2, "one_pass": 3, "drawn": 3},
    values=FAMILIES,
    # One pass costs 8.5, and a second pass over the keys makes it 12.5.
    budgets={"one_pass": Budget(traffic=10, scratch=0.25, tensor_cores=True)},
    benchmark=benchmark("benchmark_flash_attention.py", LARGE, (1.2, 0.8, 0.4)),
)

TL_CAUSAL_ATTENTION = Exercise(
    id="tl_causal_attention",
    task="task9",
    file="causal_attention.py",
    function="tl_causal_attention",
    language="tilelang",
    inputs=INPUTS,
    output=OUTPUT,
    reference=partial(reference, causal=True),
    tolerance=partial(allowed_error, causal=True),
    listed=(
        Case(sizes(1, 1, 64, 64), SQUARE, group="whole_tiles"),
        Case(sizes(2, 2, 256, 32), TALL, group="whole_tiles"),
        Case(sizes(1, 1, 1, 32), TALL, group="ragged"),
        Case(sizes(1, 2, 150, 64), SQUARE, group="ragged"),
        Case(LONG, SQUARE, group="skipping"),
    ),
    draw=partial(draw, (130, 250), TALL),
    groups={"whole_tiles": 2, "ragged": 2, "skipping": 3, "drawn": 3},
    values=FAMILIES,
    # Stopping at the diagonal costs 4.75, one tile later 5.22, and reading every tile 8.5.
    budgets={"skipping": Budget(traffic=6, scratch=0.25, tensor_cores=True)},
    benchmark=benchmark("benchmark_causal_attention.py", LARGE, (1.2, 0.8, 0.4), causal=True),
)

NT_ATTENTION = Exercise(
    id="nt_attention",
    task="task9",
    file="ninetoothed_attention.py",
    function="nt_attention",
    language="ninetoothed",
    inputs=tuple(Operand(name, AXES, "float16") for name in "qkv"),
    output=OUTPUT,
    reference=reference,
    tolerance=allowed_error,
    listed=(
        Case(sizes(1, 1, 128, 64), group="whole_tiles"),
        Case(sizes(2, 3, 256, 32), group="whole_tiles"),
        Case(sizes(1, 2, 5, 64), group="ragged"),
        Case(sizes(1, 2, 150, 64), group="ragged"),
        Case(LONG, group="no_scratch"),
    ),
    draw=partial(draw, (130, 250), {}),
    groups={"whole_tiles": 3, "ragged": 2, "no_scratch": 2, "drawn": 3},
    values=FAMILIES,
    budgets={"no_scratch": Budget(scratch=0.25, tensor_cores=True)},
    benchmark=benchmark("benchmark_ninetoothed_attention.py", {}, (0.9, 0.6, 0.3)),
)
