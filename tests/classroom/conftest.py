import pytest

from classroom_support import make_course, right_answers
from support import edited

REFLECTION = "Memory is the limit.\n带宽是瓶颈。"


@pytest.fixture
def course(tmp_path):
    return make_course(tmp_path)


@pytest.fixture(scope="session")
def graded_class(tmp_path_factory):
    """Graded once, with a TA's mark and comment on top, and feedback."""
    course = make_course(tmp_path_factory.mktemp("graded"))
    answers = right_answers()
    course.hand_in("right", {**answers, "timestamp.txt": "2030-01-02 03:04:05 UTC"}, reflection=REFLECTION)
    short = edited(answers["solution.py"], "T.ceildiv(N, BLOCK_N)", "max(N // BLOCK_N, 1)")
    course.hand_in("short-grid", {"solution.py": short})
    course.nbgrader("autograde", "task2")
    course.mark_by_hand("right", "reflection", 2.5, comment="Say which figure shows it.")
    course.nbgrader("generate_feedback", "task2")
    return course


@pytest.fixture
def graded(graded_class, tmp_path):
    return graded_class.copy(tmp_path)
