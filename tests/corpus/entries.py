"""An entry of the corpus, and how entries are read from the files under `kernels/`.

Those files are never imported. Each labelled function is cut out, with the imports and helpers that it
uses, to make an answer file of its own, so that one kernel's mistake cannot reach another.
"""

import ast
import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tilecamp.exercises.cases import token
from tilecamp.exercises.spec import Exercise

FILE = "answer.py"
MARK = "  # fault"
UNDEFINED = {"race", "unwritten_read", "out_of_range", "barrier", "undefined_value"}
"""Kinds of finding after which the hardware promises no particular values."""


@dataclass(frozen=True)
class Entry:
    exercise: Exercise
    kind: str | None = None
    """The kind of finding that a wrong kernel must get; None for a right one."""
    luck: str = ""
    """Why a GPU may pass this kernel although it is wrong."""
    inexact: str = ""
    """Why the simulator's values need not be the GPU's."""
    may_fault: bool = False
    """Whether it needs a GPU worker of its own."""
    source: str = ""

    @property
    def name(self):
        return self.exercise.id

    @property
    def verdict(self):
        return "fail" if self.kind else "pass"

    @property
    def faulty_lines(self):
        """The finding must point at one of these, if there are any."""
        return [number for number, line in enumerate(self.source.split("\n"), 1) if line.endswith(MARK)]

    @property
    def values_are_defined(self):
        return not (self.kind in UNDEFINED or self.luck or self.inexact)

    @property
    def digest(self):
        """Changes with anything that could change what a GPU does."""
        exercise = self.exercise
        inputs = [(each.name, each.axes, each.dtype) for each in exercise.inputs]
        parts = (self.source.replace(MARK, ""), inputs, [token(case) for case in exercise.listed])
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def answered_by(self, function, source):
        language = "ninetoothed" if "import ninetoothed" in source else "tilelang"
        exercise = replace(self.exercise, id=function, function=function, file=FILE, language=language)
        return replace(self, exercise=exercise, source=source)


def right(problem, **remarks):
    return Entry(problem.exercise, **remarks)


def wrong(problem, kind, **remarks):
    return Entry(problem.exercise, kind, **remarks)


def read_entries(path: Path):
    text = path.read_text(encoding="utf-8")
    lines, statements, labels = text.split("\n"), [], {"np": np}
    for node in ast.parse(text).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("corpus"):
            exec(ast.unparse(node), labels)
        else:
            statements.append(node)
    for node in statements:
        if label := _label(node):
            source = "\n\n".join(_text(each, lines) for each in _needed(node, statements)) + "\n"
            yield eval(ast.unparse(label), labels).answered_by(node.name, source)


def _label(node):
    first = next(iter(getattr(node, "decorator_list", ())), None)
    return first if isinstance(first, ast.Call) and ast.unparse(first.func) in ("right", "wrong") else None


def _text(node, lines):
    decorators = getattr(node, "decorator_list", [])[1 if _label(node) else 0 :]
    return "\n".join(lines[(decorators or [node])[0].lineno - 1 : node.end_lineno])


def _defined(node):
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.Assign):
        return set().union(*map(_mentioned, node.targets))
    return {node.name} if isinstance(node, ast.FunctionDef) else set()


def _mentioned(node):
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _needed(function, statements):
    """The function and the top-level statements that it depends on, in the order of the file."""
    chosen = [function]
    for node in chosen:
        names = _mentioned(node)
        chosen += [each for each in statements if _defined(each) & names and each not in chosen]
    return sorted(chosen, key=lambda node: node.lineno)
