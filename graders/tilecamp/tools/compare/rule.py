"""The percentage rule, applied a chunk at a time so that memory does not grow with the tensors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np

from tilecamp.formats.tensor_files import chunks
from tilecamp.records.base import Record
from tilecamp.records.dtypes import Array, bits, is_float
from tilecamp.records.errors import UsageError

CHUNK = 1 << 16
EDGE_ROWS = 10
WORST_ROWS = 20
LARGEST_FLOOR = 0.01
MAP_CELLS = (256, 512)
NOT_FINITE = math.inf
"""The RateDiff of a NaN or an infinity that the other side lacks."""


class Thresholds(Record, frozen=True):
    diff_thd: float = 0.005
    pct_thd: float = 99.5
    max_diff_hd: float = 0.1
    floor: float | None = None
    """Errors are relative to the golden value, or to this if it is larger. None chooses one from the data.

    It keeps values near zero from failing on rounding. The chosen one is at most the mean golden magnitude,
    so that a tensor of small values is still checked.
    """

    def __post_init__(self) -> None:
        for name in ("diff_thd", "max_diff_hd", "floor"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise UsageError("threshold_invalid", name=name)
        if not (1 < self.pct_thd <= 100 or self.pct_thd == 0):
            raise UsageError("percentage_invalid")


class ComparedRow(Record, frozen=True):
    loop: int
    """The position in row-major order, from 1."""
    expected: float
    actual: float
    fp_diff: float
    rate_diff: float


class Counts(Record, frozen=True, kw_only=True):
    wrong: int = 0
    """Over `diff_thd`."""
    too_large: int = 0
    """Over `max_diff_hd`."""
    actual_nan: int = 0
    actual_infinite: int = 0
    golden_nan: int = 0
    golden_infinite: int = 0
    golden_zero: int = 0
    unwritten: int = 0
    """Wrong, and with the bits that fresh memory is filled with."""


class Accuracy(Record, frozen=True, kw_only=True):
    format: int = 1
    result: Literal["Pass", "Failed"]
    shape: tuple[int, ...]
    split_count: int
    actual_mean: float
    golden_mean: float
    thresholds: Thresholds
    floor: float
    pct_rlt: float
    counts: Counts
    first_wrong: int | None
    last_wrong: int | None
    """Row-major offsets, from 0."""
    edges: tuple[ComparedRow, ...]
    worst: tuple[ComparedRow, ...]


@dataclass(frozen=True)
class ErrorMap:
    """The tensor as a matrix over its last axis, in cells that each hold their worst RateDiff, or 0."""

    cells: Array
    matrix: tuple[int, int]
    cell: tuple[int, int]

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "ErrorMap":
        rows, columns = math.prod(shape[:-1]), shape[-1] if shape else 1
        high, wide = -(-rows // MAP_CELLS[0]), -(-columns // MAP_CELLS[1])
        return cls(np.zeros((-(-rows // high), -(-columns // wide))), (rows, columns), (high, wide))

    def mark(self, offsets: Array, rates: Array) -> None:
        rows, columns = np.divmod(offsets, self.matrix[1])
        places = rows // self.cell[0] * self.cells.shape[1] + columns // self.cell[1]
        np.maximum.at(self.cells.reshape(-1), places, rates)


def differences(golden: Array, actual: Array, floor: float) -> tuple[Array, Array]:
    """FpDiff and RateDiff of float64 arrays. Equal infinities agree, and so do two NaNs."""
    with np.errstate(all="ignore"):
        absolute = np.abs(actual - golden)
        rate = absolute / np.maximum(np.abs(golden), floor)
        if not np.isfinite(rate).all():
            same = (actual == golden) | (np.isnan(actual) & np.isnan(golden))
            absolute[same] = 0
            rate = np.where(same, 0, np.where(np.isfinite(rate), rate, NOT_FINITE))
    return absolute, rate


def widened(array: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64)


class _Census:
    """One pass over a tensor: the means of its finite elements, and how many are not."""

    def __init__(self, array: Array) -> None:
        self.nan = self.infinite = self.zero = 0
        total = magnitude = 0.0
        for values in map(widened, chunks(array, CHUNK)):
            if not (finite := np.isfinite(values)).all():
                self.nan += int(np.isnan(values).sum())
                self.infinite += int(np.isinf(values).sum())
                values = values[finite]
            self.zero += values.size - int(np.count_nonzero(values))
            with np.errstate(all="ignore"):
                total, magnitude = total + float(values.sum()), magnitude + float(np.abs(values).sum())
        count = array.size - self.nan - self.infinite or math.nan
        self.mean, self.magnitude = total / count, magnitude / count


def _rows(golden: Array, actual: Array, offsets: Array, floor: float) -> Iterator[ComparedRow]:
    expected, got = widened(golden.flat[offsets]), widened(actual.flat[offsets])
    for offset, *values in zip(offsets, expected, got, *differences(expected, got, floor), strict=True):
        yield ComparedRow(int(offset) + 1, *map(float, values))


def measure(golden: Array, actual: Array, thresholds: Thresholds) -> tuple[Accuracy, ErrorMap]:
    """Raises UsageError if the two cannot be compared at all."""
    if golden.squeeze().shape != actual.squeeze().shape:
        raise UsageError("shapes_differ", golden=list(golden.shape), actual=list(actual.shape))
    if not (size := actual.size):
        raise UsageError("nothing_to_compare", shape=list(actual.shape))
    theirs, ours = _Census(golden), _Census(actual)
    floor = thresholds.floor
    if floor is None:
        floor = min(theirs.magnitude, LARGEST_FLOOR) if theirs.magnitude > 0 else LARGEST_FLOOR
    picture = ErrorMap.blank(actual.shape)
    wrong = too_large = unwritten = 0
    first = last = None
    worst, worst_rates = np.empty(0, np.int64), np.empty(0)
    pairs = zip(range(0, size, CHUNK), chunks(golden, CHUNK), chunks(actual, CHUNK), strict=True)
    for start, expected, got in pairs:
        _, rates = differences(widened(expected), widened(got), floor)
        offsets = np.flatnonzero(rates > min(thresholds.diff_thd, thresholds.max_diff_hd))
        if not offsets.size:
            continue
        if is_float(got.dtype.name):
            unwritten += int((~bits(got[offsets]) == 0).sum())
        rates, offsets = rates[offsets], offsets + start
        wrong += int((rates > thresholds.diff_thd).sum())
        too_large += int((rates > thresholds.max_diff_hd).sum())
        first, last = int(offsets[0]) if first is None else first, int(offsets[-1])
        picture.mark(offsets, rates)
        worse = rates > (worst_rates[-1] if worst.size == WORST_ROWS else 0)
        worst, worst_rates = np.append(worst, offsets[worse]), np.append(worst_rates, rates[worse])
        order = np.argsort(-worst_rates, kind="stable")[:WORST_ROWS]
        worst, worst_rates = worst[order], worst_rates[order]
    share = Fraction(100 * (size - wrong), size)
    ends = np.union1d(np.arange(min(EDGE_ROWS, size)), np.arange(max(size - EDGE_ROWS, 0), size))
    accuracy = Accuracy(
        result="Pass" if share >= Fraction(str(thresholds.pct_thd)) and not too_large else "Failed",
        shape=actual.shape,
        split_count=size,
        actual_mean=ours.mean,
        golden_mean=theirs.mean,
        thresholds=thresholds,
        floor=floor,
        # Rounded down, so that a share just short of a threshold never looks as if it met it.
        pct_rlt=math.floor(share * 10**6) / 10**6,
        counts=Counts(
            wrong=wrong,
            too_large=too_large,
            actual_nan=ours.nan,
            actual_infinite=ours.infinite,
            golden_nan=theirs.nan,
            golden_infinite=theirs.infinite,
            golden_zero=theirs.zero,
            unwritten=unwritten,
        ),
        first_wrong=first,
        last_wrong=last,
        edges=tuple(_rows(golden, actual, ends, floor)),
        worst=tuple(_rows(golden, actual, worst, floor)),
    )
    return accuracy, picture
