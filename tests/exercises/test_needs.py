"""An exercise about a feature of some GPUs costs no points in a course, or on a GPU, that lacks it."""

from dataclasses import replace

import pytest

from support import ROOT, explained, graded, hand_in, reference, spec
from tilecamp.classroom.tasks import parts_of
from tilecamp.exercises.cases import cases_for
from tilecamp.exercises.needs import is_met_somewhere, settings_for
from tilecamp.exercises.spec_files import SpecError
from tilecamp.exercises.syllabus import Syllabus
from tilecamp.exercises.taught import section_for
from tilecamp.exercises.validation import validate
from tilecamp.gpu.discovery import Card
from tilecamp.hardware.gpus import GPUS
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.grading import check_exercise, report_on
from tilecamp.records.settings import Settings

FP8, HOPPER = spec("tl_gemm_fp8"), spec("tl_gemm_hopper")


def card(arch):
    """No such GPU is here, so any use of it is a fault of ours."""
    return Card("A card", arch, "0", 1000, 1)


@pytest.mark.parametrize(
    ("exercise", "own"),
    [(FP8, {"sm_89", "sm_90", "sm_100", "sm_120"}), (HOPPER, {"sm_90"}), (spec("tl_gemm"), {*GPUS})],
)
def test_only_an_architecture_that_lacks_the_feature_gives_way(exercise, own):
    for arch in GPUS:
        conditions = Conditions(Settings(arch=arch, speed=True), card(arch))
        suited, told = conditions.suiting(exercise), [seen.key for seen in conditions.changes_for(exercise)]
        if arch in own:
            assert (suited.settings, suited.card, told) == (conditions.settings, conditions.card, [])
        else:
            assert (suited.settings, suited.card) == (Settings(arch="sm_90", speed=False), None)
            assert told == ["judged_for_other_arch", "gpu_lacks_feature"]


def test_a_gpu_that_has_the_feature_is_used_whatever_the_course_pins():
    assert Conditions(Settings(arch="sm_80"), card("sm_90")).suiting(HOPPER).card == card("sm_90")
    assert Conditions(card=card("sm_121")).suiting(FP8).card == card("sm_121")
    assert Conditions(card=card("sm_87")).suiting(FP8).card is None


def test_a_feature_that_hopper_lacks_takes_the_oldest_architecture_with_it():
    assert settings_for(replace(FP8, needs=("tcgen05",)), Settings()).arch == "sm_100"


@pytest.mark.parametrize("needs", ["fp8", ("fp9",), ("wgmma", "tcgen05"), ([],), None])
def test_a_spec_with_impossible_needs_is_refused(needs):
    assert not is_met_somewhere(needs)
    with pytest.raises(SpecError, match=r"spec.py:\d+: `needs`.*fp8, wgmma"):
        validate(replace(FP8, needs=needs))


@pytest.mark.parametrize(("arch", "points"), [("sm_80", [0, 0]), ("sm_89", [3, 0]), ("sm_90", [3, 3])])
def test_a_course_has_no_speed_points_that_its_gpus_cannot_earn(arch, points):
    parts = parts_of(Syllabus().plan("task14"), Settings(arch=arch, speed=True))
    assert [part.max_points for part in parts if part.kind == "speed"] == points


def test_a_race_cites_the_lesson_on_rings_only_where_there_is_one():
    assert section_for(HOPPER, ["ptx_read_before_wait", "race"]).heading.en == "Producers and consumers"
    assert section_for(FP8, ["ptx_read_before_wait", "race"]).heading.en == "Races and barriers"


@pytest.mark.slow
@pytest.mark.parametrize("exercise", [FP8, HOPPER], ids=lambda each: each.id)
def test_an_old_gpu_in_an_old_course_passes_the_reference_and_says_how(pool, exercise):
    conditions = Conditions(Settings(arch="sm_75"), card("sm_75"), compiled=False)

    def check(exercise, answer):
        return check_exercise(pool, exercise, answer, conditions, cases_for(exercise, 0)[:1])

    report = report_on(ROOT / "solutions" / exercise.task, [exercise], conditions, check, for_marks=False)
    assert report.exercises[0].verdict == "pass", explained(report.exercises[0])
    for_course, for_card = (each.message for each in report.findings)
    assert "judged for sm_90" in for_course
    assert "runs on the CPU" in for_card


@pytest.mark.slow
def test_a_grader_whose_gpu_lacks_it_gives_the_points_and_leaves_speed_open(pool):
    conditions = Conditions(Settings(speed=True), card("sm_80"))
    result = graded(pool, FP8, reference(FP8), conditions, cases_for(FP8, 0)[:1])
    assert (result.verdict, result.speed.verdict, result.speed.points) == ("pass", "not_graded", None)


@pytest.mark.slow
def test_the_log_from_such_a_gpu_is_the_simulators(pool):
    first = replace(FP8.benchmark, rows=FP8.listed[:1])
    log, findings = run_benchmark(
        pool, FP8, first, hand_in(FP8, reference(FP8)), Conditions(card=card("sm_86"))
    )
    assert (log.device.kind, log.rows[0].result) == ("cpu", "pass")
    assert [each.severity for each in findings] == ["warning"]
