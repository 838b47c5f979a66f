"""The lessons run without a GPU, hold the same code in both languages, and give no answer away."""

import os
import re

import nbclient
import nbformat
import pytest

from support import ROOT, TASKS, reference
from tilecamp.classroom.authoring.stubs import without_answers
from tilecamp.classroom.grading.syntax_runs import runs_of
from tilecamp.exercises import EXERCISES, of_task
from tilecamp.exercises.help import help_for
from tilecamp.exercises.needs import is_emulated

CHINESE = re.compile("[\u4e00-\u9fff]")


def lesson(task, language):
    return nbformat.read(ROOT / "course" / language / f"{task.replace('task', 'lesson')}.ipynb", as_version=4)


def sources(task, language, kind):
    return [cell.source for cell in lesson(task, language).cells if cell.cell_type == kind]


@pytest.mark.parametrize("task", TASKS)
def test_a_lesson_names_no_task_since_a_course_has_its_own(task):
    text = "\n".join(sources(task, "en", "markdown") + sources(task, "zh", "markdown"))
    assert not re.search(r"(?i)task ?\d|任务 ?\d", text)


@pytest.mark.parametrize("task", TASKS)
def test_the_two_languages_hold_the_same_code(task):
    english, chinese = lesson(task, "en").cells, lesson(task, "zh").cells
    assert [cell.cell_type for cell in english] == [cell.cell_type for cell in chinese]
    assert sources(task, "en", "code") == sources(task, "zh", "code")
    assert all(CHINESE.search(text) for text in sources(task, "zh", "markdown"))
    assert not any(cell.get("outputs") for cell in (*english, *chinese))


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("task", TASKS)
def test_each_exercise_has_three_hints_and_a_section_of_its_lesson(task, language):
    headings = re.findall(r"(?m)^#+ (.*)$", "\n".join(sources(task, language, "markdown")))
    for exercise in of_task(task):
        help = help_for(exercise)
        assert getattr(help.section, language) in headings, exercise.id
        assert len({getattr(each, language) for each in help.hints}) == 3, exercise.id


def test_no_cell_is_an_answer_under_other_names():
    cells = {task: [*map(runs_of, sources(task, "en", "code"))] for task in TASKS}
    for exercise in EXERCISES.values():
        answer = reference(exercise)
        written = runs_of(answer) - runs_of(without_answers(answer, exercise.file))
        if len(written) > 40:
            shares = {
                task: max(len(written & cell) for cell in runs) / len(written) for task, runs in cells.items()
            }
            assert max(shares.values()) < 0.8, (exercise.id, shares)


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_a_lesson_runs_from_top_to_bottom_and_draws(task, tmp_path):
    """The two languages have the same code, so the lessons take turns at them."""
    language = "zh" if TASKS.index(task) % 2 else "en"
    notebook = lesson(task, language)
    client = nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}})
    settings = {"TILECAMP_LANG": language, "CUDA_VISIBLE_DEVICES": ""}
    if any(map(is_emulated, of_task(task))):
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
