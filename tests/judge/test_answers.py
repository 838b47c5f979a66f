"""Each reference passes, and its stub, a constant and each plausible mistake fail with a helpful finding."""

import pytest

from support import ROOT, SIMULATOR, explained
from tilecamp.classroom.mistakes import read_mistakes
from tilecamp.classroom.tasks import task_names
from tilecamp.classroom.verify import claims
from tilecamp.exercises import EXERCISES, of_task

CLAIMS = [claim for each in EXERCISES.values() for claim in claims(each, ROOT / "solutions" / each.task)]


def paced(claim):
    marks = () if claim.exercise.task == "task2" else pytest.mark.slow
    return pytest.param(claim, marks=marks, id=f"{claim.exercise.id} {claim.name}")


@pytest.mark.parametrize("claim", map(paced, CLAIMS))
def test_an_answer_gets_its_verdict(pool, claim):
    result = claim.judge(pool, SIMULATOR)
    assert claim.objection(result) == "", explained(result)
    assert (result.points == claim.exercise.points) == (claim.role == "reference")
    assert all(
        each.lesson and each.zh.lesson for each in result.findings if each.severity == "error" and each.line
    )


@pytest.mark.parametrize("task", task_names())
def test_each_exercise_has_a_constant_and_three_mistakes(task):
    mistakes = read_mistakes(ROOT / "solutions" / task)
    assert {each.exercise for each in mistakes} == {each.id for each in of_task(task)}
    for exercise in of_task(task):
        names = [each.name for each in mistakes if each.exercise == exercise.id]
        assert "constant" in names, exercise.id
        assert len(names) == len(set(names)) >= 4, exercise.id
    assert all(each.says for each in mistakes)


def test_the_course_has_thirty_exercises_and_ten_in_ninetoothed():
    assert len(EXERCISES) >= 30
    assert sum(each.language == "ninetoothed" for each in EXERCISES.values()) >= 10
    assert task_names() == [f"task{number}" for number in range(1, 12)]
