"""An instructor's own exercises, each defined by an ID.spec.py in its task's folder.

A spec is Python and runs unconfined. So it is loaded only from a course's masters, or from a folder that
the user names for that purpose, and never because it lies in a folder that is being checked.
"""

import importlib.util
import os
import re
import traceback
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tilecamp.dtypes import DTYPES
from tilecamp.exercises import EXERCISES, LOGS
from tilecamp.exercises.cases import cases_for, input_values, scalar_values, shape_of
from tilecamp.exercises.spec import Exercise
from tilecamp.messages import preferred_language, say

SUFFIX = ".spec.py"
NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
NOTEBOOK_CELLS = re.compile(r"task|imports|question|reflection|hand_in|about|.*_(task|hint|log|speed)")


class SpecError(ValueError):
    def __init__(self, key: str, /, **values: object) -> None:
        super().__init__(say(key, preferred_language(), **values))


def register(source: str, name: str) -> Exercise:
    """Add the exercise that this text defines, in place of an earlier version of it. Raises SpecError."""
    if known := next((each for each in EXERCISES.values() if source and each.source == source), None):
        return known
    try:
        names: dict[str, Any] = {"__name__": "spec"}
        exec(compile(source, name, "exec"), names)
        exercise = names.get("EXERCISE")
        problem = (
            next(_problems(exercise), None) if isinstance(exercise, Exercise) else ("spec_no_exercise", "")
        )
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == name
        ]
        place = f"{name}:{lines[-1]}" if lines else name
        raise SpecError("spec_raises", path=place, reason=f"{type(error).__name__}: {error}") from None
    if problem or not isinstance(exercise, Exercise):
        key, detail = problem or ("spec_no_exercise", "")
        raise SpecError(key, path=name, name=detail)
    EXERCISES[exercise.id] = replace(exercise, source=source)
    return EXERCISES[exercise.id]


def usable_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and not NOTEBOOK_CELLS.fullmatch(name)


def _problems(exercise: Exercise) -> Iterator[tuple[str, object]]:
    if not usable_name(exercise.id) or not NAME.fullmatch(exercise.task):
        yield "spec_bad_name", f"{exercise.id}, {exercise.task}"
    if exercise.id in LOGS or (exercise.id in EXERCISES and not EXERCISES[exercise.id].source):
        yield "spec_taken", exercise.id
    for operand in (*exercise.inputs, exercise.output):
        if operand.dtype not in DTYPES:
            yield "spec_bad_dtype", operand.dtype
    cases = cases_for(exercise, 0)
    if strays := ({case.group for case in cases} ^ {*exercise.groups}) | (
        {*exercise.budgets} - {*exercise.groups}
    ):
        yield "spec_groups", ", ".join(sorted(strays))
    if not exercise.listed:
        yield "spec_groups", "listed"
    first = cases[0]
    inputs = [
        each.astype(float) if each.dtype.kind not in "iub" else each for each in input_values(exercise, first)
    ]
    if (shape := exercise.reference(*inputs, *scalar_values(first)).shape) != shape_of(
        exercise.output, first
    ):
        yield "spec_shape", shape


def load_exercises(folder: str | os.PathLike[str] = ".") -> list[str]:
    """Run the spec files in a task's folder, which you must trust, and return their exercises' ids."""
    if not Path(folder).is_dir():
        raise SpecError("not_a_folder", folder=folder)
    ids = []
    for path in sorted(Path(folder).glob(f"[!.]*{SUFFIX}")):
        try:
            source = importlib.util.decode_source(path.read_bytes())
        except (SyntaxError, UnicodeDecodeError):
            raise SpecError("spec_not_utf8", path=path) from None
        exercise = register(source, str(path))
        if path.name != exercise.id + SUFFIX:
            raise SpecError("spec_misnamed", path=path, name=exercise.id + SUFFIX)
        ids.append(exercise.id)
    return ids


def load_masters(masters: Path) -> None:
    """Load the specs of every task in a course's folder of masters."""
    for folder in sorted({path.parent for path in masters.glob(f"[!.]*/*{SUFFIX}")}):
        for name in load_exercises(folder):
            if EXERCISES[name].task != folder.name:
                raise SpecError("spec_misplaced", path=folder / f"{name}{SUFFIX}", name=EXERCISES[name].task)
