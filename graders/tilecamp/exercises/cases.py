"""From a Case to its tensors, its label and its token, and from a seed to a list of Cases."""

import contextlib
import hashlib
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tilecamp.exercises.integers import integers, limits_of
from tilecamp.exercises.results import Reference, for_reference
from tilecamp.exercises.spec import Budget, Case, Exercise, Operand
from tilecamp.exercises.values import COMMON
from tilecamp.messages import preferred_language, say
from tilecamp.records.dtypes import DTYPES, Array, is_float
from tilecamp.records.errors import UsageError, UserError
from tilecamp.records.program import Input, View, contiguous_strides

DEFAULT_SEED = 0
CUSTOM = "custom"
LARGEST_CUSTOM_TENSOR = 1 << 28
INTEGER_BITS = (64, 48, 32, 24, 16, 12, 8, 6, 4)
"""The widths that integer inputs are tried at, until each result fits in its dtype."""


def derive(seed: int, *purpose: object) -> int:
    """A 64-bit seed for one purpose, from which `seed` cannot be worked out."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:8])


def cases_for(exercise: Exercise, seed: int, full: bool = False) -> list[Case]:
    """The listed cases and then the drawn ones. All take their values from the seed."""
    drawn = exercise.draw(np.random.default_rng(derive(seed, exercise.id, "shapes")), full)
    return [
        replace(
            case,
            seed=derive(seed, exercise.id, "values", number) % 10**9,
            budget=case.group if budget_of(exercise, replace(case, budget=case.group)) else "",
        )
        for number, case in enumerate([*exercise.listed, *drawn])
    ]


def budget_of(exercise: Exercise, case: Case) -> Budget | None:
    budget = exercise.budgets.get(case.budget)
    return budget(case) if callable(budget) else budget


def shape_of(operand: Operand, case: Case) -> tuple[int, ...]:
    parts = (axis.partition("/") for axis in operand.axes)
    return tuple(
        (int(name) if name.isdecimal() else case.sizes[name]) // int(divisor or 1)
        for name, _, divisor in parts
    )


def volume(case: Case) -> int:
    """A measure of a case's size, to order cases by."""
    return math.prod(case.sizes.values())


def moved_once(operand: Operand, case: Case) -> int:
    """The elements in one pass over as much of a tensor as an answer needs."""
    return math.prod(shape_of(replace(operand, axes=operand.part or operand.axes), case))


def _least_moved(exercise: Exercise, case: Case) -> Iterator[tuple[Operand, int]]:
    """Each tensor, with the elements that an answer must read or write."""
    for each in exercise.operands:
        if not each.only_shape:
            yield each, moved_once(each, case) * (2 if each.in_place and not each.part else 1)


def least_bytes(exercise: Exercise, case: Case) -> int:
    """The traffic of reading each input once and writing each result once."""
    return sum(count * DTYPES[each.dtype].itemsize for each, count in _least_moved(exercise, case))


def least_elements(exercise: Exercise, case: Case) -> int:
    """The elements that `least_bytes` counts."""
    return sum(count for _, count in _least_moved(exercise, case))


def tensor_bytes(exercise: Exercise, case: Case) -> int:
    """The size of the tensors whose values a call needs or makes, which says how costly a check is."""
    tensors = [each for each in exercise.operands if not each.only_shape]
    return sum(math.prod(shape_of(each, case)) * DTYPES[each.dtype].itemsize for each in tensors)


def input_views(exercise: Exercise, case: Case) -> tuple[Input, ...]:
    views = []
    for number, operand in enumerate(exercise.inputs):
        shape = shape_of(operand, case)
        strides = contiguous_strides(shape)
        if operand.name in case.transposed:
            strides = (*strides[:-2], 1, shape[-2])
        views.append(Input(operand.name, View(number, operand.dtype, shape, strides), operand.in_place))
    return tuple(views)


def scalar_values(case: Case) -> tuple[float, ...]:
    return tuple(map(float, case.scalars.values()))


def input_values(exercise: Exercise, case: Case) -> list[Array]:
    """Each input in its own dtype and logical shape."""
    if exercise.stored:
        return list(exercise.stored.of(case).inputs)
    if case.values not in exercise.values and not all(is_float(each.dtype) for each in exercise.inputs):
        for bits in INTEGER_BITS:
            values = _drawn_values(exercise, case, bits)
            # A reference may refuse wide values, as when it uses them as indices or counts.
            with contextlib.suppress(IndexError, ValueError, OverflowError, MemoryError):
                if Reference(exercise, values, scalar_values(case)).fits():
                    return values
    return _drawn_values(exercise, case)


def _drawn_values(exercise: Exercise, case: Case, bits: int | None = None) -> list[Array]:
    """With `bits`, integers span that width, and indices their axis. Without, the family makes them too."""
    family = {**COMMON, **exercise.values}[case.values]
    generator = np.random.default_rng(case.seed)
    inputs = []
    for position, operand in enumerate(exercise.inputs):
        shape = shape_of(operand, case)
        if bits is None or is_float(operand.dtype):
            values = family(generator, shape, position)
            if operand.as_shares:
                values = np.rint(values * (case.sizes[operand.indexes] - 1))
        elif operand.indexes:
            values = integers(case.values, generator, shape, 0, case.sizes[operand.indexes] - 1)
        else:
            values = integers(case.values, generator, shape, *limits_of(operand.dtype, bits))
        inputs.append(np.asarray(values).astype(DTYPES[operand.dtype]))
    if exercise.saved:
        saved = exercise.saved(*for_reference(exercise, inputs), *scalar_values(case))
        for position, values in enumerate(saved, -len(saved)):
            inputs[position] = np.asarray(values).astype(inputs[position].dtype)
    return inputs


def input_bytes(exercise: Exercise, case: Case, values: list[Array]) -> list[bytes]:
    """The storage behind each of `input_views`."""
    return [
        (array.swapaxes(-1, -2) if operand.name in case.transposed else array).tobytes()
        for operand, array in zip(exercise.inputs, values, strict=True)
    ]


def _settings(case: Case) -> list[str]:
    # A size that no input has, such as a top-k's, may be a scalar too. It stays a whole number.
    scalars = {name: value for name, value in case.scalars.items() if name not in case.sizes}
    parts = [f"{name}={value}" for name, value in {**case.sizes, **scalars, **case.options}.items()]
    if case.values != "normal":
        parts.append(f"values={case.values}")
    if case.transposed:
        parts.append(f"transposed={'+'.join(case.transposed)}")
    return parts


def label(case: Case) -> str:
    return "  ".join(_settings(case))


def token(case: Case) -> str:
    budget = [f"budget={case.budget}"] if case.budget else []
    return ",".join([*_settings(case), *budget, f"data={case.seed}"])


def at_most(name: str, most: str, holds: bool) -> str:
    """For a spec's `case_problem`: what to say, in the user's language, unless this bound `holds`."""
    return "" if holds else say("typed_at_most", preferred_language(), name=name, most=most)


def _scalar(name: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise UsageError("typed_not_a_number", name=name)


def parse_token(exercise: Exercise, text: str) -> Case:
    """The Case that `token` describes. Raises UserError, saying what is wrong with it."""
    model = exercise.listed[0]
    fields = {name.strip(): value.strip() for name, _, value in (p.partition("=") for p in text.split(","))}
    example = {"id": exercise.id, "example": token(model)}
    timed = (*exercise.benchmark.rows, exercise.benchmark.speed_case) if exercise.benchmark else ()
    known = {*model.sizes, *(name for case in (*exercise.listed, *timed) for name in case.options)}
    unknown = fields.keys() - known - {"values", "transposed", "budget", "data", *model.scalars}
    if unknown:
        raise UsageError("typed_unknown_part", name=repr(min(unknown)), **example)
    numbers = {name: fields[name] for name in fields if name in known or name == "data"}
    for name in (*model.sizes, *numbers):
        if not numbers.get(name, "").isdecimal() or (name != "data" and not 0 < int(numbers[name]) < 2**31):
            raise UsageError("typed_not_whole", name=name, **example)
    case = Case(
        sizes={name: int(numbers[name]) for name in model.sizes},
        options={
            **model.options,
            **{name: int(numbers[name]) for name in numbers if name in known - {*model.sizes}},
        },
        values=fields.get("values", "normal"),
        transposed=tuple(filter(None, fields.get("transposed", "").split("+"))),
        seed=int(numbers.get("data", 0)),
        group=CUSTOM,
        scalars={name: _scalar(name, fields.get(name, str(value))) for name, value in model.scalars.items()},
        budget=fields.get("budget", ""),
    )
    if case.budget and case.budget not in exercise.budgets:
        raise UsageError("typed_unknown_budget", id=exercise.id, name=repr(case.budget))
    for axis in (axis for each in exercise.operands for axis in each.axes):
        name, _, divisor = axis.partition("/")
        if divisor and case.sizes[name] % int(divisor):
            raise UsageError("typed_not_a_multiple", name=name, divisor=divisor)
    if problem := exercise.case_problem(case):
        raise UserError(problem)
    families = {**COMMON, **exercise.values}
    if case.values not in families:
        raise UsageError("typed_unknown_values", families=", ".join(families))
    if not set(case.transposed) <= {each.name for each in exercise.inputs if len(each.axes) > 1}:
        raise UsageError("typed_bad_transposed")
    if any(math.prod(shape_of(each, case)) > LARGEST_CUSTOM_TENSOR for each in exercise.operands):
        raise UsageError("typed_too_large", limit=LARGEST_CUSTOM_TENSOR)
    if exercise.stored:
        exercise.stored.of(case)
    return case
