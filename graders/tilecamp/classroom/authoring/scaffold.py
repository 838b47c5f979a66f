"""The parts of a task's folder that follow from its exercises: graded cells, tests and benchmark scripts."""

from collections.abc import Sequence
from typing import Any

from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tilecamp.classroom.tasks import REFLECTION
from tilecamp.exercises.help import help_for, lesson_path
from tilecamp.exercises.spec import Exercise, TaskLog
from tilecamp.records.syllabus import REFLECTION_POINTS

TASK_CELLS = ("task", "imports", "question", REFLECTION, "hand_in", "ready")
"""Those that belong to a task, whatever its exercises are."""
LOADING = 'tilecamp.load_exercises(".")'
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}

MORE_CASES = (
    "`tilecamp check .` adds drawn ones, as the grader does.",
    "`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。",
)
PRIVATE_CASES = ("The grader has more.", "评分程序还有更多用例。")
TESTS = '''"""The listed cases of {id}. {more[0]}

{id} 的公开用例。{more[1]}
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

HOW_TO_WORK = """\
{en}Write your answers in the `.py` files beside this notebook, and save them before you run a cell: each \
check reads the files afresh. Without a GPU, everything here runs on a simulator, which checks results and \
counts memory traffic but gives no times.

{zh}答案写在本 notebook 旁边的 `.py` 文件里，保存之后再运行单元格：每次检查都会重新读取文件。\
没有 GPU 时，这里的一切都在模拟器上运行；模拟器会检查结果、统计访存量，但不测量耗时。"""

SKIM = (
    "You will meet a kernel language there that this task does not use: run its cells, but you need "
    "not learn it. ",
    "讲义里还有本任务用不到的内核语言，相关单元格运行一下即可，不必学会。",
)

OWN_STATEMENT = """## {id}

In [{file}]({file}), finish `{function}`. Its docstring says what it returns.

请在 [{file}]({file}) 中完成 `{function}`。它应当返回什么，见函数的文档字符串。"""

QUESTION = """\
Choose one of your kernels. What limits its speed, and which of your figures shows it? What went wrong on \
the way, and how did you find it? Answer in three to five sentences, in the cell below.

任选一个你写的内核：它的速度受什么限制？你的哪项数据能说明这一点？过程中出过什么错，你是怎样发现的？\
请在下面的单元格中用三到五句话作答。"""

GUIDE_OPENING = "What to look for: "
GUIDE = "Reasoning that fits the student's own kernel, and figures that support it."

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
        id=exercise.id,
        function=exercise.function,
        sizes="".join(rows),
        loading=call and f"\n{call}",
        more=PRIVATE_CASES if exercise.private else MORE_CASES,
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


def ungraded_cell(name: str, source: str, tags: Sequence[str] = ()) -> Any:
    """Beside any other tags, it has the one that keeps Validate from running it."""
    return new_code_cell(source, id=name, metadata={"tags": sorted({*tags, "skip-execution"})})


def how_to_work(lessons: Sequence[str], teach_more: bool) -> str:
    """The end of a notebook's opening. `teach_more` says that the lessons have a language that it lacks."""
    english = ", ".join(f"[lesson {each}](../{lesson_path(each, 'en')})" for each in lessons)
    chinese = "、".join(f"[第 {each} 课](../{lesson_path(each, 'zh')})" for each in lessons)
    en, zh = english and f"Read {english} first. ", chinese and f"请先学习{chinese}。"
    if teach_more:
        en, zh = en + SKIM[0], zh + SKIM[1]
    return HOW_TO_WORK.format(en=en, zh=zh)


def exercise_cells(exercise: Exercise, statement: str, more: Sequence[Any] = ()) -> list[Any]:
    """`more` are cells that come after the hints."""
    name = exercise.id
    cells = [
        new_markdown_cell(statement, id=f"{name}_task"),
        graded_cell(name, exercise.points, CHECK_CELL.format(id=name, file=exercise.file)),
    ]
    if help_for(exercise).hints:
        cells.append(ungraded_cell(f"{name}_hint", HINT_CELL.format(id=name)))
    cells += more
    if (benchmark := exercise.benchmark) and benchmark.log_points:
        logging = LOG_CELL.format(id=name, log=benchmark.log_name)
        cells.append(graded_cell(f"{name}_log", benchmark.log_points, logging))
    if benchmark and benchmark.speed_points:
        cells.append(graded_cell(f"{name}_speed", benchmark.speed_points, SPEED_CELL))
    return cells


def place_cells(notebook: Any, cells: Sequence[Any], before: Sequence[str] = ()) -> None:
    """Each cell replaces the one with its id, or else follows the cell that was placed last.

    If the first is new, it goes ahead of the cells named in `before`, and of the reflection.
    """
    at = None
    for cell in cells:
        ids = [each.get("id") for each in notebook.cells]
        if cell.id in ids:
            at = ids.index(cell.id)
            notebook.cells[at] = cell
        else:
            ahead = (ids.index(name) for name in (*before, "question") if name in ids)
            at = min(ahead, default=len(ids)) if at is None else at + 1
            notebook.cells.insert(at, cell)


def hand_in_cell(
    exercises: Sequence[Exercise], logs: Sequence[TaskLog] = (), reflection: float = 0, speed: bool = False
) -> Any:
    rows = [f"| `{log.id}` | | `{log.file}` ({log.points:g}) |" for log in logs]
    for each in exercises:
        timed = each.benchmark
        log = f"`{timed.log_name}` ({timed.log_points:g}) " if timed and timed.log_points else ""
        rows.append(f"| `{each.id}` | `{each.file}` ({each.points:g}) | {log}|")
        if speed and timed and timed.speed_points:
            rows.append(
                f"| `{each.id}_speed` | speed ({timed.speed_points:g}) · 速度（{timed.speed_points:g}） | |"
            )
    if reflection:
        rows.append(f"| `{REFLECTION}` | this notebook ({reflection:g}) · 本 notebook（{reflection:g}） | |")
    return new_markdown_cell("\n".join([HANDING_IN, *rows]), id="hand_in")


def reflection_cells(question: str, guide: str, points: float = REFLECTION_POINTS) -> list[Any]:
    """`guide` tells the marker what to look for, and is not released."""
    return [
        new_markdown_cell(f"## Reflection · 思考题\n\n{question}", id="question"),
        new_markdown_cell(
            GUIDE_OPENING + guide, id=REFLECTION, metadata=_role(REFLECTION, points, written=True)
        ),
    ]


def task_notebook(opening: str, body: Sequence[Any], question: str, guide: str, closing: Any) -> Any:
    cells = [
        new_markdown_cell(opening, id="task"),
        new_code_cell("import tilecamp", id="imports"),
        *body,
        *reflection_cells(question, guide),
        closing,
        ungraded_cell("ready", READY_CELL),
    ]
    return new_notebook(cells=cells, metadata=METADATA)
