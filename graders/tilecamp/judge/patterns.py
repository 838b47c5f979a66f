"""Says what kind of mistake a wrong output looks like."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from tilecamp.exercises.results import distance
from tilecamp.exercises.spec import Case, Exercise, Operand
from tilecamp.exercises.tolerance import epsilon
from tilecamp.judge.compare import Comparison, Comparisons, Expectation
from tilecamp.languages.interface import language_named
from tilecamp.messages import catalogue
from tilecamp.records.clues import Clue, clue
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.outcome import LaunchShape, Outcome

USUAL_TILES = (1024, 512, 256, 128, 64, 32)
"""Tried when neither the case nor the launch says how large a tile is."""
CLOSE = 0.02
"""Errors under this share of the result's scale look like rounding, and not like a wrong formula."""
SLIGHT = 0.1
"""A factor this near 1 may come from rounding in a sum that scales the whole result."""
WHOLE = 6e-4
"""About the rounding of float16, and of a factor that is shown to four digits."""
FEW = 4
"""Fewer right elements than this may be right by chance, and do not say where a mistake lies."""

Box = list[tuple[int, int]]


def naming(exercise: Exercise, result: Operand, seen: Clue) -> Clue:
    """The Clue, made to say which result it is about, unless "the result" can mean only one thing."""
    return seen if _is_plain(exercise) else replace(seen, values={**seen.values, "in_result": result.name})


def _is_plain(exercise: Exercise) -> bool:
    return len(exercise.results) == len(exercise.outputs) == 1


def diagnose(case: Case, expectation: Expectation, results: Comparisons, outcome: Outcome) -> list[Clue]:
    """A Clue for each result that is wrong."""
    exercise = expectation.exercise
    if outcome.launches and not _is_plain(exercise):
        # A result that nothing wrote has no line of its own, so it gets that of the last kernel.
        sites = {each.number: outcome.site_of(each.number) or outcome.launches[-1].site for each in results}
        outcome = replace(outcome, sites=sites, launches=_telling(outcome.launches, results))
    return [
        naming(exercise, result.operand, _symptom(exercise, case, expectation, result, outcome))
        for result in results
        if not result.right
    ]


def _telling(launches: tuple[LaunchShape, ...], results: Comparisons) -> tuple[LaunchShape, ...]:
    """A grid explains one of several results only if it is the only grid, and its tile fits them all."""
    return launches if len(launches) == 1 and len({each.output.size for each in results}) == 1 else ()


def _symptom(
    exercise: Exercise, case: Case, expectation: Expectation, result: Comparison, outcome: Outcome
) -> Clue:
    site = outcome.site_of(result.number)
    if (unwritten := result.wrong & result.unwritten).any():
        outcome = replace(outcome, output_site=site)
        return never_written(unwritten, outcome, arranged=language_named(exercise.language).arranges)
    more: dict[str, str] = {}
    if update := _wrong_update(expectation, result):
        key, shown = update
    else:
        (key, more), shown = _pattern(exercise, case, expectation, result, outcome), result.wrong
    return clue(key, site, **element_values(result, shown), **more)


def element_values(result: Comparison, shown: Array) -> dict[str, Any]:
    """What a message says of the elements in a mask: how many they are, and the first."""
    first = np.unravel_index(int(shown.argmax()), shown.shape)
    return {
        "count": int(shown.sum()),
        "total": shown.size,
        "element": f"{result.operand.name}[{', '.join(map(str, first))}]",
        "got": in_digits(result.output[first], 7),
        "wanted": in_digits(result.exact[first], 7),
    }


def in_digits(value: np.generic, digits: int) -> str:
    """A float to so many digits, and an integer in full."""
    return str(int(value)) if value.dtype.kind in "biu" else f"{float(value):.{digits}g}"


def _wrong_update(expectation: Expectation, result: Comparison) -> tuple[str, Array] | None:
    """For an input that is updated in place: changes where none is due, or else only missing ones."""
    before = expectation.before(result.number)
    if before is None:
        return None
    if (strays := result.wrong & expectation.left_alone(result.number)).any():
        return "update_strays", strays
    if not distance(result.output, before)[result.wrong].any():
        return "update_missing", result.wrong
    return None


def _box(mask: Array) -> Box:
    """The smallest ranges, one for each axis, that hold every marked element."""
    spans = (
        np.flatnonzero(mask.any(axis=tuple(set(range(mask.ndim)) - {axis}))) for axis in range(mask.ndim)
    )
    return [(int(span[0]), int(span[-1]) + 1) for span in spans]


def _spelled(box: Box) -> str:
    return "[" + ", ".join(f"{start}:{stop}" for start, stop in box) + "]"


def never_written(mask: Array, outcome: Outcome, arranged: bool) -> Clue:
    count, box = int(mask.sum()), _box(mask)
    launch = outcome.launches[-1] if outcome.launches else None
    if count == math.prod(stop - start for start, stop in box):
        where = _spelled(box)
    else:
        firsts = [str(index.tolist()) for index in np.argwhere(mask)[:4]]
        where = ", ".join(firsts) + (", …" if count > len(firsts) else "")
    if arranged and count < mask.size:
        return clue("unwritten_arrangement", outcome.output_site, count=count, where=where)
    if launch is not None:
        blocks = math.prod(launch.grid)
        short = 0 < blocks * launch.tile < mask.size
        if short and mask.ndim == 1:
            covered = blocks * launch.tile
            return clue(
                "unwritten_short_grid",
                launch.site,
                count=count,
                where=where,
                blocks=blocks,
                tile=launch.tile,
                covered=covered,
            )
        edge = any(
            start > 0 and stop == extent for (start, stop), extent in zip(box, mask.shape, strict=True)
        )
        if short or (edge and len(launch.grid) > 1):
            return clue("unwritten_edge", launch.site, count=count, where=where, grid=launch.grid)
    site = outcome.output_site or (launch.site if launch else None)
    return clue("unwritten_all" if count == mask.size else "unwritten", site, count=count, where=where)


def _pattern(
    exercise: Exercise, case: Case, expectation: Expectation, result: Comparison, outcome: Outcome
) -> tuple[str, dict[str, str]]:
    actual, expected, wrong = result.actual, result.expected, result.wrong
    overflowed = any(catalogue()[seen.key].kind == "overflow" for seen in outcome.clues)
    if not np.isfinite(actual[wrong]).all():
        return "wrong_not_finite", {}
    if actual.size > 1 and np.ptp(actual) == 0 and np.ptp(expected) > 0 and not overflowed:
        return "wrong_constant", {}
    for operand, values in zip(exercise.inputs, expectation.inputs, strict=True):
        if values.shape == actual.shape and not distance(result.output, values).any():
            return "wrong_equals_input", {"name": operand.name}
    if actual.ndim > 1:
        swapped = result.output.reshape(*actual.shape[:-2], actual.shape[-1], actual.shape[-2]).swapaxes(
            -1, -2
        )
        if result.would_accept(swapped):
            return "wrong_transposed", {}
    if result.operand.indexes:
        # Indices are not summed, rounded or scaled.
        return "wrong_values", {}
    if terms := _summed_terms(exercise, case, expectation, result, _tile_sizes(case, outcome)):
        return "wrong_terms", terms
    if np.abs(actual - expected)[wrong].max() <= CLOSE * np.abs(expected).max() and _scattered(result):
        return "wrong_precision", {}
    if wrong.sum() > 1 and (factor := _factor_to_tell(result, axis=None)):
        key = "wrong_slight_factor" if abs(factor - 1) < SLIGHT else "wrong_factor"
        return key, {"factor": f"{factor:.4g}"}
    if located := _place(_box(wrong), wrong.shape, _tile_sizes(case, outcome)):
        # In NineToothed a student writes no offsets: the arrangement decides what each block gets.
        return ("wrong_arrangement", located[1]) if language_named(exercise.language).arranges else located
    if actual.ndim > 1 and actual.shape[-1] > 2 and (factor := _factor_to_tell(result, axis=-1)):
        return "wrong_row_factor", {"factor": f"{factor:.4g}"}
    return "wrong_values", {}


def _summed_terms(
    exercise: Exercise, case: Case, expectation: Expectation, result: Comparison, tiles: Sequence[int]
) -> dict[str, str] | None:
    """Whether the result is the right sum over only the whole tiles, the first tile or the last."""
    if len(exercise.results) > 1 or exercise.ties or exercise.stored:
        return None
    kept = {axis.partition("/")[0] for axis in result.operand.axes}
    shared = set.intersection(*(set(operand.axes) for operand in exercise.inputs)) - kept
    for axis in sorted(shared & case.sizes.keys()):
        extent = case.sizes[axis]
        for tile in (tile for tile in tiles if tile < extent):
            for start, stop in ((0, extent // tile * tile), (0, tile), ((extent - 1) // tile * tile, extent)):
                parts = [
                    values.take(range(start, stop), operand.axes.index(axis))
                    for operand, values in zip(exercise.inputs, expectation.inputs, strict=True)
                ]
                if Expectation(exercise, parts, expectation.scalars).compare(result.output).right:
                    return {"terms": f"[{start}:{stop}]", "axis": axis, "extent": str(extent)}
    return None


def _scattered(result: Comparison) -> bool:
    """Rounding errors are small beside most of the values that they spoil, and are no clean factor."""
    error, size = np.abs(result.actual - result.expected)[result.wrong], np.abs(result.expected)[result.wrong]
    return bool(np.median(error - CLOSE * size) <= 0)


def _factor_to_tell(result: Comparison, axis: int | None) -> float | None:
    """That of the first wrong element. One within rounding of a whole number is that, and 1 says nothing."""
    if (factors := _common_factor(result, axis)) is None:
        return None
    factor = float(np.broadcast_to(factors, result.wrong.shape)[result.wrong][0])
    if abs(factor - np.round(factor)) <= WHOLE * abs(factor):
        factor = float(np.round(factor))
    return None if factor == 1 else factor


def _common_factor(result: Comparison, axis: int | None) -> Array | None:
    actual, expected = result.actual, result.expected
    noise = 2 * epsilon("bfloat16" if result.output.dtype == DTYPES["bfloat16"] else "float16")
    with np.errstate(all="ignore"):
        factor = (actual * expected).sum(axis, keepdims=True) / (expected * expected).sum(axis, keepdims=True)
        factor = np.where(expected.any(axis, keepdims=True), factor, 1)
        # A small element of a row may be a sum of rounded terms that are as large as the row's largest.
        floor = 1e-4 if axis is None else epsilon("float16")
        slack = noise * np.abs(actual) + floor * np.abs(actual).max(axis, keepdims=True)
        fits = (np.abs(actual - factor * expected) <= slack).all()
    return np.asarray(factor) if fits and (factor != 0).all() else None


def _tile_sizes(case: Case, outcome: Outcome) -> list[int]:
    named = {size for name, size in case.options.items() if name.startswith("BLOCK")}
    return sorted(
        named or {*(launch.tile for launch in outcome.launches if launch.tile), *USUAL_TILES}, reverse=True
    )


def _place(box: Box, shape: Sequence[int], tiles: Sequence[int]) -> tuple[str, dict[str, str]] | None:
    if math.prod(shape) - math.prod(stop - start for start, stop in box) < FEW:
        return None
    where = {"where": _spelled(box)}
    for (start, _), extent in zip(box, shape, strict=True):
        if any(extent % tile and start >= extent // tile * tile > 0 for tile in tiles):
            return "wrong_tail", where
    for tile in tiles:
        if max(shape, default=0) > tile > 1 and all(
            start // tile == (stop - 1) // tile for start, stop in box
        ):
            return "wrong_one_block", where
    if any(start in tiles for start, _ in box):
        return "wrong_after_first_block", where
    return None
