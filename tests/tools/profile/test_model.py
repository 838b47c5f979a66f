"""The cost model, held to times measured on an H100."""

import importlib
import json
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from support import ROOT, SIMULATOR, edited, hand_in, reference
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.spec import Case
from tilecamp.hardware.cost_model import H100, Estimate, chip_for, occupancy
from tilecamp.hardware.gpus import GPUS
from tilecamp.judge.benchmark import run_benchmark
from tilecamp.records.bench_log import read_log, table, write_log
from tilecamp.show.plots import Plot, attempt_of

FOLDER = ROOT / "benchmarks" / "cost_model"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


@pytest.fixture
def validate(script):
    return script("validate")


def test_it_ranks_the_configurations_of_kernels_that_it_was_not_fitted_to(validate):
    held_out = validate.measured_pairs(fitted=False)
    assert len(held_out) >= 30
    for name, pairs in validate.by_family(held_out).items():
        assert validate.rank_correlation(pairs) >= 0.8, name


def test_it_is_within_a_factor_of_two_on_large_memory_bound_kernels(validate):
    pairs = [pair for fitted in (True, False) for pair in validate.measured_pairs(fitted)]
    assert validate.factors([pair for pair in pairs if pair.family.memory_bound]).max() <= 2


def test_a_thread_for_each_element_is_slower_than_128_threads(validate):
    add = validate.by_family(validate.measured_pairs(fitted=False))["add"]
    slow, fast = (
        [pair for pair in add if pair.label.endswith(f"size=1024  threads={n}")][0] for n in (1024, 128)
    )
    assert slow.measured / fast.measured > 1.5
    assert slow.estimated / fast.estimated > 1.5
    assert [Estimate(pair.counted.launches[0]).bound for pair in (slow, fast)] == ["latency", "DRAM"]


def test_the_course_s_default_gpu_is_the_one_that_was_fitted():
    assert chip_for("sm_90") == H100
    assert [arch for arch in GPUS if "not validated" not in chip_for(arch).name("en")] == ["sm_90"]


@pytest.mark.parametrize("arch", GPUS)
def test_an_estimate_stays_under_the_roofs_of_its_gpu(validate, arch):
    gpu, pairs = GPUS[arch], validate.by_family(validate.measured_pairs(fitted=False))
    adds, products = (
        [Estimate(pair.counted.launches[0], chip_for(arch)) for pair in pairs[name]]
        for name in ("add", "gram")
    )
    assert 0.3 < max(each.dram_bytes / each.microseconds / 1e3 for each in adds) / gpu.peak_gbps < 1
    for each in products:
        flops = sum(tally.flops for tally in each.average) * each.launch.blocks
        assert 0 < flops / each.microseconds / 1e6 < gpu.tensor_teraflops


def test_the_published_errors_and_gpus_are_the_models(validate):
    page = (ROOT / "docs" / "cost-model.md").read_text(encoding="utf-8")
    assert validate.table(validate.measured_pairs(fitted=False)) in page
    fitted = validate.measured_pairs(fitted=True)
    errors = validate.factors(fitted)
    rank = min(map(validate.rank_correlation, validate.by_family(fitted).values()))
    assert f"On the {len(fitted)} pairs" in page
    assert f"the median factor is {np.median(errors):.2f} and the worst {errors.max():.2f}" in page
    assert f"rank correlation is only {rank:.2f}" in page
    for arch, gpu in GPUS.items():
        figures = f"{gpu.shared_bytes // 1024} | {gpu.peak_gbps} | {gpu.tensor_teraflops}"
        assert f"| `{arch}` | {gpu.card} | {figures} |" in page


def test_every_measured_pair_is_used(validate):
    times = json.loads((FOLDER / "h100.json").read_text())["times"]
    used = [
        (pair.family.name, pair.label) for fitted in (True, False) for pair in validate.measured_pairs(fitted)
    ]
    assert sorted(used) == sorted((name, label) for name in times for label in times[name])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"threads": 32}, (32, "blocks")),
        ({"threads": 1024}, (2, "warps")),
        ({"threads": 128, "shared_bytes": 76 * 1024}, (2, "shared")),
        ({"threads": 256, "register_bytes": 256 * 96 * 4}, (2, "registers")),
    ],
)
def test_occupancy_names_what_runs_out(validate, change, expected):
    launch = validate.measured_pairs(fitted=False)[0].counted.launches[0]
    found = occupancy(msgspec.structs.replace(launch, **change), H100)
    assert (found.blocks, found.limit) == expected


@pytest.mark.slow
def test_the_saved_counts_are_what_the_simulator_gives(script, pool):
    count = script("count")
    saved = count.saved_counts()
    for family in script("pairs").FAMILIES:
        if not family.fitted or family.name in ("transpose", "softmax"):
            (line,) = count.counts_of(pool, family, [family.exercise.listed[4]])
            assert line in saved, line[:2]


@pytest.mark.slow
@pytest.mark.thorough
def test_fitting_gives_the_constants(script, capsys):
    script("fit").main()
    printed = dict(line.strip().split(": float = ") for line in capsys.readouterr().out.splitlines())
    assert printed == {name: f"{getattr(H100, name):g}" for name in script("fit").GUESSES}


@pytest.mark.parametrize("is_right", [True, False])
def test_a_benchmark_without_a_gpu_estimates_and_measures_nothing(pool, is_right):
    rows = tuple(
        Case({"N": n}, {"BLOCK_N": size}) for n, size in ((127, 128), (1 << 27, 128), (1 << 27, 1024))
    )
    exercise = replace(EXERCISES["tl_add"], listed=rows[:1])
    source = reference(exercise) if is_right else edited(reference(exercise), "+ B[index]", "- B[index]")
    benchmark = replace(exercise.benchmark, rows=rows)
    log, _ = run_benchmark(pool, exercise, benchmark, hand_in(exercise, source), SIMULATOR)
    assert read_log(write_log(log).decode()) == log
    assert not any(row.answer or row.pytorch for row in log.rows)
    shown = table(log)
    columns = dict(zip(shown.columns, zip(*shown.rows, strict=True), strict=True))
    assert set(columns["column_time"]) == {"cell_not_measured"}
    if is_right:
        assert [row.result for row in log.rows] == ["pass", "skipped", "skipped"]
        assert log.rows[1].estimated_microseconds > 2 * log.rows[2].estimated_microseconds
        assert all(cell.startswith("~") for cell in columns["column_estimate"])
        plot = Plot(replace(exercise, benchmark=benchmark), log, [attempt_of(log, 1)])
        assert plot.png().startswith(b"\x89PNG")
    else:
        assert set(columns["column_estimate"]) == {"-"}
