"""A benchmark's PyTorch peer as a script that stands alone, for a Python that has no tilecamp."""

import ast
import dis
import inspect
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from tilecamp.exercises.spec import Benchmark, Exercise
from tilecamp.records.clues import Stop, clue


def peer_source(exercise: Exercise, benchmark: Benchmark) -> str:
    """It defines `peer` and `saved`. Raises Stop if they need more than modules, values and functions."""
    lines = {"": "from __future__ import annotations"}

    def define(name: str, value: object) -> None:
        if name in lines:
            return
        if isinstance(value, ModuleType) and not value.__name__.startswith("tilecamp"):
            lines[name] = f"import {value.__name__} as {name}"
        elif isinstance(value, FunctionType) and (definition := _definition(exercise, value)):
            definition.name = name
            lines[name] = ""
            defaults = filter(None, [*definition.args.defaults, *definition.args.kw_defaults])
            used = {each.id for node in defaults for each in ast.walk(node) if isinstance(each, ast.Name)}
            for needed in sorted((used | _global_names(value.__code__)) & value.__globals__.keys()):
                define(needed, value.__globals__[needed])
            # It goes after what its defaults need.
            del lines[name]
            lines[name] = ast.unparse(definition)
        elif _is_plain(value):
            lines[name] = f"{name} = {value!r}"
        else:
            raise Stop(clue("native_peer", name=name))

    define("peer", benchmark.peer)
    define("saved", benchmark.saved)
    return "\n".join(lines.values())


def _definition(exercise: Exercise, function: FunctionType) -> ast.FunctionDef | None:
    """That of a top-level function with no decorator."""
    code = function.__code__
    is_in_spec = function.__module__ == "spec"
    text = exercise.text if is_in_spec else Path(inspect.getfile(code)).read_text(encoding="utf-8")
    functions = (each for each in ast.parse(text).body if isinstance(each, ast.FunctionDef))
    return next((each for each in functions if each.lineno == code.co_firstlineno), None)


def _global_names(code: CodeType) -> set[str]:
    own = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    return own.union(*(_global_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _is_plain(value: object) -> bool:
    try:
        return bool(ast.literal_eval(repr(value)) == value)
    except (ValueError, SyntaxError):
        return False
