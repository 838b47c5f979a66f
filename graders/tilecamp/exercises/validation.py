"""The mistakes that a spec can hold although it runs, each traced to its line."""

import ast
import re
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import get_args

import numpy as np

from tilecamp.exercises.cases import cases_for, input_values, label, scalar_values, shape_of
from tilecamp.exercises.needs import is_met_somewhere
from tilecamp.exercises.results import Reference
from tilecamp.exercises.spec import Case, Exercise, Operand
from tilecamp.exercises.spec_files import SUFFIX, SpecError, blamed_on
from tilecamp.exercises.values import COMMON
from tilecamp.hardware.features import FEATURES
from tilecamp.records.dtypes import DTYPES
from tilecamp.records.program import KernelLanguage
from tilecamp.records.syllabus import name_problem

NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
NOTEBOOK_CELLS = re.compile(r"task|imports|question|reflection|hand_in|about|.*_(task|hint|log|speed)")
MOST_RESULTS = 16


def usable_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and not NOTEBOOK_CELLS.fullmatch(name)


def _line(exercise: Exercise, *fields: str, text: object = None) -> int | None:
    """The line that has the text, in one of these fields if it is there, or else that sets the field."""
    nodes = list(ast.walk(ast.parse(exercise.text)))
    setting = [node for node in nodes if isinstance(node, ast.keyword) and node.arg in fields]
    inside = (node for each in setting for node in ast.walk(each))
    spelled = [node for node in (*inside, *nodes) if isinstance(node, ast.Constant) and node.value == text]
    whole = [node for node in nodes if isinstance(node, ast.Name) and node.id == "EXERCISE"]
    return next((node.lineno for found in (spelled if text else [], setting, whole) for node in found), None)


def place(exercise: Exercise, *fields: str, text: object = None) -> str:
    return f"{exercise.path}:{_line(exercise, *fields, text=text) or 1}"


def validate(exercise: Exercise) -> None:
    """Raises SpecError for the first mistake. It draws cases, and runs the reference on the first."""
    with blamed_on(exercise.path, _line(exercise)):
        for mistake in _mistakes(exercise):
            raise mistake


def _mistakes(exercise: Exercise) -> Iterator[SpecError]:
    """Each check may count on those before it."""
    for field, usable in (
        ("id", usable_name(exercise.id)),
        ("task", isinstance(exercise.task, str) and not name_problem(exercise.task)),
    ):
        if not usable:
            yield SpecError("spec_bad_name", path=place(exercise, field), name=getattr(exercise, field))
    if exercise.path.name != exercise.id + SUFFIX:
        yield SpecError("spec_misnamed", path=place(exercise, "id"), name=exercise.id + SUFFIX)
    if exercise.language not in (known := get_args(KernelLanguage)):
        path = place(exercise, "language")
        yield SpecError("spec_bad_language", path=path, name=exercise.language, known=", ".join(known))
    if not is_met_somewhere(exercise.needs):
        yield SpecError("spec_bad_needs", path=place(exercise, "needs"), known=", ".join(FEATURES))
    if not isinstance(exercise.position, Real):
        yield SpecError("spec_not_number", path=place(exercise, "position"), name="position")
    if not all(isinstance(points, Real) and 0 <= points < np.inf for points in exercise.groups.values()):
        yield SpecError("spec_not_number", path=place(exercise, "groups"), name="groups")
    yield from _in_operands(exercise)
    if not exercise.listed:
        yield SpecError("spec_no_cases", path=place(exercise, "listed"))
    cases = cases_for(exercise, 0)
    yield from _in_cases(exercise, cases)
    yield from _in_reference(exercise, cases[0])


def _in_operands(exercise: Exercise) -> Iterator[SpecError]:
    for field in ("inputs", "outputs"):
        given = getattr(exercise, field)
        if not isinstance(given, tuple | list) or not all(isinstance(each, Operand) for each in given):
            yield SpecError("spec_not_operands", path=place(exercise, field, "output"), name=field)
    results, names = exercise.results, [each.name for each in exercise.operands]
    if not 0 < len(results) <= MOST_RESULTS or (exercise.output and len(exercise.outputs) > 1):
        yield SpecError("spec_results", path=place(exercise, "outputs"), most=MOST_RESULTS)
    for each in exercise.operands:
        if each.dtype not in DTYPES:
            path = place(exercise, "inputs", "output", "outputs", text=each.dtype)
            yield SpecError("spec_bad_dtype", path=path, name=each.dtype, known=", ".join(DTYPES))
        if len(results) > 1 and names.count(each.name) > 1:
            yield SpecError("spec_taken", path=place(exercise, "outputs", text=each.name), name=each.name)
    for each in exercise.outputs:
        if each.in_place:
            yield SpecError("spec_in_place", path=place(exercise, "outputs", text=each.name), name=each.name)
    if len(results) > 1 and (timed := exercise.benchmark):
        for axis in filter(None, (*timed.independent, timed.coupled)):
            if not all(axis in each.axes for each in results):
                path = place(exercise, "independent", "coupled", text=axis)
                yield SpecError("spec_not_independent", path=path, name=axis)


def _in_cases(exercise: Exercise, cases: Sequence[Case]) -> Iterator[SpecError]:
    families = {**COMMON, **exercise.values}
    for case in cases:
        for axis in (axis for each in exercise.operands for axis in (*each.axes, *each.part)):
            if not axis.isdecimal() and axis.partition("/")[0] not in case.sizes:
                path = place(exercise, "inputs", "output", "outputs", text=axis)
                yield SpecError("spec_bad_axis", path=path, name=axis, case=label(case))
        if case.values not in families:
            path = place(exercise, "listed", text=case.values)
            yield SpecError("spec_bad_values", path=path, name=case.values, known=", ".join(families))
    for group in (*(case.group for case in cases), *exercise.budgets):
        if group not in exercise.groups:
            path = place(exercise, "listed", "budgets", text=group)
            yield SpecError("spec_bad_group", path=path, name=group, known=", ".join(exercise.groups))
    for group in sorted({*exercise.groups} - {case.group for case in cases}):
        yield SpecError("spec_empty_group", path=place(exercise, "groups", text=group), name=group)


def _in_reference(exercise: Exercise, case: Case) -> Iterator[SpecError]:
    right = Reference(exercise, input_values(exercise, case), scalar_values(case))
    for operand, values, allowed in zip(exercise.results, right.values, right.allowed, strict=True):
        wanted = shape_of(operand, case)
        pairs = zip(reversed(np.shape(allowed)), reversed(wanted), strict=False)
        spreads = np.ndim(allowed) <= len(wanted) and all(size in (1, whole) for size, whole in pairs)
        if values.shape != wanted or not spreads:
            field, given = ("reference", values) if values.shape != wanted else ("tolerance", allowed)
            about = {"name": operand.name, "shape": np.shape(given), "wanted": wanted, "case": label(case)}
            yield SpecError("spec_shape", path=place(exercise, field), field=field, **about)
    right.nearest(right.values)
