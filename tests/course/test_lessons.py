"""The lessons run without a GPU, hold the same code in both languages, and give no answer away."""

import ast
import os
import re
from types import SimpleNamespace

import nbclient
import nbformat
import pytest

from english import english_words
from support import ROOT, TASKS, reference
from tilecamp.classroom.authoring.stubs import without_answers
from tilecamp.classroom.grading.syntax_runs import runs_of
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.help import help_for, lesson_of, lesson_path, lessons_of
from tilecamp.exercises.needs import is_emulated
from tilecamp.exercises.syllabus import Syllabus

LESSONS = [number for task in TASKS for number in lessons_of(Syllabus().plan(task))]
CHINESE = re.compile("[\u4e00-\u9fff]")
SHOWING = {
    "print",
    "title",
    "suptitle",
    "set_title",
    "xlabel",
    "ylabel",
    "set_xlabel",
    "set_ylabel",
    "annotate",
}
STYLES = {f"{row} {column}" for row in ("upper", "center", "lower") for column in ("left", "center", "right")}


def lesson(number, language):
    return nbformat.read(ROOT / lesson_path(number, language), as_version=4)


def sources(number, language, kind):
    return [cell.source for cell in lesson(number, language).cells if cell.cell_type == kind]


def taught_in(number):
    return [each for each in EXERCISES.values() if lesson_of(each) == number]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_tasks_lead_to_every_lesson_and_each_has_its_number_in_its_title(language):
    files = {path.relative_to(ROOT).as_posix() for path in (ROOT / "course" / language).glob("*.ipynb")}
    assert files == {lesson_path(number, language) for number in LESSONS}
    for number in LESSONS:
        assert re.match(f"# (Lesson {number}:|第 {number} 课)", lesson(number, language).cells[0].source)


@pytest.mark.parametrize("task", TASKS)
def test_a_notebook_links_to_each_of_its_lessons(task):
    opening = nbformat.read(ROOT / "solutions" / task / f"{task}.ipynb", as_version=4).cells[0].source
    needed = lessons_of(Syllabus().plan(task))
    assert all(lesson_path(number, language) in opening for number in needed for language in ("en", "zh"))


@pytest.mark.parametrize(
    ("exercises", "expected"),
    [
        (["tl_row_sum"], ["3"]),
        (["tl_kl_backward_deterministic", "tl_gemm", "nt_gemm"], ["3", "3b", "4", "10", "10b"]),
    ],
)
def test_a_second_lesson_comes_after_its_first_and_only_when_needed(exercises, expected):
    assert lessons_of(SimpleNamespace(exercises=[EXERCISES[each] for each in exercises])) == expected


@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_names_no_task_since_a_course_has_its_own(number):
    text = "\n".join(sources(number, "en", "markdown") + sources(number, "zh", "markdown"))
    assert not re.search(r"(?i)task ?\d|任务 ?\d", text)


@pytest.mark.parametrize("number", LESSONS)
def test_the_two_languages_hold_the_same_code(number):
    english, chinese = lesson(number, "en").cells, lesson(number, "zh").cells
    assert [cell.cell_type for cell in english] == [cell.cell_type for cell in chinese]
    assert sources(number, "en", "code") == sources(number, "zh", "code")
    assert all(CHINESE.search(text) for text in sources(number, "zh", "markdown"))
    assert not any(cell.get("outputs") for cell in (*english, *chinese))


def texts_in(node, is_shown=False):
    """Each string that is not given to `words`, and whether it is written into a print or a chart."""
    called = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if called == "words" or is_docstring or isinstance(node, ast.Assert):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value, is_shown
    if isinstance(node, ast.keyword):
        is_shown = node.arg in ("label", "xlabel", "ylabel", "title")
    elif isinstance(node, ast.Call | ast.Subscript):
        is_shown = called in SHOWING
    for child in ast.iter_child_nodes(node):
        yield from texts_in(child, is_shown)


@pytest.mark.parametrize("number", LESSONS)
def test_charts_and_prints_have_no_english_of_their_own(number):
    code = ast.parse("\n".join(re.sub(r"(?m)^[%!].*", "", each) for each in sources(number, "zh", "code")))
    fields = ("id", "attr", "arg", "name")
    names = {getattr(node, field) for node in ast.walk(code) for field in fields if hasattr(node, field)}
    stray = [
        text
        for text, is_shown in texts_in(code)
        if (is_shown or ("\n" not in text and re.search("[a-z]{2} [a-z]{2}", text) and text not in STYLES))
        and set(english_words(text)) - names
    ]
    assert not stray, "give these to tilecamp.words"
    assert not re.search(r"print\([\w.\[\]]+\.(message|hint)\)", ast.unparse(code))


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("number", LESSONS)
def test_each_exercise_has_three_hints_and_a_section_of_its_lesson(number, language):
    headings = re.findall(r"(?m)^#+ (.*)$", "\n".join(sources(number, language, "markdown")))
    for exercise in taught_in(number):
        help = help_for(exercise)
        assert getattr(help.section, language) in headings, exercise.id
        assert len({getattr(each, language) for each in help.hints}) == 3, exercise.id


def test_no_cell_is_an_answer_under_other_names():
    cells = {number: [*map(runs_of, sources(number, "en", "code"))] for number in LESSONS}
    for exercise in EXERCISES.values():
        answer = reference(exercise)
        written = runs_of(answer) - runs_of(without_answers(answer, exercise.file))
        if len(written) > 40:
            shares = {
                number: max(len(written & cell) for cell in runs) / len(written)
                for number, runs in cells.items()
            }
            assert max(shares.values()) < 0.8, (exercise.id, shares)


@pytest.mark.slow
@pytest.mark.parametrize("number", LESSONS)
def test_a_lesson_runs_from_top_to_bottom_and_draws(number, tmp_path):
    """The two languages have the same code, so the lessons take turns at them."""
    language = "zh" if LESSONS.index(number) % 2 else "en"
    notebook = lesson(number, language)
    client = nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}})
    settings = {"TILECAMP_LANG": language, "CUDA_VISIBLE_DEVICES": ""}
    if any(map(is_emulated, taught_in(number))):
        settings["TILECAMP_COMPILED"] = "on"
    client.execute(env={**os.environ, **settings})
    shown = {
        kind
        for cell in notebook.cells
        for output in cell.get("outputs", ())
        for kind in output.get("data", ())
    }
    assert shown & {"image/png", "image/svg+xml"}
    assert not list(tmp_path.iterdir())
