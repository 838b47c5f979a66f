"""The peer of `class_speed.py`: a course in stock nbgrader, whose notebook cells run task2's listed cases.

With no GPU, TileLang compiles each case for its own `c` target, and NineToothed runs in Triton's interpreter.
TileLang's cache is on, the interpreter's overflow checks are off, and a cell stops at its first wrong case.
"""

from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from tilecamp.exercises import EXERCISES

TILELANG = """
import tilelang
import torch
from solution import tl_add_1d

for n, block in {cases}:
    lhs, rhs = torch.randn(2, n, dtype=torch.float16)
    kernel = tilelang.compile(tl_add_1d.get_tir(lhs, rhs, block).without_attr("tilelang_out_idx"), target="c")
    output = torch.full_like(lhs, float("nan"))
    kernel(lhs.clone(), rhs.clone(), output)
    torch.testing.assert_close(output, lhs + rhs)
"""

NINETOOTHED = """
import dataclasses
from types import SimpleNamespace

import torch
import triton
from triton._utils import type_canonicalisation_dict
from triton.runtime.interpreter import interpreter_builder as builder

limits = {{"max_shared_mem": 232448, "max_num_regs": 65536}}
utils = SimpleNamespace(get_device_properties=lambda device: limits)
triton.runtime.driver.set_active(SimpleNamespace(get_current_device=lambda: 0, utils=utils))
type_canonicalisation_dict["triton.language.constexpr"] = "constexpr"
builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
from ninetoothed_add import nt_add_1d

for n in {cases}:
    lhs, rhs = torch.randn(2, n, dtype=torch.float16)
    torch.testing.assert_close(nt_add_1d(lhs, rhs), lhs + rhs)
"""

CONFIG = """
c = get_config()
c.CourseDirectory.course_id = "tilecamp"
c.ExecutePreprocessor.timeout = 900
"""
ENVIRONMENT = {
    "TRITON_INTERPRET": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    # nbgrader gives no points to a cell that writes to standard error.
    "PYTHONWARNINGS": "ignore",
    "TILELANG_PRINT_ON_COMPILATION": "0",
}


def lay_out(root: Path) -> None:
    """Ready for `nbgrader generate_assignment task2`."""
    tl_cases = [(case.sizes["N"], case.options["BLOCK_N"]) for case in EXERCISES["tl_add"].listed]
    nt_cases = [case.sizes["N"] for case in EXERCISES["nt_add"].listed]
    sources = {"tl_add": TILELANG.format(cases=tl_cases), "nt_add": NINETOOTHED.format(cases=nt_cases)}
    notebook = new_notebook(
        metadata={"kernelspec": {"name": "python3", "display_name": "", "language": "python"}}
    )
    for name, source in sources.items():
        role = {"grade": True, "locked": True, "solution": False, "task": False, "schema_version": 3}
        graded = {**role, "grade_id": name, "points": EXERCISES[name].points}
        notebook.cells.append(new_code_cell(source.strip(), metadata={"nbgrader": graded}))
    (root / "source" / "task2").mkdir(parents=True)
    nbformat.write(notebook, root / "source" / "task2" / "task2.ipynb")
    (root / "nbgrader_config.py").write_text(CONFIG)
