"""From a Case to its tensors, its label and its token, and from a seed to a list of Cases."""

import contextlib
import hashlib
import math
from dataclasses import replace

import numpy as np

from tilecamp.dtypes import DTYPES, Array
from tilecamp.exercises.spec import Case, Exercise, Operand
from tilecamp.exercises.values import COMMON
from tilecamp.program import Input, View, contiguous_strides

DEFAULT_SEED = 0
CUSTOM = "custom"
LARGEST_CUSTOM_TENSOR = 1 << 28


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
            budget=case.group if case.group in exercise.budgets else "",
        )
        for number, case in enumerate([*exercise.listed, *drawn])
    ]


def shape_of(operand: Operand, case: Case) -> tuple[int, ...]:
    parts = (axis.partition("/") for axis in operand.axes)
    return tuple(case.sizes[name] // int(divisor or 1) for name, _, divisor in parts)


def volume(case: Case) -> int:
    """A measure of a case's size, to order cases by."""
    return math.prod(case.sizes.values())


def least_bytes(exercise: Exercise, case: Case) -> int:
    """The traffic of reading each input once and writing the output once."""
    tensors = [each for each in (*exercise.inputs, exercise.output) if not each.only_shape]
    return sum(math.prod(shape_of(each, case)) * DTYPES[each.dtype].itemsize for each in tensors)


def input_views(exercise: Exercise, case: Case) -> tuple[Input, ...]:
    views = []
    for number, operand in enumerate(exercise.inputs):
        shape = shape_of(operand, case)
        strides = contiguous_strides(shape)
        if operand.name in case.transposed:
            strides = (*strides[:-2], 1, shape[-2])
        views.append(Input(operand.name, View(number, operand.dtype, shape, strides)))
    return tuple(views)


def scalar_values(case: Case) -> tuple[float, ...]:
    return tuple(map(float, case.scalars.values()))


def input_values(exercise: Exercise, case: Case) -> list[Array]:
    """Each input in its own dtype and logical shape."""
    family = {**COMMON, **exercise.values}[case.values]
    generator = np.random.default_rng(case.seed)
    return [
        np.asarray(family(generator, shape_of(operand, case), position)).astype(DTYPES[operand.dtype])
        for position, operand in enumerate(exercise.inputs)
    ]


def input_bytes(exercise: Exercise, case: Case, values: list[Array]) -> list[bytes]:
    """The storage behind each of `input_views`."""
    return [
        (array.swapaxes(-1, -2) if operand.name in case.transposed else array).tobytes()
        for operand, array in zip(exercise.inputs, values, strict=True)
    ]


def _settings(case: Case) -> list[str]:
    parts = [f"{name}={value}" for name, value in {**case.sizes, **case.scalars, **case.options}.items()]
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


def _scalar(name: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise ValueError(f"{name} needs a number, such as 1e-5")


def parse_token(exercise: Exercise, text: str) -> Case:
    """The Case that `token` describes. Raises ValueError, saying what is wrong with it."""
    model = exercise.listed[0]
    fields = {name.strip(): value.strip() for name, _, value in (p.partition("=") for p in text.split(","))}
    example = f"a case of {exercise.id} looks like {token(model)}"
    timed = (*exercise.benchmark.rows, exercise.benchmark.speed_case) if exercise.benchmark else ()
    known = {*model.sizes, *(name for case in (*exercise.listed, *timed) for name in case.options)}
    unknown = fields.keys() - known - {"values", "transposed", "budget", "data", *model.scalars}
    if unknown:
        raise ValueError(f"unknown part {min(unknown)!r}; {example}")
    numbers = {name: fields[name] for name in fields if name in known or name == "data"}
    for name in (*model.sizes, *numbers):
        if not numbers.get(name, "").isdecimal() or (name != "data" and not 0 < int(numbers[name]) < 2**31):
            raise ValueError(f"{name} needs a positive whole number; {example}")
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
        raise ValueError(f"{exercise.id} has no budget named {case.budget!r}")
    for axis in (axis for each in (*exercise.inputs, exercise.output) for axis in each.axes):
        name, _, divisor = axis.partition("/")
        if case.sizes[name] % int(divisor or 1):
            raise ValueError(f"{name} must be a multiple of {divisor}")
    families = {**COMMON, **exercise.values}
    if case.values not in families:
        raise ValueError(f"values must be one of {', '.join(families)}")
    if not set(case.transposed) <= {each.name for each in exercise.inputs if len(each.axes) > 1}:
        raise ValueError("transposed must name inputs that have at least two axes")
    if any(
        math.prod(shape_of(each, case)) > LARGEST_CUSTOM_TENSOR
        for each in (*exercise.inputs, exercise.output)
    ):
        raise ValueError(f"a tensor may hold at most {LARGEST_CUSTOM_TENSOR} elements")
    return case
