"""The students' side of a private exercise: an Exercise with stored results in place of its reference.

Its file is plain data, so it is loaded wherever it is found. It never takes the place of a spec.
"""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import msgspec
import numpy as np

from tilecamp import limits
from tilecamp.exercises import EXERCISES, LOGS
from tilecamp.exercises.cases import label, shape_of
from tilecamp.exercises.needs import is_met_somewhere
from tilecamp.exercises.spec import Benchmark, Budget, Case, Exercise, Operand, StoredCases, StoredResults
from tilecamp.exercises.spec_files import STORED_SUFFIX, SpecError, blamed_on, stored_ids
from tilecamp.exercises.validation import usable_name
from tilecamp.exercises.values import COMMON
from tilecamp.records.dtypes import DTYPES, Array
from tilecamp.records.errors import UserError
from tilecamp.records.stored import read_stored
from tilecamp.records.stored_cases import (
    FORMAT,
    LARGEST_BYTES,
    ArrayData,
    BenchmarkEntry,
    CaseEntry,
    CasesFile,
    ResultsEntry,
)

SWITCHES = (
    *("permits_copies", "deterministic", "new_output"),
    *("binding_options", "starts_written", "either_language"),
)


def load_stored(folder: Path) -> list[str]:
    """Add the private exercises that were released in a folder, and return their ids. Raises SpecError."""
    ids = [name for name in stored_ids(folder) if name not in EXERCISES or EXERCISES[name].stored]
    for name in ids:
        path = (folder / (name + STORED_SUFFIX)).absolute()
        try:
            with blamed_on(path):
                if not path.is_file() or (status := path.stat()).st_size > LARGEST_BYTES:
                    raise UserError(f"it must be a file of at most {LARGEST_BYTES // limits.MIB} MiB")
                EXERCISES[name] = _read(path, status.st_mtime_ns, status.st_size)
        except SpecError as error:
            raise SpecError("stored_unusable", reason=error) from None
    return ids


def forget_stored() -> None:
    """Staff work from the masters alone, whichever folders this process has checked."""
    for name in [name for name, exercise in list(EXERCISES.items()) if exercise.stored]:
        EXERCISES.pop(name, None)


@lru_cache(maxsize=16)
def _read(path: Path, modified: int, size: int) -> Exercise:
    """The same object until the file changes, since expected values are kept by an exercise's identity."""
    data = path.read_bytes()
    file = read_stored(data, CasesFile, FORMAT)
    if path.name != file.id + STORED_SUFFIX or not usable_name(file.id) or file.id in LOGS:
        raise UserError(f"it cannot hold an exercise called {file.id}")
    if not is_met_somewhere(file.needs):
        raise UserError(f"no GPU has {', '.join(file.needs)}")
    budgets = {
        (each.group, label(_case(each))): msgspec.convert(each.budget, Budget)
        for each in file.listed
        if each.budget is not None
    }
    switches: dict[str, Any] = {name: name in file.switches for name in SWITCHES}
    exercise = Exercise(
        id=file.id,
        task=file.task,
        file=file.file,
        other_files=file.other_files,
        function=file.function,
        language=file.language,
        inputs=msgspec.convert(file.inputs, tuple[Operand, ...]),
        outputs=msgspec.convert(file.outputs, tuple[Operand, ...]),
        reference=_withheld,
        listed=tuple(map(_case, file.listed)),
        groups=file.groups,
        values={each.case.values: _withheld for each in file.results if each.case.values not in COMMON},
        budgets={group: lambda case: budgets.get((case.budget, label(case))) for group, _ in budgets},
        hints=file.hints,
        needs=file.needs,
        benchmark=_benchmark(file.benchmark) if file.benchmark else None,
        stored=StoredCases(tuple(map(_results, file.results)), file.has_ties),
        source=f"# {hashlib.sha256(data).hexdigest()}",
        path=path,
        **switches,
    )
    _check(exercise)
    return exercise


def _withheld(*arguments: object) -> NoReturn:
    """Stands for each function of the spec. What has stored results calls none of them."""
    raise SpecError("stored_only")


def _case(entry: CaseEntry) -> Case:
    options: Mapping[str, Any] = entry.options
    return Case(
        entry.sizes, options, entry.values, entry.transposed, group=entry.group, scalars=entry.scalars
    )


def _benchmark(entry: BenchmarkEntry) -> Benchmark:
    return Benchmark(
        script=entry.script,
        rows=tuple(map(_case, entry.rows)),
        peer=_withheld,
        independent=(),
        speed_case=_case(entry.speed_case),
        bands=entry.bands,
        log_points=entry.log_points,
        speed_points=entry.speed_points,
    )


def _array(stored: ArrayData) -> Array:
    return np.frombuffer(stored.data, DTYPES[stored.dtype]).reshape(stored.shape)


def _results(entry: ResultsEntry) -> StoredResults:
    arrays = (tuple(map(_array, each)) for each in (entry.inputs, entry.expected, entry.allowed))
    return StoredResults(_case(entry.case), *arrays)


def _check(exercise: Exercise) -> None:
    """Raises unless each case that a student runs has arrays that fit the operands."""
    assert exercise.stored
    for case in (*exercise.listed, *(exercise.benchmark.rows[:1] if exercise.benchmark else ())):
        exercise.stored.of(case)
    for each in exercise.stored.results:
        wanted = [(shape_of(operand, each.case), DTYPES[operand.dtype]) for operand in exercise.inputs]
        shapes = [shape_of(operand, each.case) for operand in exercise.results]
        if (
            [(values.shape, values.dtype) for values in each.inputs] != wanted
            or [values.shape for values in each.expected] != shapes
            or list(map(np.broadcast_shapes, (values.shape for values in each.allowed), shapes)) != shapes
        ):
            raise UserError(f"the arrays of {label(each.case)} do not fit the exercise")
