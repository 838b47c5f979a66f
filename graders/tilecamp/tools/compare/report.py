"""The accuracy report, and `compare`, which makes one from files or arrays."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from tilecamp.formats.tensor_files import RAW_SUFFIXES, dtype_named, open_tensor
from tilecamp.messages import Language, preferred_language, say
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.errors import UsageError
from tilecamp.show.parts import Part, Png, Rows, as_html, as_text
from tilecamp.tools.compare.rule import Accuracy, ComparedRow, ErrorMap, Thresholds, measure

COLUMNS = ("Loop", "ExpectOut", "RealOut", "FpDiff", "RateDiff")


def _number(value: float) -> str:
    return f"{value:.7f}" if value == 0 or 1e-4 <= abs(value) < 1e9 else f"{value:.4e}"


def _percent(value: float) -> str:
    whole, _, decimals = f"{value:.6f}".partition(".")
    return f"{whole}.{decimals.rstrip('0'):0<2}%"


def _cells(row: ComparedRow) -> list[str]:
    return [f"{row.loop:08d}", *map(_number, (row.expected, row.actual, row.fp_diff, row.rate_diff))]


@dataclass(frozen=True, repr=False)
class Compared:
    """The outcome of a comparison. `print` gives the report, and a notebook draws it with its picture."""

    accuracy: Accuracy
    errors: ErrorMap
    golden: Array
    actual: Array
    tile: tuple[int, ...] = ()
    is_right: bool | None = None
    """For an exercise's output: whether every element is within the tolerance that marks go by."""

    @property
    def passed(self) -> bool:
        """By the report's percentage rule."""
        return self.accuracy.result == "Pass"

    def verdict(self, language: Language) -> str:
        """The report's result, with that of the marks if it is the opposite."""
        if self.is_right in (None, self.passed):
            return self.accuracy.result
        return say("accuracy_right_for_marks" if self.is_right else "accuracy_wrong_for_marks", language)

    @cached_property
    def picture(self) -> bytes:
        """A PNG of where the errors lie."""
        from tilecamp.tools.compare.picture import draw

        return draw(self.accuracy, self.errors, self.golden, self.actual, self.tile)

    def parts(self, language: Language, drawn: bool = False) -> Iterator[Part]:
        found, limits = self.accuracy, self.accuracy.thresholds
        yield f"data_cmp mean: {found.actual_mean:.8g}"
        yield f"data_gd mean: {found.golden_mean:.8g}"
        yield f"split_count: {found.split_count}; max_diff_hd: {limits.max_diff_hd:g}"
        edges = [_cells(row) for row in found.edges]
        if len(edges) < found.split_count:
            edges.insert(len(edges) // 2, ["..."] * len(COLUMNS))
        yield Rows([COLUMNS, *edges], say("accuracy_edges", language) if drawn else "")
        summary = (f"{limits.diff_thd:g}", _percent(limits.pct_thd), _percent(found.pct_rlt), found.result)
        yield Rows([("DiffThd", "PctThd", "PctRlt", "Result"), summary])
        if not self.passed:
            yield Rows([COLUMNS, *map(_cells, found.worst)], say("accuracy_error_line", language))
        yield from self._remarks(language)
        if drawn and found.first_wrong is not None:
            yield Png(self.picture, say("accuracy_picture", language))

    def _remarks(self, language: Language) -> Iterator[str]:
        found, counts = self.accuracy, self.accuracy.counts

        def words(key: str, **values: object) -> str:
            return say(key, language, **values)

        if found.first_wrong is not None and counts.wrong:
            first, last = map(self._index, (found.first_wrong, found.last_wrong))
            yield words("accuracy_wrong", count=counts.wrong, size=found.split_count, first=first, last=last)
        if counts.too_large:
            worst = self._index(found.worst[0].loop - 1)
            yield words("accuracy_too_large", count=counts.too_large, worst=worst)
        if counts.unwritten:
            yield words("accuracy_unwritten", count=counts.unwritten)
        if counts.actual_nan or counts.actual_infinite:
            yield words("accuracy_actual_not_finite", nan=counts.actual_nan, infinite=counts.actual_infinite)
        if counts.golden_nan or counts.golden_infinite:
            yield words("accuracy_golden_not_finite", nan=counts.golden_nan, infinite=counts.golden_infinite)
        if counts.golden_zero:
            yield words("accuracy_golden_zero", count=counts.golden_zero)
        yield words("accuracy_floor", floor=f"{found.floor:.3g}")

    def _index(self, offset: int | None) -> list[int]:
        return [int(each) for each in np.unravel_index(offset or 0, self.accuracy.shape)]

    def __repr__(self) -> str:
        return as_text(self.parts(preferred_language()), preferred_language())

    def _repr_html_(self) -> str:
        return as_html(self.parts(preferred_language(), drawn=True), preferred_language())


def compare_arrays(
    golden: Array, actual: Array, thresholds: Thresholds, tile: Sequence[int] = ()
) -> Compared:
    if any(size < 1 for size in tile) or len(tile) > actual.ndim:
        raise UsageError("tile_invalid", tile=list(tile))
    return Compared(*measure(golden, actual, thresholds), golden, actual, tuple(tile))


def _in_memory(value: Any) -> Array:
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        # NumPy cannot take PyTorch's bfloat16 or float8, and float32 holds every such value.
        is_foreign = str(tensor.dtype).startswith(("torch.bfloat16", "torch.float8"))
        value = (tensor.float() if is_foreign else tensor).numpy()
    array = np.asarray(value)
    if array.dtype.name not in DTYPES:
        raise UsageError("tensor_dtype_unknown", name=array.dtype, known=", ".join(DTYPES))
    return array


def _is_raw(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in RAW_SUFFIXES


def _opened(source: Any, dtype: str | None, shape: Sequence[int] | None, key: str | None) -> Array:
    if isinstance(source, str | os.PathLike):
        return open_tensor(Path(source), dtype and dtype_named(dtype), shape, key)
    return _in_memory(source)


def compare(
    golden: Any,
    actual: Any,
    *,
    dtype: str | None = None,
    golden_dtype: str | None = None,
    shape: Sequence[int] | None = None,
    key: str | None = None,
    tile: Sequence[int] = (),
    diff_thd: float = 0.005,
    pct_thd: float = 99.5,
    max_diff_hd: float = 0.1,
    floor: float | None = None,
) -> Compared:
    """Compare two tensors: NumPy arrays, PyTorch tensors, or .npy, .pt, .safetensors or raw .bin files.

    `dtype` and `shape` describe raw files, and `key` names a tensor in a file of several. `tile` is the
    shape whose borders the picture shows. Raises UserError if the two cannot be compared.
    """
    thresholds = Thresholds(diff_thd, pct_thd, max_diff_hd, floor)
    expected, got = partial(_opened, golden, golden_dtype or dtype), partial(_opened, actual, dtype)
    # A raw file with no shape takes that of the other tensor.
    if _is_raw(golden) and not _is_raw(actual):
        second = got(shape, key)
        first = expected(second.shape if shape is None else shape, key)
    else:
        first = expected(shape, key)
        second = got(first.shape if shape is None else shape, key)
    if shape is not None:
        for array in (first, second):
            if array.size != np.prod(shape) or (array.ndim > 1 and array.shape != tuple(shape)):
                raise UsageError("shape_not_as_given", given=list(shape), found=list(array.shape))
        first, second = first.reshape(shape), second.reshape(shape)
    return compare_arrays(first, second, thresholds, tile)
