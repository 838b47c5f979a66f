"""The parts of a task's folder that follow from its exercises: graded cells, tests and benchmark scripts."""

from collections.abc import Sequence
from typing import Any

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tilecamp.exercises.help import help_for
from tilecamp.exercises.spec import Exercise, TaskLog

REFLECTION = "reflection"
REFLECTION_POINTS = 3
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}

TESTS = '''"""The listed cases of {id}. `tilecamp check .` adds drawn ones, as the grader does.

{id} 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp
{loading}
SIZES = [
{sizes}]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_{function}(sizes):
    tilecamp.assert_passes("{id}", Path(__file__).parent, **sizes)
'''

BENCHMARK = '''"""Benchmark {file}, and save the log to hand in.

对 {file} 做基准测试，并保存需要提交的日志。
"""

import sys
from pathlib import Path

import tilecamp

if __name__ == "__main__":
{loading}    sys.exit(tilecamp.benchmark("{id}", Path(__file__).parent))
'''

CHECK_CELL = """# Save {file}, and then run this.  先保存 {file}，再运行。
tilecamp.check(".", ["{id}"])"""

HINT_CELL = """# Stuck? Remove the # below. Level 1 is a nudge and 3 is plain; hints cost no points.
# 卡住了？去掉下一行的 # 再运行。第 1 条点到为止，第 3 条最直白；看提示不扣分。
# tilecamp.hint("{id}", 1)"""

LOG_CELL = """# Run this benchmark after your last change, and hand in {log}.
# 基准测试。最后一次修改内核之后再运行，它会生成需要提交的 {log}。
tilecamp.make_log("{id}")"""

READY_CELL = """# Save this notebook, and then see what is still missing.  先保存本 notebook，再看看还缺什么。
tilecamp.ready()"""

SPEED_CELL = """\
# Nothing to run. If tilecamp.toml says `speed = true`, the grader times your kernel against PyTorch.
# 此处无需运行。如果 tilecamp.toml 中写着 `speed = true`，评分程序会测量你的内核相对 PyTorch 的速度。"""

HANDING_IN = """## Handing in · 提交

Hand in this whole folder, with this notebook saved. The grader reads your `.py` files, your logs and your \
reflection, and runs none of these cells. It draws its own sizes and values, and each group of cases earns \
its points when all of them pass. Your kernel must compute the result: PyTorch may not.

请保存本 notebook，然后提交整个文件夹。评分程序只读取你的 `.py` 文件、日志和思考题，\
不会运行这里的任何单元格。它会自行抽取尺寸和数值；每组用例全部通过，才能得到该组的分数。\
结果必须由你的内核算出，不能交给 PyTorch。

| exercise · 练习 | answer (points) · 答案（分值） | log (points) · 日志（分值） |
|---|---|---|"""


def companion_files(exercise: Exercise) -> dict[str, str]:
    """The exercise's pytest file and, if it has a benchmark, the script for that."""
    rows = dict.fromkeys(f"    {dict(case.sizes)},\n".replace("'", '"') for case in exercise.listed)
    call = "tilecamp.load_exercises(Path(__file__).parent)\n" if exercise.source else ""
    tests = TESTS.format(
        id=exercise.id, function=exercise.function, sizes="".join(rows), loading=call and f"\n{call}"
    )
    files = {f"test_{exercise.file}": tests}
    if exercise.benchmark:
        files[exercise.benchmark.script] = BENCHMARK.format(
            id=exercise.id, file=exercise.file, loading=call and f"    {call}"
        )
    return files


def _role(name: str, points: float, written: bool) -> dict[str, Any]:
    known = {"grade": True, "grade_id": name, "locked": not written, "solution": written, "task": False}
    return {"nbgrader": {**known, "points": points, "schema_version": 3}}


def graded_cell(name: str, points: float, source: str) -> Any:
    return new_code_cell(source, id=name, metadata=_role(name, points, written=False))


def ungraded_cell(name: str, source: str) -> Any:
    """The tag keeps Validate from running it."""
    return new_code_cell(source, id=name, metadata={"tags": ["skip-execution"]})


def exercise_cells(exercise: Exercise, statement: str) -> list[Any]:
    name = exercise.id
    cells = [
        new_markdown_cell(statement, id=f"{name}_task"),
        graded_cell(name, exercise.points, CHECK_CELL.format(id=name, file=exercise.file)),
    ]
    if help_for(exercise).hints:
        cells.append(ungraded_cell(f"{name}_hint", HINT_CELL.format(id=name)))
    if benchmark := exercise.benchmark:
        logging = LOG_CELL.format(id=name, log=benchmark.log_name)
        cells.append(graded_cell(f"{name}_log", benchmark.log_points, logging))
        cells.append(graded_cell(f"{name}_speed", benchmark.speed_points, SPEED_CELL))
    return cells


def hand_in_cell(exercises: Sequence[Exercise], logs: Sequence[TaskLog] = ()) -> Any:
    rows = [f"| `{log.id}` | | `{log.file}` ({log.points:g}) |" for log in logs]
    for each in exercises:
        log = f"`{each.benchmark.log_name}` ({each.benchmark.log_points:g}) " if each.benchmark else ""
        rows.append(f"| `{each.id}` | `{each.file}` ({each.points:g}) | {log}|")
    return new_markdown_cell("\n".join([HANDING_IN, *rows]), id="hand_in")


def task_notebook(opening: str, body: Sequence[Any], question: str, guide: str, closing: Any) -> Any:
    """`guide` tells the marker what to look for, and is not released."""
    cells = [
        new_markdown_cell(opening, id="task"),
        new_code_cell("import tilecamp", id="imports"),
        *body,
        new_markdown_cell(f"## Reflection · 思考题\n\n{question}", id="question"),
        new_markdown_cell(
            f"What to look for: {guide}",
            id=REFLECTION,
            metadata=_role(REFLECTION, REFLECTION_POINTS, written=True),
        ),
        closing,
        ungraded_cell("ready", READY_CELL),
    ]
    return new_notebook(cells=cells, metadata=METADATA)
