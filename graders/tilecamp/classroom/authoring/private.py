"""Releasing a private exercise: the results of its listed cases go to students in place of its spec."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import PurePosixPath

import msgspec
import numpy as np

from tilecamp import limits
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import (
    DEFAULT_SEED,
    budget_of,
    cases_for,
    input_values,
    scalar_values,
    tensor_bytes,
)
from tilecamp.exercises.results import Reference
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.exercises.spec_files import STORED_SUFFIX, SUFFIX, SpecError, blamed_on
from tilecamp.exercises.stored import SWITCHES
from tilecamp.exercises.syllabus import TaskPlan
from tilecamp.exercises.validation import place
from tilecamp.records.dtypes import Array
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


def with_private_withheld(files: Mapping[str, bytes], plan: TaskPlan) -> dict[str, bytes]:
    """A task's released files, without any private spec or copy of one, even if the task does not set it.

    Raises SpecError.
    """
    private = [each for each in list(EXERCISES.values()) if each.private]
    kept = {
        name: data
        for name, data in files.items()
        if not any(_is_spec(exercise, name, data) for exercise in private)
    }
    return kept | {each.id + STORED_SUFFIX: cases_file(each) for each in plan.exercises if each.private}


def _is_spec(exercise: Exercise, name: str, data: bytes) -> bool:
    named = PurePosixPath(name).name.startswith(exercise.id + SUFFIX)
    return named or exercise.text.encode() in data.replace(b"\r\n", b"\n")


def cases_file(exercise: Exercise) -> bytes:
    """The listed cases and the benchmark's first row, on values that the course's seed has no part in."""
    benchmark = exercise.benchmark
    too_large = SpecError(
        "stored_too_large", path=place(exercise, "listed"), limit=LARGEST_BYTES // limits.MIB
    )
    with blamed_on(exercise.path):
        listed = cases_for(exercise, DEFAULT_SEED)[: len(exercise.listed)]
        distinct: list[Case] = []
        for case in (*listed, *(benchmark.rows[:1] if benchmark else ())):
            if not any(case.has_inputs_like(other) for other in distinct):
                distinct.append(case)
        if sum(tensor_bytes(exercise, case) for case in distinct) > LARGEST_BYTES:
            raise too_large
        file = CasesFile(
            id=exercise.id,
            task=exercise.task,
            file=exercise.file,
            other_files=exercise.other_files,
            function=exercise.function,
            language=exercise.language,
            inputs=tuple(map(asdict, exercise.inputs)),
            outputs=tuple(map(asdict, exercise.outputs)),
            groups=dict(exercise.groups),
            hints=exercise.hints,
            needs=exercise.needs,
            switches=tuple(name for name in SWITCHES if getattr(exercise, name)),
            has_ties=exercise.ties is not None,
            listed=tuple(_entry(exercise, case) for case in listed),
            benchmark=_benchmark(exercise),
            results=tuple(_results(exercise, case) for case in distinct),
        )
        data = msgspec.json.encode(file, enc_hook=lambda number: number.item())
        # What students could not read is refused now, while the instructor is there to hear of it.
        read_stored(data, CasesFile, FORMAT)
    if len(data) > LARGEST_BYTES:
        raise too_large
    return data


def _entry(exercise: Exercise, case: Case) -> CaseEntry:
    budget = budget_of(exercise, case)
    return CaseEntry(
        sizes=dict(case.sizes),
        options=dict(case.options),
        values=case.values,
        transposed=case.transposed,
        group=case.group,
        scalars=dict(case.scalars),
        budget=asdict(budget) if budget else None,
    )


def _benchmark(exercise: Exercise) -> BenchmarkEntry | None:
    if (benchmark := exercise.benchmark) is None:
        return None
    return BenchmarkEntry(
        script=benchmark.script,
        rows=tuple(_entry(exercise, case) for case in benchmark.rows),
        speed_case=_entry(exercise, benchmark.speed_case),
        bands=benchmark.bands,
        log_points=benchmark.log_points,
        speed_points=benchmark.speed_points,
    )


def _data(values: Array) -> ArrayData:
    return ArrayData(values.dtype.name, values.shape, values.tobytes())


def _results(exercise: Exercise, case: Case) -> ResultsEntry:
    inputs = input_values(exercise, case)
    right = Reference(exercise, inputs, scalar_values(case))
    allowed = [np.asarray(each, np.float64) for each in right.allowed]
    arrays = (tuple(map(_data, each)) for each in (inputs, right.values, allowed))
    return ResultsEntry(_entry(exercise, replace(case, budget="")), *arrays)
