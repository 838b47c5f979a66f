"""The gradient of a sparse attention indexer's KL loss for its keys, with atomics and with bits that repeat.

Query n selected the K keys `indices[n]`, which may repeat. Its scores are `key[indices[n]] @ query[n] / √D`,
and the loss is the sum over the queries of KL(softmax(target_logits[n]) ‖ softmax(scores)).
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tilecamp.exercises import softmax
from tilecamp.exercises.embedding import Lookups, Tile, like_words
from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand, Values
from tilecamp.exercises.tolerance import epsilon, summation
from tilecamp.exercises.values import COMMON, far_below, normal
from tilecamp.records.dtypes import Array

QUERY, KEY, TARGET_LOGITS = 0, 1, 3
LISTED = (
    (16, 32, 32, 16, "normal", "whole_tiles"),
    (3, 3, 1, 7, "normal", "ragged"),
    (19, 11, 24, 13, "normal", "ragged"),
    (10, 8, 16, 101, "skewed", "unused_keys"),
    (12, 8, 16, 10, "sharp", "stable"),
)
TIMED = ((128, 16, 64, 64), (512, 64, 128, 256), (2048, 64, 128, 1024))
"""No axis is independent, so every timed run is checked whole. That keeps these small."""
DENSE_ELEMENTS = 1 << 22
NEGLIGIBLE = 1e-9
"""A probability may be wrong by this much, however small it is."""


def _stretches(queries: int, keys: int) -> Iterator[slice]:
    """Few enough queries at a time that a number for each pair of query and key fits in memory."""
    step = max(DENSE_ELEMENTS // keys, 1)
    return (slice(start, start + step) for start in range(0, queries, step))


def _scores(query: Array, key: Array, indices: Array) -> Array:
    parts = [np.take_along_axis(query[n] @ key.T, indices[n], 1) for n in _stretches(len(query), len(key))]
    return np.asarray(np.concatenate(parts) / np.sqrt(key.shape[1]))


def _sent_to_keys(grad_scores: Array, query: Array, key: Array, indices: Array) -> Array:
    """The backward pass of `_scores`."""
    total = np.zeros(key.shape)
    for n in _stretches(len(query), len(key)):
        count = len(query[n])
        places = indices[n].astype(np.int64) * count + np.arange(count)[:, None]
        weights = np.bincount(places.ravel(), grad_scores[n].ravel(), len(key) * count)
        total += weights.reshape(len(key), count) @ query[n]
    return np.asarray(total / np.sqrt(key.shape[1]))


def reference(query: Array, key: Array, indices: Array, target_logits: Array) -> Array:
    grad_scores = softmax.reference(_scores(query, key, indices)) - softmax.reference(target_logits)
    return _sent_to_keys(grad_scores, query, key, indices)


def allowed_error(expected: Array, query: Array, key: Array, indices: Array, target_logits: Array) -> Array:
    """The errors of the scores, the two softmaxes and each key's own sum. An unused key gets exactly zero."""
    scores = _scores(query, key, indices)
    predicted, target = softmax.reference(scores), softmax.reference(target_logits)
    score_error = summation(key.shape[1]) * _scores(np.abs(query), np.abs(key), indices)
    terms = np.bincount(indices.ravel())[indices]
    error = (
        predicted * np.expm1(2 * score_error.max(axis=1, keepdims=True))
        + softmax.allowed_error(predicted, scores)
        + softmax.allowed_error(target, target_logits)
        + epsilon("float32") * (4 + 4 * np.sqrt(terms)) * (predicted + target)
        + NEGLIGIBLE
    )
    return _sent_to_keys(error, np.abs(query), key, indices)


def kl_backward(query: Any, key: Any, indices: Any, target_logits: Any) -> Any:
    scaled = query[:, None, :] * key.shape[1] ** -0.5
    scores = (key[indices] @ scaled.mT).squeeze(-1)
    terms = (scores.softmax(-1) - target_logits.softmax(-1))[:, :, None] * scaled
    return key.new_zeros(key.shape).index_add_(0, indices.flatten(), terms.flatten(0, 1))


def _as_targets(family: Values) -> Values:
    def values(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
        return (family if position == TARGET_LOGITS else normal)(generator, shape, position)

    return values


def sharp(generator: np.random.Generator, shape: tuple[int, ...], position: int) -> Array:
    """Long queries, so that the exponential of a score overflows float32."""
    return normal(generator, shape, position) * (60 if position == QUERY else 1)


def sizes(queries: int, selected: int, width: int, keys: int) -> dict[str, int]:
    return {"N": queries, "K": selected, "D": width, "V": keys}


def draw(tile: Tile, generator: np.random.Generator, full: bool) -> list[Case]:
    families = (
        ((4, 8), (17, 40), (65, 128), (9, 40), "large"),
        ((130, 150), (2, 4), (2, 16), (20, 60), "negative"),
        ((17, 24), (25, 32), (25, 32), (9, 14), "normal"),
        ((2, 6), (2, 8), (2, 16), (9, 20), "far_below"),
    )
    return [
        Case(sizes(*(int(generator.integers(*span)) | 1 for span in spans)), tile, values, group="drawn")
        for *spans, values in families
    ]


def budget(atomic: bool, case: Case) -> Budget | None:
    """With many keys for each query, storing every term takes far more than this, and most keys are used.

    Each element takes part in many terms here, so a single thread idles about 400. An honest search
    for a block's keys idles too, so without atomics the launch's size is held instead.
    """
    if case.sizes["N"] < 16 or case.sizes["K"] < 16:
        return None
    both = Budget(scratch=3, padding=case.sizes["K"] % 2 == 1)
    return replace(both, needs_atomics=True, idle=150) if atomic else replace(both, blocks=2, threads=32)


def exercise(way: str, tile: Tile, bands: tuple[tuple[float, float], ...]) -> Exercise:
    return Exercise(
        id=f"tl_kl_backward_{way}",
        task="task10",
        file=f"kl_{way}.py",
        language="tilelang",
        inputs=(
            Operand("query", ("N", "D"), "float32"),
            Operand("key", ("V", "D"), "float32"),
            Operand("indices", ("N", "K"), "int32", indexes="V"),
            Operand("target_logits", ("N", "K"), "float32"),
        ),
        output=Operand("grad_key", ("V", "D"), "float32"),
        reference=reference,
        tolerance=allowed_error,
        listed=tuple(Case(sizes(*shape), tile, values, group=group) for *shape, values, group in LISTED),
        draw=partial(draw, tile),
        groups={"whole_tiles": 3, "ragged": 2, "unused_keys": 1, "stable": 1, "drawn": 3},
        values={
            **{name: Lookups(_as_targets(family), table=KEY) for name, family in COMMON.items()},
            "far_below": Lookups(_as_targets(far_below), table=KEY),
            "skewed": Lookups(normal, like_words, KEY),
            "sharp": Lookups(sharp, table=KEY),
        },
        deterministic=way == "deterministic",
        budgets=dict.fromkeys(("whole_tiles", "drawn"), partial(budget, way == "atomic")),
        benchmark=Benchmark(
            script=f"benchmark_kl_{way}.py",
            rows=tuple(Case(sizes(*shape), tile) for shape in TIMED),
            peer=kl_backward,
            independent=(),
            speed_case=Case(sizes(*TIMED[-1]), tile),
            bands=bands,
        ),
    )
