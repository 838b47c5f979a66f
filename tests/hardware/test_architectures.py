"""Every reference compiles to machine code for every architecture, and no case fails it for its size."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import get_args

import pytest

from support import explained, hand_in, judge, reference
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import cases_for
from tilecamp.gpu.client import Cuda
from tilecamp.gpu.discovery import Card
from tilecamp.hardware.features import lacked_by
from tilecamp.hardware.gpus import GPUS, compiler_arch
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.judge.conditions import Conditions
from tilecamp.judge.examiner import Examiner
from tilecamp.judge.room import room_for, tolerated
from tilecamp.records.clues import clue
from tilecamp.records.settings import Arch, Settings

SAME_SOURCE = {"sm_86": "sm_80", "sm_89": "sm_80"}
"""TileLang writes the same CUDA for these, unless a kernel uses 8-bit floats. Their limits differ."""
SMALL = ("sm_75", "sm_86", "sm_89", "sm_120")
SPEED_CASE_TOO_LARGE = {
    **dict.fromkeys(("tl_gemm", "tl_gemm_epilogue", "nt_attention"), SMALL[:1]),
    **dict.fromkeys(("tl_flash_attention", "tl_causal_attention", "tl_attention_backward"), SMALL),
}
"""As docs/systems.md states."""
GROUPS = [("sm_75",), ("sm_80", "sm_86", "sm_89"), ("sm_90",), ("sm_100",), ("sm_120",)]
IN_CI = [("sm_75",), ("sm_86",), ("sm_120",)]


def test_each_architecture_of_the_settings_has_a_record():
    assert tuple(GPUS) == get_args(Arch) == sum(GROUPS, ())


def test_the_suffix_is_tilelangs():
    from tilelang.contrib.nvcc import get_target_arch

    for major, minor in [*(gpu.capability for gpu in GPUS.values()), (8, 7), (10, 3), (12, 1)]:
        assert compiler_arch(f"sm_{major}{minor}") == f"sm_{get_target_arch((major, minor))}"


def programs(pool, exercise, cases, arch):
    conditions = Conditions(Settings(arch=arch))
    with Examiner(pool, exercise, hand_in(exercise, reference(exercise)), conditions) as examiner:
        return [trial.program for trial in examiner.capture(cases)]


def timed_cases(exercise):
    return exercise.benchmark.rows if exercise.benchmark else []


def typical_case(exercise):
    """Large tiles on round sizes, which are the quickest to compile."""
    if exercise.benchmark:
        return exercise.benchmark.speed_case
    return max(exercise.listed, key=lambda case: sum(size % 64 == 0 for size in case.sizes.values()))


@cache
def typical_program(pool, exercise, arch):
    return programs(pool, exercise, [typical_case(exercise)], arch)[0]


def excused(exercise, arch, timed, refusal):
    return tolerated(refusal, arch, room_for(exercise, timed)).key == "tiles_exceed_arch"


class Inspection:
    """Runs the inspector's checks in this process, and keeps the CUDA source that TileLang writes for them.

    For NineToothed those checks already run all of Triton's compiler, and the assembler.
    """

    def __init__(self, monkeypatch):
        from tilecamp.languages.tilelang import ir, lowering, refusals

        self.sources = defaultdict(dict)
        """For each architecture and source, the exercises that have it."""
        lowered = {}

        def lower(kernel, arch):
            function, configs = ir.load(kernel, for_compiler=True), kernel.pass_configs
            like = arch if "float8" in kernel.ir else SAME_SOURCE.get(arch, arch)
            key = ir.tvm.ir.structural_hash(function), like
            if key not in lowered:
                lowered[key] = lowering.lower(function, configs, key[1])
            self.sources[arch].setdefault(str(lowered[key].kernel_source), []).append(self._name)
            return lowered[key]

        monkeypatch.setattr(refusals, "lowered", lower)

    def refusals(self, name, program, arch):
        from tilecamp.languages.inspection import refusals

        self._name = name
        return refusals(program, arch)

    def compile_errors(self, arch, folder):
        """Reading the headers takes most of the time, so all kernels are compiled as one file."""
        from tilecamp.languages import nvrtc
        from tilecamp.languages.tilelang import compiling

        text = "".join(
            f'\n#line 1 "{names[0]}"\n' + re.sub(r"\b\w+_kernel\w*", rf"\g<0>_{number}", source)
            for number, (source, names) in enumerate(self.sources[arch].items())
        )
        (folder / f"{arch}.cu").write_text(text)
        try:
            compiling.device_code("", text, arch, ())
        except nvrtc.CudaRefusal as refusal:
            return str(refusal)
        return ""


@pytest.mark.slow
@pytest.mark.parametrize(
    "archs",
    [
        *IN_CI,
        *(pytest.param(each, marks=pytest.mark.thorough) for each in GROUPS if each not in IN_CI),
    ],
    ids="-".join,
)
def test_every_reference_compiles(pool, monkeypatch, tmp_path, archs):
    """For sm_90, tests/course/test_answers.py compiles every reference too, and runs it."""
    inspection = Inspection(monkeypatch)
    for exercise in EXERCISES.values():
        for arch in (each for each in archs if not lacked_by(each, exercise.needs)):
            asks_for_the_gpu = "torch.cuda" in reference(exercise)
            program = typical_program(pool, exercise, arch if asks_for_the_gpu else "sm_90")
            found = inspection.refusals(exercise.id, program, arch)
            expected = [True] if arch in SPEED_CASE_TOO_LARGE.get(exercise.id, ()) else []
            assert [excused(exercise, arch, True, seen) for seen in found] == expected, (exercise.id, found)
    for arch in archs:
        in_tilelang = {
            each.id
            for each in EXERCISES.values()
            if each.language == "tilelang" and not lacked_by(arch, each.needs)
        }
        assert set().union(*inspection.sources[arch].values()) == in_tilelang
        assert not (said := inspection.compile_errors(arch, tmp_path)), said


def products():
    """CI runs one in each compiler, and the rest are thorough."""
    for name in (name for name in EXERCISES if re.search("gemm|attention", name)):
        for arch in ("sm_75", "sm_80", "sm_120"):
            if lacked_by(arch, EXERCISES[name].needs):
                continue
            quick = (name, arch) in {("tl_gemm_epilogue", "sm_80"), ("nt_gemm", "sm_75")}
            yield pytest.param(name, arch, marks=[] if quick else pytest.mark.thorough)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "arch"), [*products()])
def test_the_compiled_products_are_right(pool, name, arch):
    result = judge(pool, name, reference(name), conditions=Conditions(Settings(arch=arch), compiled=True))
    assert (result.verdict, result.compiled) == ("pass", "ran"), explained(result)


@pytest.mark.slow
def test_without_the_suffix_the_headers_refuse_a_gemm(pool, monkeypatch, tmp_path):
    from tilecamp.languages.tilelang import compiling, lowering

    monkeypatch.setattr(lowering, "compiler_arch", str)
    monkeypatch.setattr(compiling, "compiler_arch", str)
    inspection, gemm = Inspection(monkeypatch), EXERCISES["tl_gemm"]
    assert not inspection.refusals(gemm.id, typical_program(pool, gemm, "sm_90"), "sm_120")
    assert "static assertion failed" in inspection.compile_errors("sm_120", tmp_path)


@pytest.mark.slow
def test_a_benchmark_s_tiles_that_are_too_large_cost_nothing(pool):
    gemm, on_a_t4 = EXERCISES["tl_gemm"], Conditions(Settings(arch="sm_75"))
    row = next(case for case in gemm.benchmark.rows if "num_stages" in case.options)
    benchmark, answer = replace(gemm.benchmark, rows=(row,)), reference(gemm)
    log, findings = run_benchmark(pool, gemm, benchmark, hand_in(gemm, answer), on_a_t4)
    assert ([row.result for row in log.rows], [each.severity for each in findings]) == (["pass"], ["warning"])
    assert judge(pool, gemm, answer, [row], on_a_t4).verdict == "fail"


@pytest.mark.parametrize(("used", "key"), [(99, "tiles_exceed_arch"), (100, "too_much_shared")])
def test_the_room_has_a_limit_too(used, key):
    room = room_for(EXERCISES["tl_attention"], timed=False)
    assert tolerated(clue("too_much_shared", used=used), "sm_75", room).key == key


@pytest.mark.parametrize(("arch", "key"), [("sm_120", "tiles_exceed_gpu"), ("sm_100", "gpu_launch_refused")])
def test_a_small_gpu_that_refuses_a_benchmark_s_tiles_gives_no_zero(arch, key):
    refused = clue(
        "gpu_launch_refused", said="Failed to set the allowed dynamic shared memory size to 163840"
    )
    gpu = Cuda(None, Card("A card", arch, "0", 1000, 1))
    assert gpu.excused(refused, room_for(EXERCISES["tl_gemm"], timed=True)).key == key


@pytest.mark.slow
@pytest.mark.thorough
@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("exercise", EXERCISES.values(), ids=EXERCISES)
def test_no_case_fails_a_reference(pool, exercise, arch):
    from tilecamp.languages.inspection import refusals

    if lacked_by(arch, exercise.needs):
        pytest.skip(f"it is never judged for {arch}")
    for timed, cases in ((False, cases_for(exercise, 0)), (True, timed_cases(exercise))):
        for case, program in zip(cases, programs(pool, exercise, cases, arch), strict=True):
            assert all(excused(exercise, arch, timed, seen) for seen in refusals(program, arch)), case
