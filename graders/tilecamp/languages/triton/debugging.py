"""A Triton kernel for debugging: fully synchronised, and with the lines that NVIDIA's tools name."""

import ast
import re

from msgspec.structs import replace

from tilecamp.languages.interface import language_of
from tilecamp.languages.triton import backend, compiler, guard
from tilecamp.languages.triton.readable import readable
from tilecamp.records.clues import Site
from tilecamp.records.program import TritonKernel

MEMORY_OPERATION = re.compile(r"load|store|atomic_\w+")
BARRIER = b"; triton.language.debug_barrier()"
SYNCHRONISED_OPTIONS = {"num_stages": 1}

build_with_lines = backend.build


def name_of(kernel: TritonKernel) -> str:
    return kernel.name


def generated(kernel: TritonKernel, arch: str) -> dict[str, str]:
    return {".triton.py": kernel.source}


def translation(kernel: TritonKernel, arch: str, tidy: bool) -> str:
    return readable(kernel) if tidy and language_of(kernel).arranges else kernel.source


def first_block(kernel: TritonKernel) -> TritonKernel:
    """Its grid is the launch's."""
    return kernel


def synchronised(kernel: TritonKernel) -> tuple[TritonKernel, bool]:
    """One stage in every loop, and a barrier after every access. Each line keeps its number.

    All the threads of a Triton block take the same branches, so a barrier is safe anywhere.
    """
    guard.check(kernel)
    edits = []
    for node in ast.walk(ast.parse(kernel.source)):
        if isinstance(node, ast.keyword) and node.arg == "num_stages" and node.lineno == node.end_lineno:
            edits.append((node.lineno, node.value.col_offset, node.value.end_col_offset, b"1"))
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr) and _accesses(node):
            edits.append((node.end_lineno or 0, node.end_col_offset or 0, node.end_col_offset, BARRIER))
    rows = kernel.source.encode().split(b"\n")
    for line, start, end, text in sorted(edits, reverse=True):
        rows[line - 1] = rows[line - 1][:start] + text + rows[line - 1][end:]
    return replace(kernel, source=b"\n".join(rows).decode()), True


def _accesses(statement: ast.stmt) -> bool:
    names = (node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute))
    return any(map(MEMORY_OPERATION.fullmatch, names))


def lines(kernel: TritonKernel) -> dict[str, Site]:
    """The student's line for each `file:line` of the compiled kernel."""
    files = compiler.student_lines(guard.check(kernel))
    return {f"{path}:{line}": site for path, sites in files.items() for line, site in sites.items()}
