"""The capstone's three operators, on the shapes that a Llama gives them, in either language.

The tolerances admit an answer that rounds to bfloat16 after every operation but the sum of squares, as a
model's own code may. Task 6 is the one that grades precision.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tilecamp.dtypes import Array
from tilecamp.exercises import rms_norm, rope, swiglu
from tilecamp.exercises.spec import Benchmark, Case, Exercise, Operand, TaskLog
from tilecamp.exercises.tolerance import rounding

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_PROMPT = "The capital of France is"
GROUPS = {"one_token": 2, "prompt": 2, "strided": 1, "drawn": 2}
GOLLAMAGO_FILES = tuple(
    f"{folder}{language}_ops.py" for folder in ("", "operators/") for language in ("tilelang", "ninetoothed")
)
AXES = ("B", "S", "N")


def norm_error(expected: Array, values: Array, weight: Array, eps: float) -> Array:
    """Three more roundings, of the squares, the mean and the mean plus eps. The root halves each."""
    return np.asarray(rms_norm.allowed_error(expected, values, weight, eps) + rounding(expected, "bfloat16"))


def swiglu_error(expected: Array, gate: Array, up: Array) -> Array:
    """Room for a sigmoid in bfloat16, whose exponential, sum and quotient are each rounded."""
    return np.asarray(swiglu.tolerance(expected, gate, up) + rounding(expected, "bfloat16"))


def _rows(
    sizes: Sequence[int], group: str, values: str = "normal", transposed: str = "", **scalars: float
) -> Case:
    return Case(
        dict(zip(AXES, sizes, strict=True)),
        values=values,
        transposed=tuple(transposed.split()),
        group=group,
        scalars=scalars,
    )


def _heads(sizes: Sequence[int], group: str, values: str = "normal", transposed: str = "") -> Case:
    return Case(
        dict(zip("BSHD", sizes, strict=True)),
        values=values,
        transposed=tuple(transposed.split()),
        group=group,
    )


def _drawn(generator: np.random.Generator, low: int, high: int) -> tuple[int, ...]:
    """A model's widths are multiples of 32, and seldom powers of two."""
    return tuple(map(int, generator.integers((2, 2, low // 32), (4, 7, high // 32)) * (1, 1, 32)))


def draw_rms_norm(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((96, 1000, "faint"), (1056, 2000, "mixed"), (4128, 5200, "level"))
    return [
        _rows(_drawn(generator, low, high), "drawn", values, eps=float(generator.choice([1e-6, 4e-6, 1e-5])))
        for low, high, values in families
    ]


def draw_rope(generator: np.random.Generator, full: bool) -> list[Case]:
    return [
        _heads((*map(int, generator.integers(2, (4, 12, 9))), int(generator.choice(widths))), "drawn", values)
        for widths, values in (((32, 48, 80), "mixed"), ((96, 128), "large"))
    ]


def draw_swiglu(generator: np.random.Generator, full: bool) -> list[Case]:
    families = ((96, 1000, "large"), (1056, 5000, "mixed"))
    return [_rows(_drawn(generator, low, high), "drawn", values) for low, high, values in families]


def model_cases(config: Mapping[str, Any], lengths: Sequence[int]) -> dict[str, list[Case]]:
    """The calls of each operator when a model with this configuration reads this many tokens at once."""
    heads = sorted({config["num_attention_heads"], config["num_key_value_heads"]})
    eps = float(config["rms_norm_eps"])
    return {
        "rms_norm": [_rows((1, length, config["hidden_size"]), "model", eps=eps) for length in lengths],
        "rope": [
            _heads((1, length, count, config["head_dim"]), "model") for length in lengths for count in heads
        ],
        "swiglu": [_rows((1, length, config["intermediate_size"]), "model") for length in lengths],
    }


LLAMA_RMS_NORM = Exercise(
    id="llama_rms_norm",
    task="task11",
    file="llama_rms_norm.py",
    function="rms_norm",
    language="tilelang",
    either_language=True,
    other_files=GOLLAMAGO_FILES,
    inputs=(Operand("input", AXES, "bfloat16"), Operand("weight", ("N",), "bfloat16")),
    output=Operand("output", AXES, "bfloat16"),
    reference=rms_norm.reference,
    tolerance=norm_error,
    listed=(
        _rows((1, 1, 576), "one_token", eps=1e-5),
        _rows((1, 1, 2048), "one_token", "faint", eps=1e-6),
        _rows((1, 5, 576), "prompt", eps=1e-5),
        _rows((2, 3, 2048), "prompt", "faint", eps=1e-5),
        _rows((2, 3, 576), "strided", transposed="input", eps=1e-5),
    ),
    draw=draw_rms_norm,
    groups=GROUPS,
    values=rms_norm.VALUES,
    benchmark=Benchmark(
        script="benchmark_llama_rms_norm.py",
        rows=tuple(_rows((1, length, 2048), "model", eps=1e-5) for length in (1, 64, 1024, 16384)),
        peer=rms_norm.rms_norm,
        independent=("S",),
        speed_case=_rows((1, 16384, 2048), "model", eps=1e-5),
        bands=((1.0, 1.0), (0.7, 0.7), (0.4, 0.4)),
    ),
)

LLAMA_ROPE = Exercise(
    id="llama_rope",
    task="task11",
    file="llama_rope.py",
    function="rope",
    language="tilelang",
    either_language=True,
    other_files=GOLLAMAGO_FILES,
    inputs=rope.TL_ROPE.inputs,
    output=rope.TL_ROPE.output,
    reference=rope.reference,
    tolerance=rope.allowed_error,
    listed=(
        _heads((1, 1, 9, 64), "one_token"),
        _heads((1, 1, 3, 64), "one_token"),
        _heads((1, 5, 9, 64), "prompt", "angles"),
        _heads((2, 3, 1, 128), "prompt"),
        _heads((2, 5, 3, 64), "strided", transposed="input sin_table cos_table"),
    ),
    draw=draw_rope,
    groups=GROUPS,
    values=rope.VALUES,
)

LLAMA_SWIGLU = Exercise(
    id="llama_swiglu",
    task="task11",
    file="llama_swiglu.py",
    function="swiglu",
    language="tilelang",
    either_language=True,
    other_files=GOLLAMAGO_FILES,
    inputs=(Operand("gate", AXES, "bfloat16"), Operand("up", AXES, "bfloat16")),
    output=Operand("output", AXES, "bfloat16"),
    reference=swiglu.reference,
    tolerance=swiglu_error,
    listed=(
        _rows((1, 1, 1536), "one_token"),
        _rows((1, 1, 8192), "one_token"),
        _rows((1, 5, 1536), "prompt"),
        _rows((2, 3, 8192), "prompt"),
        _rows((2, 3, 1536), "strided", transposed="gate"),
        _rows((2, 4, 1536), "strided", transposed="up"),
    ),
    draw=draw_swiglu,
    groups=GROUPS,
)

OPERATORS = {exercise.function: exercise for exercise in (LLAMA_RMS_NORM, LLAMA_ROPE, LLAMA_SWIGLU)}
LOG = TaskLog(id="llama", task="task11", file="llama.log.json", command="tilecamp llama", points=6)
