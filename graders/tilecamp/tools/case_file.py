"""The JSON case file, which describes one call of any function. docs/debug.md lists its fields."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from tilecamp import limits
from tilecamp.capture.protocol import Argument, Invocation
from tilecamp.exercises.cases import LARGEST_CUSTOM_TENSOR, derive
from tilecamp.exercises.values import COMMON
from tilecamp.files import decode_text
from tilecamp.formats.tensor_files import dtype_named, open_tensor
from tilecamp.records.base import Record
from tilecamp.records.dtypes import DTYPES, Array, is_float
from tilecamp.records.errors import UsageError, UserError
from tilecamp.records.program import Input, KernelLanguage, Scalar, View, contiguous_strides

FORMAT = 1
FAMILIES = (*COMMON, "arange")
DEFAULT_INTEGERS = (0, 100)

Shape = Annotated[tuple[Annotated[int, Meta(ge=0)], ...], Meta(max_length=limits.RANK)]


def _check_name(name: str | None) -> None:
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise UserError(
            f'the name {name!r} goes into file names: use up to 64 letters, digits, "_", "-" or "."'
        )


class TensorSpec(Record, frozen=True, forbid_unknown_fields=True):
    name: str | None = None
    shape: Shape | None = None
    dtype: str | None = None
    file: str | None = None
    key: str | None = None
    values: str | float | None = None
    range: tuple[float, float] | None = None
    transposed: bool = False
    role: Literal["in", "out", "inout"] = "in"

    def __post_init__(self) -> None:
        _check_name(self.name)


class OutputSpec(Record, frozen=True, forbid_unknown_fields=True):
    name: str | None = None
    golden: str | None = None
    dtype: str | None = None
    """The dtype of a raw golden file, where it is not the output's own."""
    key: str | None = None

    def __post_init__(self) -> None:
        _check_name(self.name)


class CaseFile(Record, frozen=True, forbid_unknown_fields=True):
    file: str
    function: str
    format: int = FORMAT
    name: str | None = None
    language: KernelLanguage | None = None
    build: dict[str, Any] | None = None
    arguments: Annotated[tuple[Any, ...], Meta(max_length=64)] = ()
    keywords: dict[str, Any] = {}
    outputs: tuple[OutputSpec, ...] = ()
    seed: int = 0
    environment: dict[str, str] = {}

    def __post_init__(self) -> None:
        _check_name(self.name)
        if not self.function.isidentifier():
            raise UserError(f"the function {self.function!r} is not a Python name")


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise UserError(f'"{name}" is given twice')
        found[name] = value
    return found


def read_case_file(path: Path) -> CaseFile:
    if not path.is_file():
        raise UsageError("tool_no_file", path=path)
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise UserError("it is larger than 1 MB")
        table = json.loads(decode_text(path.read_bytes()), object_pairs_hook=_without_repeats)
        if isinstance(table, dict) and table.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
            raise UserError(f"it has format {table['format']}, and this tilecamp reads format {FORMAT}")
        return msgspec.convert(table, CaseFile, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError("case_file_invalid", path=path, reason=error) from None


def beside(case_path: Path, name: str) -> Path:
    """A file that a case file names. Windows spells its paths with backslashes."""
    return case_path.parent / name.replace("\\", "/")


@dataclass(frozen=True)
class Source:
    """Where the values of one input come from."""

    spec: TensorSpec
    view: View
    seed: int
    stored: Array | None

    def values(self) -> Array:
        return np.asarray(self._drawn() if self.stored is None else self.stored).astype(
            DTYPES[self.view.dtype]
        )

    def storage(self) -> bytes:
        return (self.values().swapaxes(-1, -2) if self.spec.transposed else self.values()).tobytes()

    def _drawn(self) -> Array:
        spec, shape, dtype = self.spec, self.view.shape, self.view.dtype
        generator = np.random.default_rng(self.seed)
        if isinstance(spec.values, float):
            return np.full(shape, spec.values)
        if spec.values == "arange":
            return np.arange(self.view.size).reshape(shape)
        if is_float(dtype) and spec.range:
            return generator.uniform(*spec.range, shape)
        if is_float(dtype) or spec.values:
            return COMMON[spec.values or "normal"](generator, shape, 0)
        low, high = spec.range or ((0, 2) if dtype == "bool" else DEFAULT_INTEGERS)
        return generator.integers(math.ceil(low), math.ceil(high), shape)


class CaseCall:
    """The call that a case file describes, with every argument checked."""

    def __init__(self, path: Path, case: CaseFile) -> None:
        self._path = path
        self._seed = case.seed
        self._inputs: list[Input] = []
        self.sources: list[Source] = []
        self.written: list[str] = []
        """The names of the `out` and `inout` arguments."""
        build = [self._argument(value, f"build.{name}", name) for name, value in (case.build or {}).items()]
        arguments = [self._argument(value, f"arguments[{at}]") for at, value in enumerate(case.arguments)]
        arguments += [
            self._argument(value, f"keywords.{name}", name) for name, value in case.keywords.items()
        ]
        self.invocation = Invocation(
            tuple(self._inputs), {}, tuple(arguments), None if case.build is None else tuple(build)
        )

    def _argument(self, value: Any, place: str, keyword: str = "") -> Argument:
        try:
            if isinstance(value, list):
                return Argument(tuple(map(_scalar, value)), keyword)
            if not isinstance(value, dict) or "torch_dtype" in value:
                return Argument(_scalar(value), keyword)
            spec = msgspec.convert(value, TensorSpec, strict=False)
            return Argument(self._tensor(spec, keyword), keyword, spec.role)
        except (ValueError, msgspec.ValidationError) as error:
            raise UsageError("case_file_invalid", path=self._path, reason=f"{place}: {error}") from None

    def _tensor(self, spec: TensorSpec, keyword: str) -> View:
        _check_values(spec)
        stored = None
        if spec.file is not None:
            stored = open_tensor(beside(self._path, spec.file), spec.dtype, spec.shape, spec.key)
            if spec.shape not in (None, stored.shape):
                raise UserError(f"{spec.file} has the shape {list(stored.shape)}")
            shape, dtype = stored.shape, dtype_named(spec.dtype or stored.dtype.name)
        elif spec.shape is None or spec.dtype is None:
            raise UserError('a tensor needs "shape" and "dtype", or "file"')
        else:
            shape, dtype = spec.shape, dtype_named(spec.dtype)
        if math.prod(max(size, 1) for size in shape) > LARGEST_CUSTOM_TENSOR or len(shape) > limits.RANK:
            raise UserError(f"a tensor may hold {LARGEST_CUSTOM_TENSOR} elements, on {limits.RANK} axes")
        if spec.transposed and len(shape) < 2:
            raise UserError('"transposed" needs at least two axes')
        if not is_float(dtype):
            _check_whole(spec, dtype)
        strides = contiguous_strides(shape)
        view = View(
            len(self._inputs), dtype, shape, (*strides[:-2], 1, shape[-2]) if spec.transposed else strides
        )
        name = spec.name or (keyword if keyword.isidentifier() else "")
        if spec.role != "in":
            self.written.append(name)
        if spec.role != "out":
            self._inputs.append(Input(name or f"input{view.storage}", view))
            self.sources.append(Source(spec, view, derive(self._seed, view.storage), stored))
        return view


def _check_values(spec: TensorSpec) -> None:
    given = [name for name in ("file", "values", "range") if getattr(spec, name) is not None]
    if len(given) > 1:
        raise UserError('give only one of "file", "values" and "range"')
    if given and spec.role == "out":
        raise UserError(f'an "out" tensor starts unwritten; for "{given[0]}", make its role "inout"')
    if isinstance(spec.values, str) and spec.values not in FAMILIES:
        raise UserError(f'"values" is a number, or one of {", ".join(FAMILIES)}')
    if spec.range and not -(2.0**62) < spec.range[0] < spec.range[1] < 2.0**62:
        raise UserError('"range" needs two finite numbers, the lower first')


def _check_whole(spec: TensorSpec, dtype: str) -> None:
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if spec.range and math.ceil(spec.range[0]) == math.ceil(spec.range[1]):
        raise UserError('"range" holds no whole number')
    if spec.range and not low <= spec.range[0] < spec.range[1] <= high + 1:
        raise UserError(f'"range" does not fit {dtype}')
    if isinstance(spec.values, float) and not (low <= spec.values <= high and spec.values.is_integer()):
        raise UserError(f'"values" does not fit {dtype}')


def _scalar(value: Any) -> Scalar:
    match value:
        case None:
            return Scalar("none")
        case {"torch_dtype": str(name)} if len(value) == 1:
            return Scalar("dtype", dtype_named(name))
        case bool() | int() | float() | str() if len(str(value)) <= 200:
            return Scalar(type(value).__name__, str(value))  # type: ignore[arg-type]
    raise UserError("expected a number, a short string, true, false, null or a torch_dtype")
