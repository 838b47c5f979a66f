"""A benchmark's plot and its earlier attempts. The GPU's logs are made up, and nothing is timed."""

import fnmatch
import json

import pytest
from msgspec.structs import replace
from nbgrader.coursedir import CourseDirectory

from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import label, least_bytes
from tilecamp.records.bench_log import BenchLog, Measured, Row
from tilecamp.records.report import Device
from tilecamp.show.plots import Plot, attempt_of
from tilecamp.student import benchmarking
from tilecamp.student.attempts import MOST_ATTEMPTS, attempts_path, remember
from tilecamp.student.runners import local

ADD, GEMM = EXERCISES["tl_add"], EXERCISES["tl_gemm"]
H100, A100 = Device("cuda", "NVIDIA H100", "sm_90", 3352.0), Device("cuda", "NVIDIA A100", "sm_80", 2039.0)
SIMULATOR = Device("cpu", "simulator", "sm_90")


def made_up(exercise, device, kernel="one", gbps=100.0):
    """The answer moves `gbps` in each row, and PyTorch twice as much."""
    rows = []
    for case in exercise.benchmark.rows:
        time = least_bytes(exercise, case) / gbps / 1000
        measured = {
            "answer": Measured(time, gbps, (time,)),
            "pytorch": Measured(time / 2, 2 * gbps, (time / 2,)),
        }
        times = measured if device.kind == "cuda" else {"estimated_microseconds": time}
        rows.append(Row(case=label(case), result="pass", **times))
    about = {"exercise": exercise.id, "run": "1", "created": "", "versions": {}}
    return BenchLog(device=device, kernel_hash=kernel, rows=tuple(rows), **about)


def plotted(exercise, *logs):
    figure = Plot(exercise, logs[-1], [attempt_of(log, at) for at, log in enumerate(logs, 1)]).figure
    return figure, {text.get_text() for text in figure.legends[0].texts}


def test_measurements_stand_beside_pytorch_the_roof_and_attempts_on_the_same_gpu():
    earlier = [made_up(ADD, H100, gbps=40), made_up(ADD, SIMULATOR, gbps=70), made_up(ADD, A100, gbps=80)]
    figure, legend = plotted(ADD, *earlier, made_up(ADD, H100))
    assert legend == {"this attempt", "PyTorch", "earlier attempts", "memory roof, 3352 GB/s"}
    assert "NVIDIA H100: measured\nLeft out: 2 earlier attempts" in figure.get_suptitle()
    cases, history = figure.axes
    assert [bar.get_width() for bar in cases.patches] == pytest.approx([100, 200] * len(ADD.benchmark.rows))
    assert history.lines[0].get_xydata().ravel() == pytest.approx([1, 40, 4, 100])


def test_estimates_are_labelled_and_a_gemm_meets_the_lower_of_two_roofs():
    figure, legend = plotted(GEMM, made_up(GEMM, H100), made_up(GEMM, SIMULATOR))
    assert legend == {
        "this attempt (estimate)",
        "memory roof, 3350 GB/s",
        "H100 SXM compute roof, 989 TFLOP/s",
    }
    (axes,) = figure.axes
    assert axes.get_xlabel() == "TFLOP/s (estimate)"
    # A square product of side n into float32 does n / 4 FLOPs for each byte.
    assert [axes.lines[at].get_xdata()[0] for at in (0, -1)] == pytest.approx([3.35 * 256 / 4, 989])
    assert axes.patches[-1].get_width() == pytest.approx(0.1 * 4096 / 4)
    assert not any("H100" in name for name in plotted(GEMM, made_up(GEMM, A100))[1])


def test_estimates_and_roofs_follow_the_architecture():
    figure, legend = plotted(GEMM, made_up(GEMM, Device("cpu", "simulator", "sm_80")))
    assert {"memory roof, 1555 GB/s", "A100 40 GB compute roof, 312 TFLOP/s"} < legend
    assert "NVIDIA A100 40 GB (not validated)" in figure.get_suptitle()
    for other in (Device("cuda", "NVIDIA L4", "sm_89", 300.0), Device("cuda", "New", "sm_130", 300.0)):
        assert not any("compute roof" in name for name in plotted(GEMM, made_up(GEMM, other))[1])


def test_chinese_labels_need_a_chinese_font(monkeypatch):
    monkeypatch.setenv("TILECAMP_LANG", "zh")
    for font, words in ((("DejaVu Sans",), "本次尝试"), ((), "this attempt")):
        monkeypatch.setattr("tilecamp.show.fonts.chinese_font", lambda font=font: font)
        assert words in plotted(ADD, made_up(ADD, H100))[1]


def test_attempts_are_bounded_and_the_same_kernel_is_no_new_one(tmp_path):
    path = attempts_path(tmp_path, ADD.benchmark)
    for kernel in [*range(MOST_ATTEMPTS + 3), MOST_ATTEMPTS + 2]:
        kept = remember(path, made_up(ADD, SIMULATOR, str(kernel)))
    assert [each.number for each in kept] == list(range(4, MOST_ATTEMPTS + 4))
    assert any(fnmatch.fnmatch(path.parent.name, pattern) for pattern in CourseDirectory().ignore)


@pytest.mark.parametrize(
    "damage", [b"", b"\xff{", b"[" * 100_000, b'{"format": 1, "attempts": [{"number": 1}]}'], ids=len
)
def test_a_damaged_file_is_started_afresh(tmp_path, damage):
    path = tmp_path / "attempts.json"
    path.write_bytes(damage)
    assert [len(remember(path, made_up(ADD, H100, kernel))) for kernel in "ab"] == [1, 2]


def test_a_later_format_and_a_file_in_the_folders_place_are_left_alone(tmp_path):
    path, later = tmp_path / "attempts.json", json.dumps({"format": 2})
    path.write_text(later)
    assert [len(remember(each, made_up(ADD, H100))) for each in (path, path / "below.json")] == [1, 1]
    assert path.read_text() == later


@pytest.mark.parametrize("notebook", [True, False])
def test_a_notebook_gets_the_table_and_the_plot_inline(tmp_path, monkeypatch, capsys, notebook):
    shown = []
    monkeypatch.setattr(local, "run_benchmark", lambda *_: (made_up(ADD, H100), []))
    monkeypatch.setattr(benchmarking, "in_notebook", lambda: notebook)
    monkeypatch.setattr("tilecamp.student.notebook.in_notebook", lambda: notebook)
    monkeypatch.setattr("IPython.display.display", lambda data, **_: shown.append(data))
    assert benchmarking.benchmark("tl_add", tmp_path, device="cpu") == 0
    assert (tmp_path / "benchmark_add.png").read_bytes().startswith(b"\x89PNG")
    assert ("N=100003" in capsys.readouterr().out) != notebook
    if notebook:
        table, plot, closing = shown
        assert ">N=100003" in table["text/html"]
        assert "Hand in the log" in closing["text/plain"]
        assert plot.data == (tmp_path / "benchmark_add.png").read_bytes()
    else:
        assert shown == []


@pytest.mark.parametrize("wrong_row", [0, -1])
def test_a_wrong_kernel_gets_no_plot_and_keeps_the_earlier_log(tmp_path, monkeypatch, capsys, wrong_row):
    log = made_up(ADD, H100)
    rows = list(log.rows)
    rows[wrong_row] = Row(case=rows[wrong_row].case, result="fail")
    monkeypatch.setattr(local, "run_benchmark", lambda *_: (replace(log, rows=tuple(rows)), []))
    (tmp_path / "benchmark_add.log.json").write_text("earlier")
    assert benchmarking.benchmark("tl_add", tmp_path, device="cpu") == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "benchmark_add.log.json": "earlier"
    }
    said = capsys.readouterr().out
    assert "No log was saved" in said
    assert "Hand in" not in said


def test_rows_without_an_estimate_draw_no_plot(tmp_path, monkeypatch, capsys):
    log = made_up(ADD, SIMULATOR)
    rows = tuple(replace(row, estimated_microseconds=None) for row in log.rows)
    monkeypatch.setattr(local, "run_benchmark", lambda *_: (replace(log, rows=rows), []))
    assert benchmarking.benchmark("tl_add", tmp_path, device="cpu") == 0
    assert not list(tmp_path.glob("*.png"))
    assert "Saved benchmark_add.log.json. Hand in" in capsys.readouterr().out
