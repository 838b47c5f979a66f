"""The cost model, held to times measured on an H100."""

import importlib
import json
from dataclasses import replace

import msgspec
import pytest

from support import ROOT, SIMULATOR, edited, hand_in, reference
from tilecamp.benchlog import read_log, table, write_log
from tilecamp.devices.profiling.model import H100, Estimate, occupancy
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.spec import Case
from tilecamp.judge.benchmark import run_benchmark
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


def test_the_published_errors_and_constants_are_the_models(validate, script):
    page = (ROOT / "docs" / "cost-model.md").read_text(encoding="utf-8")
    for fitted in (True, False):
        assert validate.table(validate.measured_pairs(fitted)) in page
    for name in script("fit").GUESSES:
        assert f"| `{name}` | {getattr(H100, name):g} |" in page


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
    assert capsys.readouterr().out in (ROOT / "graders/tilecamp/devices/profiling/model.py").read_text()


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
