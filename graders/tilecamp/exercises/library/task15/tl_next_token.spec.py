"""The greedy choice of a token, which also prepares the next step."""

import numpy as np

from tilecamp.authoring import Array, Budget, Case, Operand
from tilecamp.exercises import decoding
from tilecamp.exercises.decoding import around, between

INPUTS = (
    Operand("logits", ("V",), "bfloat16"),
    Operand("embeddings", ("V", "K"), "bfloat16", part=("K",)),
    Operand("x", ("K",), "bfloat16", in_place=True, part=("K",)),
    Operand("position", ("1",), "int32", in_place=True),
)


def tied(generator: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The largest logit is shared by tokens far apart, and by a neighbour of the first of them."""
    logits, first = generator.standard_normal(shape), int(generator.integers(shape[0] // 2 + 1))
    logits[first : first + 2] = logits[first :: shape[0] // 5 + 1] = 8
    return logits


def rising(generator: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """The very last token wins, and every logit is so low that padding with 0 or -10000 beats it."""
    logits = around(-200_000, 10_000)(generator, shape)
    logits[-1] = -100_000
    return logits


def next_token(logits: Array, embeddings: Array, x: Array, position: Array) -> tuple[Array, Array, Array]:
    token = logits.argmax()
    return np.full_like(position, token), embeddings[token], position + 1


def case(vocabulary: int, width: int, group: str, values: str = "normal") -> Case:
    return Case({"V": vocabulary, "K": width}, values=values, group=group)


def draw(generator: np.random.Generator, full: bool) -> list[Case]:
    """The large vocabulary is like Llama 3's, so that a join with room for too few parts shows."""
    small, large = (int(each) | 1 for each in generator.integers((4100, 120000), (9000, 131072)))
    return [case(small, 32, "drawn", "tied"), case(large, 8, "budget", "rising")]


LOGITS = {"normal": around(0, 1), "tied": tied, "rising": rising}

EXERCISE = decoding.exercise(
    "tl_next_token",
    INPUTS,
    output=Operand("token", ("1",), "int32"),
    reference=next_token,
    values=decoding.families(
        INPUTS, **{name: {"logits": each, "position": between(1, 500)} for name, each in LOGITS.items()}
    ),
    listed=(
        case(256, 576, "shapes"),
        case(1000, 64, "shapes", "rising"),
        case(5000, 32, "shapes", "tied"),
        case(49152, 8, "budget"),
    ),
    draw=draw,
    groups={"shapes": 2, "drawn": 1, "budget": 2},
    budgets={"budget": Budget(launches=2, traffic=2.5, blocks=4, busiest=0.6, idle=8)},
)
