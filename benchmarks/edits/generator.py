"""Every one-line edit of the TileLang reference answers, in an order that a seed decides.

An edit's finding counts as placed if it is on an edited line, or on a statement of that kernel that uses what
the edited statement defines. An assignment defines its name, and a loop its counters, inside that loop.
T.Kernel defines the block's indices, so a finding at a T.gemm is a miss for an edit of the threads. A store
or a call defines the buffer that it writes, which for a macro is its first argument. A barrier defines every
shared buffer. A deleted statement leaves a `pass`, so that no line moves.
"""

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tilecamp.capture.hand_in import HandIn
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.spec import Exercise

SOLUTIONS = Path(__file__).parents[2] / "solutions"

LOOP = r"(?<=\bin T\.)"
REPLACEMENTS = (
    ("memory", r"alloc_shared", ("alloc_fragment", "alloc_local")),
    ("memory", r"alloc_fragment", ("alloc_shared", "alloc_local")),
    ("memory", r"alloc_local", ("alloc_shared", "alloc_fragment")),
    ("loop", LOOP + r"Parallel(?=\([^,]*$)", ("serial", "vectorized")),
    ("loop", LOOP + r"Parallel(?=\(.*,)", ("grid",)),
    ("loop", LOOP + r"(?:serial|Serial|unroll)(\(.*)\):", (r"Parallel\1):", r"Pipelined\1, num_stages=2):")),
    ("loop", LOOP + r"Pipelined(\(.*), num_stages=\w+\):", (r"serial\1):", r"Parallel\1):")),
    ("threads", r"(?<=threads=)[^,()]+(?=\) as )", ("32", "64", "96", "128", "256", "512", "1024")),
    ("stages", r"(?<=num_stages=)\w+(?=\):)", ("0", "1", "2", "3", "5")),
    ("dtype", r"T\.float32", ("T.float16", "T.bfloat16")),
    ("dtype", r"T\.float16", ("T.float32", "T.bfloat16")),
    ("dtype", r"T\.int32", ("T.int16", "T.float32")),
)
"""The kind of edit, a pattern for part of a line, and what may stand in its place."""
WRITTEN_ARGUMENT = {"copy": 1, "gemm": 2, "reduce": 1}
"""Which argument a tile operation writes, by the first word of its name. Any other writes its first."""

Macros = Mapping[str, ast.FunctionDef]


@dataclass(frozen=True)
class Edit:
    id: str
    """It depends on the text that is changed, and not on a line's number or on the seed."""
    exercise: Exercise
    kind: str
    line: int
    change: str
    source: str
    """The whole file. Every statement that is not edited keeps its line."""
    related: frozenset[int]
    """The edited lines, and those of the statements that use what they define."""

    @property
    def hand_in(self) -> HandIn:
        return HandIn({self.exercise.file: self.source})


class _Change(NamedTuple):
    kind: str
    statements: tuple[ast.stmt, ...]
    new: list[str]
    """The lines that replace those of the statements."""


def reference_text(exercise: Exercise) -> str:
    return (SOLUTIONS / exercise.task / exercise.file).read_text(encoding="utf-8")


def all_edits(seed: int = 0) -> list[Edit]:
    """Shuffled, so that the first few are a fair sample. A new edit leaves the others in their order."""
    exercises = [each for each in EXERCISES.values() if each.language == "tilelang"]
    edits = [edit for exercise in exercises for edit in edits_of(exercise, reference_text(exercise))]
    return sorted(edits, key=lambda edit: digest(f"{seed} {edit.id}"))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def edits_of(exercise: Exercise, source: str) -> Iterator[Edit]:
    lines, repeats, seen = source.split("\n"), Counter[str](), {source}
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    for function in functions.values():
        for kernel in filter(_is_kernel, ast.walk(function)):
            for kind, statements, new in _changes(kernel, lines):
                first, last = statements[0].lineno, _own_lines(statements[-1])[-1]
                edited = "\n".join([*lines[: first - 1], *new, *lines[last:]])
                if edited in seen:
                    continue
                seen.add(edited)
                change = f"{_code(lines[first - 1 : last])}  ->  {_code(new)}"
                repeats[change] += 1
                name = f"{exercise.id}-{kind}-{digest(f'{change} {repeats[change]}')}"
                related = frozenset({*range(first, last + 1), *_uses(statements, kernel, functions)})
                yield Edit(name, exercise, kind, first, change, edited, related)


def _code(lines: list[str]) -> str:
    return "; ".join(filter(None, (line.partition("#")[0].strip() for line in lines)))


def _is_kernel(node: ast.AST) -> bool:
    return isinstance(node, ast.With) and ast.unparse(node.items[0]).startswith("T.Kernel(")


def _statements(root: ast.AST) -> list[ast.stmt]:
    return sorted(
        (each for each in ast.walk(root) if isinstance(each, ast.stmt)), key=lambda each: each.lineno
    )


def _own_parts(statement: ast.stmt) -> list[ast.AST]:
    """Its expressions, without those of the statements inside it."""
    outer = (part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt))
    return [node for part in outer for node in ast.walk(part)]


def _own_lines(statement: ast.stmt) -> range:
    ends = [node.end_lineno or 0 for node in _own_parts(statement) if isinstance(node, ast.expr)]
    last = max(ends) if hasattr(statement, "body") else statement.end_lineno
    return range(statement.lineno, (last or statement.lineno) + 1)


def _does_work(statement: ast.stmt) -> bool:
    """A store or a call. To delete or move a definition would give only a NameError."""
    stores = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Subscript)
    return stores or isinstance(statement, ast.Expr | ast.AugAssign)


def _changes(kernel: ast.AST, lines: list[str]) -> Iterator[_Change]:
    def text(statement: ast.stmt) -> list[str]:
        return [lines[number - 1] for number in _own_lines(statement)]

    for statement in _statements(kernel):
        old = "\n".join(text(statement))
        for kind, pattern, choices in REPLACEMENTS:
            for found in re.finditer(pattern, old):
                for choice in choices:
                    new = old[: found.start()] + found.expand(choice) + old[found.end() :]
                    yield _Change(kind, (statement,), new.split("\n"))
        if _does_work(statement):
            blank = [""] * old.count("\n")
            yield _Change("delete", (statement,), [" " * statement.col_offset + "pass", *blank])
        for one, other in pairwise(getattr(statement, "body", ())):
            if _does_work(one) and _does_work(other):
                between = lines[one.end_lineno : other.lineno - 1]
                yield _Change("swap", (one, other), [*text(other), *between, *text(one)])


def _defined(statement: ast.stmt, kernel: ast.AST) -> set[str]:
    """The names that it binds, and the buffers that it writes. A barrier stands for every shared buffer."""
    parts = _own_parts(statement)
    targets = [part for part in parts if isinstance(getattr(part, "ctx", None), ast.Store)]
    if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        operation = ast.unparse(call.func).removeprefix("T.").partition("_")[0]
        if operation == "sync":
            shared = (each for each in _statements(kernel) if isinstance(each, ast.Assign))
            targets = [each.targets[0] for each in shared if "alloc_shared" in ast.unparse(each)]
        else:
            targets = list(call.args[WRITTEN_ARGUMENT.get(operation, 0) :][:1])
    bases = (ast.unparse(target).partition("[")[0] for target in targets)
    return set(filter(str.isidentifier, bases))


def _uses(edited: tuple[ast.stmt, ...], kernel: ast.AST, macros: Macros) -> Iterator[int]:
    for statement in edited:
        # Another loop may give its counter the same name.
        scope = statement if isinstance(statement, ast.For) else kernel
        yield from _lines_with(_defined(statement, kernel), scope, macros)


def _lines_with(names: set[str], scope: ast.AST, macros: Macros) -> Iterator[int]:
    """A name that is given to a macro is followed into it."""
    for user in _statements(scope):
        parts = _own_parts(user)
        if any(isinstance(part, ast.Name) and part.id in names for part in parts):
            yield from _own_lines(user)
        for call in (part for part in parts if isinstance(part, ast.Call)):
            if macro := macros.get(ast.unparse(call.func)):
                given = zip(macro.args.args, map(ast.unparse, call.args), strict=False)
                yield from _lines_with({each.arg for each, value in given if value in names}, macro, {})
