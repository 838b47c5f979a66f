"""The seven stages of a decoding step: the exercise that answers each, its shapes, and its stock stand-in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from math import prod
from typing import Any

from tilecamp.capstone.protocol import Weights
from tilecamp.exercises import EXERCISES, decoding_stock, int4
from tilecamp.exercises.cases import least_bytes, shape_of
from tilecamp.exercises.decoding import GROUP, MATRIX
from tilecamp.exercises.spec import Case, Exercise, Operand

PRODUCT = EXERCISES["tl_gemv"]
"""Until a stage's own exercise is written, this one can do the product among stock PyTorch's launches."""
INT4 = EXERCISES["tl_gemv_residual_int4"]
"""Its file holds all the kernels for weights of four bits."""


@dataclass(frozen=True)
class StepStage:
    exercise: Exercise
    case: Case
    calls: int
    """In one step."""
    stock: Callable[..., Any]
    stock_name: str

    @property
    def least_bytes(self) -> int:
        """For all of its calls in one step."""
        return self.calls * least_bytes(self.exercise, self.case)

    @property
    def product_case(self) -> Case | None:
        """The call of PRODUCT that its stand-in can use, if it has a matrix in bfloat16."""
        for operand in (each for each in self.exercise.inputs if each.name == MATRIX.name):
            *rows, columns = shape_of(operand, self.case)
            return Case({"N": prod(rows), "K": columns})
        return None


def product_key(stage: str) -> str:
    """What a stage's Program is called if it is of PRODUCT, and not of the stage's own exercise."""
    return f"{stage} product"


def head_width(config: Mapping[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def stages_of(config: Mapping[str, Any], length: int, weights: Weights) -> dict[str, StepStage]:
    """By name and in order, for a model whose cache has room for `length` tokens."""
    hidden, inner, vocabulary = (config[f"{name}_size"] for name in ("hidden", "intermediate", "vocab"))
    queries, groups, width = config["num_attention_heads"], config["num_key_value_heads"], head_width(config)
    layers, eps = config["num_hidden_layers"], {"eps": float(config["rms_norm_eps"])}

    def stage(name: str, stock_name: str, calls: int, **sizes: int) -> StepStage:
        exercise = EXERCISES[name]
        case = Case(sizes, scalars=eps if exercise.listed[0].scalars else {})
        made = StepStage(exercise, case, calls, getattr(decoding_stock, name.partition("_")[2]), stock_name)
        return _in_four_bits(made) if weights == "int4" and made.product_case else made

    cache = {"G": groups, "S": length, "D": width}
    return {
        "qkv": stage(
            "tl_qkv_rope", "rms_norm, matmul, RoPE", layers, R=queries + 2 * groups, K=hidden, **cache
        ),
        "attention": stage("tl_decode_attention", "sdpa", layers, B=1, P=queries // groups, **cache),
        "out": stage("tl_gemv_residual", "matmul, add", layers, N=hidden, K=queries * width),
        "swiglu": stage("tl_norm_swiglu", "rms_norm, matmul, silu", layers, N=inner, K=hidden),
        "down": stage("tl_gemv_residual", "matmul, add", layers, N=hidden, K=inner),
        "logits": stage("tl_norm_gemv", "rms_norm, matmul", 1, N=vocabulary, K=hidden),
        "token": stage("tl_next_token", "argmax, index_select", 1, V=vocabulary, K=hidden),
    }


def _in_four_bits(stage: StepStage) -> StepStage:
    at = [each.name for each in stage.exercise.inputs].index(MATRIX.name)
    return replace(
        stage,
        exercise=_int4_twin(stage.exercise, at),
        stock=partial(_dequantising, stage.stock, at),
        stock_name=f"dequantise, {stage.stock_name}",
    )


@cache
def _int4_twin(exercise: Exercise, at: int) -> Exercise:
    """With `packed` and `scales` for the matrix, which is input number `at`. It serves only to capture."""
    name, inputs = f"{exercise.id}_int4", exercise.inputs
    rows = inputs[at].axes[:-1]
    packed = Operand("packed", (*rows, f"K/{int4.PER_WORD}"), "int32")
    scales = Operand("scales", (*rows, f"K/{GROUP}"), "bfloat16")
    inputs = (*inputs[:at], packed, scales, *inputs[at + 1 :])
    return replace(exercise, id=name, function=name, file=INT4.file, inputs=inputs)


def _dequantising(stock: Callable[..., Any], at: int, *arguments: Any) -> Any:
    import torch

    matrix = int4.dequantise(arguments[at], arguments[at + 1], torch)
    return stock(*arguments[:at], matrix, *arguments[at + 2 :])
