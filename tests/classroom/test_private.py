"""A private exercise: what is released, what students can do with it, and what marks rest on."""

import json
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import several_results
import tilecamp
from classroom_support import make_course
from own_course import own_course, rebuild
from support import edited, explained, kinds
from tilecamp.capture.hand_in import HandIn
from tilecamp.classroom.authoring.private import cases_file, with_private_withheld
from tilecamp.classroom.grading.sections import section
from tilecamp.classroom.tasks import Part
from tilecamp.cli import main
from tilecamp.exercises import BLOCKED, EXERCISES
from tilecamp.exercises.cases import cases_for, input_values, label, scalar_values
from tilecamp.exercises.local import load_exercises, load_masters
from tilecamp.exercises.results import Reference
from tilecamp.exercises.spec_files import SpecError
from tilecamp.exercises.syllabus import Syllabus, exercise_in
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.sharing import Grader
from tilecamp.records.errors import UserError
from tilecamp.records.report import ExerciseResult, Finding, Report, SpeedMark, Wording
from tilecamp.records.settings import Settings

TASK, NAME, DATA = "extra", "tl_own", "tl_own.cases.json"
DRAWN_SIZE = "7919"
SPEC = f'''"""SECRET_DOCSTRING"""

import numpy as np

from tilecamp.authoring import Benchmark, Budget, Case, Exercise, Operand, rounding

OPTIONS = {{"BLOCK_N": 1024}}


def secret_reference(values):
    return np.maximum(values, 0) ** 2


def secret_peer(values):
    return values.relu().square()


def secret_values(generator, shape, position):
    return generator.normal(0, 3, shape)


EXERCISE = Exercise(
    id="{NAME}",
    task="{TASK}",
    file="{NAME}.py",
    language="tilelang",
    private=True,
    inputs=(Operand("values", ("N",), "float32"),),
    output=Operand("output", ("N",), "float32"),
    reference=secret_reference,
    tolerance=lambda expected, values: rounding(expected, "float32"),
    values={{"wide": secret_values, "secret_family": secret_values}},
    listed=(
        Case({{"N": 4096}}, OPTIONS, group="whole_blocks"),
        Case({{"N": 2500}}, OPTIONS, "wide", group="last_block"),
    ),
    draw=lambda generator, full: [Case({{"N": {DRAWN_SIZE}}}, OPTIONS, "secret_family", group="drawn")],
    groups={{"whole_blocks": 3, "last_block": 3, "drawn": 4}},
    budgets={{"whole_blocks": lambda case: Budget(blocks=case.sizes["N"] // 2048)}},
    hints=("One output needs one input.",),
    benchmark=Benchmark(
        script="benchmark_{NAME}.py",
        rows=(Case({{"N": 2048}}, OPTIONS), Case({{"N": 8192}}, OPTIONS)),
        peer=secret_peer,
        independent=("N",),
        speed_case=Case({{"N": 1 << 20}}, OPTIONS),
        bands=((0.5, 1.0),),
    ),
)
'''


@contextmanager
def fresh_registry():
    exercises, blocked = dict(EXERCISES), dict(BLOCKED)
    try:
        yield
    finally:
        for registry, before in ((EXERCISES, exercises), (BLOCKED, blocked)):
            for name in registry.keys() - before.keys():
                del registry[name]


@pytest.fixture(autouse=True)
def _registry():
    with fresh_registry():
        yield


def master_of(folder, source=SPEC):
    (folder / TASK).mkdir(parents=True)
    (folder / TASK / f"{NAME}.spec.py").write_text(source)
    load_exercises(folder / TASK)
    return EXERCISES[NAME]


def students_copy(exercise, folder):
    """The folder, holding only the exercise's data, in a process that has not seen its spec."""
    folder.mkdir(exist_ok=True)
    (folder / f"{exercise.id}.cases.json").write_bytes(cases_file(exercise))
    del EXERCISES[exercise.id]
    return folder


@pytest.fixture
def folder(tmp_path):
    return students_copy(master_of(tmp_path / "solutions"), tmp_path / TASK)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    course = make_course(tmp_path_factory.mktemp("private"))
    with fresh_registry(), pytest.MonkeyPatch.context() as patch:
        patch.chdir(course.root)
        assert main(["new", NAME, "--task", TASK]) == 0
    master = course.root / "solutions" / TASK
    for name in (f"{NAME}.spec.py", "notes.txt"):
        (master / name).write_text(SPEC)
    course.nbgrader("generate_assignment", TASK, "--force")
    return course


def answer(course):
    return (course.root / "solutions" / TASK / f"{NAME}.py").read_text()


@pytest.mark.slow
def test_no_released_byte_holds_the_reference_or_a_drawn_case(released):
    files = {path.name: path.read_bytes() for path in (released.root / "assignments" / TASK).rglob("*.*")}
    assert DATA in files
    assert not [name for name in files if ".spec." in name]
    # Stored arrays are in base64, where any short word may occur by chance.
    files[DATA] = json.dumps(json.loads(files[DATA], object_hook=lambda each: {**each, "data": ""})).encode()
    for name, data in files.items():
        for secret in (
            "secret_",
            "SECRET_",
            "np.maximum",
            "relu",
            "lambda",
            "positive * positive",
            DRAWN_SIZE,
        ):
            assert secret.encode() not in data, (name, secret)


@pytest.mark.slow
def test_build_takes_back_the_spec_and_releases_data_with_the_syllabus_points(tmp_path):
    syllabus = '[[task]]\nname = "hw1"\nexercises = {{ tl_copy = 5{} }}'
    course = own_course(tmp_path, syllabus.format(""), language="en")
    master, folder = course.root / "solutions" / "hw1", course.root / "assignments" / "hw1"
    with fresh_registry():
        (master / f"{NAME}.py").write_text("### BEGIN SOLUTION\n### END SOLUTION\n")
        for private in ("private=False", "private=True"):
            spec = SPEC.replace(TASK, "hw1").replace("private=True", private)
            (master / f"{NAME}.spec.py").write_text(spec)
            rebuild(course, syllabus.format(f", {NAME} = 30"))
    assert not [path for path in folder.rglob("*.*") if b"secret_" in path.read_bytes()]
    assert "The grader has more." in (folder / f"test_{NAME}.py").read_text()
    assert exercise_in(folder, NAME).groups == {"whole_blocks": 9, "last_block": 9, "drawn": 12}


def test_a_private_spec_stays_behind_even_where_its_task_does_not_set_it(tmp_path):
    master_of(tmp_path)
    files = {f"{NAME}.spec.py": b"", f"old/{NAME}.spec.py.1": b"", "copy.txt": SPEC.encode(), "a.py": b""}
    assert list(with_private_withheld(files, Syllabus().plan("task2"))) == ["a.py"]


def test_what_an_exercise_needs_of_a_gpu_comes_with_the_data(tmp_path):
    master = replace(master_of(tmp_path / "solutions"), needs=("fp8",))
    assert exercise_in(students_copy(master, tmp_path / TASK), NAME).needs == ("fp8",)


@pytest.mark.parametrize("name", several_results.IDS)
def test_stored_results_are_the_references_own(tmp_path, name):
    load_exercises(several_results.FOLDER)
    master = EXERCISES[name]
    copy = exercise_in(students_copy(master, tmp_path), name)
    assert (copy.inputs, copy.outputs, copy.deterministic) == (
        master.inputs,
        master.outputs,
        master.deterministic,
    )
    listed = cases_for(master, 0)[: len(master.listed)]
    for ours, theirs in zip(listed, cases_for(copy, 5), strict=True):
        assert label(ours) == label(theirs)
        right = Reference(master, input_values(master, ours), scalar_values(ours))
        stored = Reference(copy, input_values(copy, theirs), scalar_values(theirs))
        np.testing.assert_equal((stored.values, stored.allowed), (right.values, right.allowed))


@pytest.mark.slow
@pytest.mark.parametrize(
    "mistake", ["one wrong output", "the rest of the cache changes", "one tied index thrice"]
)
def test_a_check_names_the_wrong_one_of_several_stored_results(tmp_path, mistake):
    load_exercises(several_results.FOLDER)
    mistake = several_results.MISTAKES[mistake]
    folder = students_copy(EXERCISES[mistake.exercise], tmp_path)
    (folder / f"{mistake.exercise}.py").write_text(mistake.source)
    (result,) = tilecamp.check(folder, mistake.exercise, device="cpu", show=False).exercises
    assert mistake.is_named_by([each for each in result.findings if each.severity == "error"]), explained(
        result
    )
    assert ("stored_one_of_ties" in kinds(result)) == (mistake.exercise == "tl_top_k")


def test_hints_and_budgets_come_with_the_data_and_other_cases_do_not(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert main(["hint", NAME]) == 0
    assert "One output needs one input." in capsys.readouterr().out
    copy = EXERCISES[NAME]
    assert [case.budget for case in cases_for(copy, 0)] == ["whole_blocks", ""]
    assert copy.budgets["whole_blocks"](cases_for(copy, 0)[0]).blocks == 2
    assert main(["check", "--exercise", NAME, "--case", "N=77"]) == 2
    assert "only its listed cases" in capsys.readouterr().err


DAMAGE = {
    "a later format": lambda file: file.update(format=2),
    "another id": lambda file: file.update(id="tl_add"),
    "a file outside the folder": lambda file: file["benchmark"].update(script="../x.py"),
    "a case without results": lambda file: file["results"].pop(),
    "too few bytes": lambda file: file["results"][0]["inputs"][0].update(data=""),
    "objects": lambda file: file["results"][0]["expected"][0].update(dtype="object"),
    "another shape": lambda file: file["results"][0]["expected"][0].update(shape=[64, 64]),
    "too large": lambda file: file.update(hints=[" " * (32 << 20)]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_data_is_named(folder, damage):
    file = json.loads((folder / DATA).read_bytes())
    DAMAGE[damage](file)
    (folder / DATA).write_text(json.dumps(file))
    with pytest.raises(UserError, match=rf"{DATA}.*Fetch this file"):
        exercise_in(folder, NAME)


def test_cases_too_large_to_release_are_refused_at_their_line(tmp_path):
    master = master_of(tmp_path, edited(SPEC, '"N": 2500', '"N": 1 << 23'))
    with pytest.raises(SpecError, match=r"spec\.py:\d+: .*32 MiB"):
        cases_file(master)


def test_data_never_stands_in_for_a_spec(folder, tmp_path):
    copy = exercise_in(folder, NAME)
    assert Grader(None, Conditions(Settings())).grade(copy, HandIn({})).verdict == "not_graded"
    load_masters(tmp_path / "nowhere")
    assert NAME not in EXERCISES
    load_masters(tmp_path / "solutions")
    assert exercise_in(folder, NAME).stored is None


@pytest.mark.slow
def test_a_student_gets_ready_and_the_grader_goes_by_the_spec(released, tmp_path, capsys):
    course = released.copy(tmp_path)
    folder = course.hand_in("ann", {f"{NAME}.py": answer(course)}, TASK, whole=True, reflection="Bandwidth.")
    assert main(["check", str(folder)]) == 0
    assert "The grader has more cases" in capsys.readouterr().out
    tilecamp.assert_passes(NAME, folder, N=2500)
    assert tilecamp.benchmark(NAME, folder, device="cuda") == 0
    assert main(["ready", str(folder)]) == 0
    assert "The grader has more cases" in capsys.readouterr().out

    # This answer is wrong for the drawn size alone, and prints what it learns. Its data claims all points.
    wrong = edited(answer(course), "positive * positive", f"positive * positive * (1 + (N == {DRAWN_SIZE}))")
    wrong = edited(wrong, "    with T.Kernel", "    print('size', N + 1)\n    with T.Kernel")
    forged = json.loads((folder / DATA).read_bytes()) | {"groups": {"whole_blocks": 10}}
    course.hand_in(
        "bo", {f"{NAME}.py": wrong.replace(DRAWN_SIZE, "7900 + 19"), DATA: json.dumps(forged)}, TASK
    )
    for command in ("autograde", "generate_feedback"):
        course.nbgrader(command, TASK)
    assert [course.marks("ann", TASK)[cell] for cell in (NAME, f"{NAME}_log")] == [10, 2]
    assert course.marks("bo", TASK)[NAME] == 6

    for_staff = course.result("bo", NAME, TASK)
    assert DRAWN_SIZE in for_staff.findings[0].case
    assert "size 7920" in for_staff.output
    page = course.feedback("bo", TASK)
    assert "A case that the course keeps private fails." in page
    for secret in (f"N={DRAWN_SIZE}", f"of {DRAWN_SIZE}", "size 7920", "secret_family", "should be"):
        assert secret not in page


@pytest.mark.parametrize("for_staff", [False, True])
def test_only_the_staff_read_the_values_of_a_timed_case_that_fails(tmp_path, for_staff):
    exercise = master_of(tmp_path)
    case = label(exercise.benchmark.speed_case)
    fault = Finding(kind="wrong_values", severity="error", message="6.25", zh=Wording(""), case=case, line=7)
    speed = SpeedMark(verdict="fail", points=0, max_points=3, findings=(fault,), case=case)
    result = ExerciseResult(
        id=NAME, task=TASK, file="", verdict="pass", points=10, max_points=10, speed=speed
    )
    report = Report(device=Conditions(Settings()).device, versions={}, exercises=(result,))
    mark = SimpleNamespace(report=report, same_log={}, like_published={})
    (shown,) = section(Part(exercise, "speed", 3), mark, for_staff).result.findings
    assert ("6.25" in shown.message, shown.line) == (for_staff, 7)
