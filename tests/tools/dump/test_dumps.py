"""Probes in TileLang, on the simulator. `test_dumps_gpu.py` holds a GPU to the same files."""

import json
import re

import numpy as np
import pytest

from doc_examples import run_page
from probed_kernels import KERNELS, LAZY, files_in, ramp, subject_of, tile_subject
from support import ROOT
from tilecamp.languages import probe_calls
from tilecamp.records.errors import UsageError
from tilecamp.tools.dump.files import as_words
from tilecamp.tools.dump.tool import run_with_dumps
from tilecamp.tools.failures import KernelFailed

SMALL = ramp((4, 64))


@pytest.fixture
def run(pool, tmp_path):
    def run(body, values=SMALL):
        return run_with_dumps(tile_subject(tmp_path, body, values), pool, None, tmp_path / "dump")

    return run


def in_kernel(lines, grid=1):
    body = "".join(f"    {line}\n" for line in lines.split("\n"))
    head = f"with T.Kernel({grid}, threads=64) as bx:\n    tx = T.get_thread_binding()\n"
    return f"{head}{body}    T.copy(A[bx % 4, :], B[bx % 4, :])"


def kinds(dumped):
    return [each.kind for each in dumped.findings]


def test_every_kind_of_memory_is_dumped(run):
    body, values = KERNELS["every_scope"]
    dumped, padded = run(body, values), np.pad(values.astype(int), ((0, 3), (0, 2)))
    for core, (bx, by) in enumerate([(0, 0), (1, 0), (0, 1), (1, 1)]):
        tile = padded[by * 8 : by * 8 + 8, bx * 16 : bx * 16 + 16]
        window = tile[2:6, 4:8].ravel()[bx + 1 :][:9]
        expected = [tile, tile.ravel()[:20], window, tile, values[by, bx : bx + 3], [bx, 7], [0, 1, 0, 1]]
        for desc, elements in enumerate([*expected, tile[0, 6:8]]):
            assert dumped[core, desc].tolist() == np.ravel(elements).tolist(), (core, desc)
        assert dumped.lines[core] == f"[block {bx, by}] held {tile[1, 2]}, tile {tile[1, 2]}"
    assert [each.message for each in dumped.findings] == [
        "Core 0, desc 7, loop 0: 4 elements were asked for, and the tensor has only 2 from that offset on."
    ]
    np.testing.assert_array_equal(dumped.replayed.outputs[0], values)


def test_the_files_have_the_familiar_names(run):
    body, values = KERNELS["pipelined"]
    files = files_in(run(body, values).folder)
    stems = [f"dump_data/0/index_{d}/core_0_index_{d}_loop_{loop}" for d in (0, 1) for loop in range(3)]
    names = {f"{stem}.{suffix}" for stem in stems for suffix in ("bin", "txt")}
    assert files.keys() == names | {"dump_data/index_dtype.json", "dumps.json", "printf.txt"}
    assert json.loads(files["dump_data/index_dtype.json"]) == {"0": "float16", "1": "float32"}
    assert files[f"{stems[2]}.bin"] == values[:, 64:].tobytes()
    part = values[:, :64].astype(np.float32)
    np.testing.assert_array_equal(np.array(files[f"{stems[4]}.txt"].split(), "f4"), (part @ part.T).ravel())
    manifest = json.loads(files["dumps.json"])
    assert (manifest["format"], manifest["dumps"][0]["source"]) == (1, "kernel.py:18")


def test_lines_come_in_the_order_of_the_text(run):
    dumped = run(*KERNELS["control"])
    assert dumped.lines[7:] == [
        "[block 1] row 3: 最大值 1.71, 100%",
        *(f"[block 1] {text}" for text in ("turn 0", "now 001", "turn 1", "now 002")),
        "[block 1 i=2] most 1.71429",
        "[block 1 i=3] most 1.71429",
        "[block 1 thread=5] warp a",
        "[block 1 thread=37] warp b",
    ]
    assert [(each.event.core, each.loop) for each in dumped.dumps] == [(0, 0), (1, 0), (1, 1)]


def test_loops_are_counted_on_across_kernels(run):
    body, values = KERNELS["two_kernels"]
    dumped = run(body, values)
    assert dumped[0, 9, 0].tolist() == (2 * values[0]).tolist()
    assert dumped[0, 9, 1].tolist() == (2 * values).ravel().tolist()


def test_each_core_has_one_megabyte(run):
    dumped = run(*KERNELS["past_one_megabyte"])
    for core in (0, 1):
        assert sum(each.values.nbytes for each in dumped.dumps if each.event.core == core) == 1 << 20
    (cut,) = dumped.findings
    assert "1 MB at desc 0, loop 2: that dump has 62144 of its 100000" in cut.message


def test_one_block_of_many_dumps_a_whole_large_tensor(run):
    values = ramp((512, 512))
    body = "with T.Kernel(M) as bx:\n  T.copy(A[bx, :], B[bx, :])\n  if bx == 300:\n    dump_tensor(A, 0)"
    dumped = run(body, values)
    assert dumped.findings == ()
    assert dumped[300, 0].tobytes() == values.tobytes()


def test_a_lazy_kernel_with_a_dynamic_shape_and_a_macro_launched_twice(pool, tmp_path):
    dumped = run_with_dumps(subject_of(tmp_path, LAZY, ramp((40,))), pool, None)
    assert dumped.findings == ()
    assert dumped.lines == ["[block 0] 40 left", "[block 1] 8 left"] * 2
    assert [dumped[1, 3, loop].tolist() for loop in (0, 1)] == [
        (ramp((40,))[32:] + n).tolist() for n in (0, 1)
    ]
    assert dumped.dumps[0].event.site.line == 8


def test_a_kernel_without_probes_is_told_so_and_its_own_prints_are_kept(run):
    dumped = run(in_kernel("T.print(bx, msg='mine')"))
    assert kinds(dumped) == ["dumps_none"]
    assert "block 0: mine = 0" in dumped.text()


@pytest.mark.slow
def test_the_worked_example(tmp_path):
    run_page("dumps.md", tmp_path)


def test_the_limits_on_the_page_are_the_real_ones():
    page = (ROOT / "docs" / "dumps.md").read_text(encoding="utf-8")
    stated = [int(number.replace(",", "")) for number in re.findall(r"\| ([\d,]+)(?: MB)? \|", page)]
    sizes = [probe_calls.CORE_BYTES >> 20, probe_calls.ALL_BYTES >> 20]
    assert stated == [
        *sizes,
        probe_calls.MOST_DUMPS,
        probe_calls.MOST_LINES,
        probe_calls.MOST_VALUES,
        probe_calls.FORMAT_CHARACTERS,
    ]


def test_printing_has_a_limit(run):
    dumped = run(in_kernel('for k in T.serial(1000):\n    printf("%d", tx)'))
    assert (len(dumped.lines), kinds(dumped)) == (probe_calls.MOST_LINES, ["dumps_lines_lost"])
    assert len(dumped.text().split("\n")) < 50


@pytest.mark.parametrize(
    ("name", "message", "loops"),
    [("fails_in_loop", "block 2, at j=9: index 521", 1), ("fails_by_block", "block 1: step 1 of 3", 2)],
)
def test_an_assertion_stops_the_run_and_keeps_what_came_before(run, name, message, loops):
    dumped = run(*KERNELS[name])
    (failed,) = dumped.findings
    assert failed.message == f"An assertion fails in {message}"
    assert failed.source.startswith("device_assert(")
    assert (dumped.finished, dumped.replayed.outputs, len(dumped.dumps)) == (False, [], loops)


def test_unwritten_memory_is_shown_and_named(run):
    dumped = run(in_kernel('s = T.alloc_shared((80,), "float32")\ns[tx] = 1\ndump_tensor(s, 0)'))
    assert dumped.finished
    assert "16 of these elements" in dumped.findings[0].message
    assert dumped[0, 0][:64].tolist() == [1] * 64


def test_one_desc_for_two_dtypes_is_named(run):
    dumped = run(
        in_kernel('n = T.alloc_local((1,), "int32")\nn[0] = 3\ndump_tensor(A, 0)\ndump_tensor(n, 0)')
    )
    assert kinds(dumped) == ["dumps_two_dtypes"]


@pytest.mark.parametrize(
    "lines",
    [
        "if tx < 32:\n    dump_tensor(A, 0)",
        "for i in T.Parallel(4):\n    dump_tensor(A, 0)",
        "n = T.alloc_var('int32')\nif tx > 3:\n    n = 1\ndump_checkpoint(A, 0, n, 1)",
        "for k in T.serial(3):\n    dump_tensor(A, 0)\n    if tx == k:\n        break",
        "if tx > 40:\n    T.thread_return()\ndump_tensor(A, 0)",
    ],
)
def test_a_dump_needs_the_whole_block(run, lines):
    (refused,) = run(in_kernel(lines)).findings
    assert refused.message.startswith("A dump is made by a whole block")
    assert refused.source.startswith("dump_")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ('printf("%d %d", bx)', "2 conversion(s), and the call gives 1"),
        ('printf("50% of %n")', "conversions are among"),
        ('printf("%f", A)', "takes single numbers"),
        ("dump_tensor(A, bx)", "The desc of dump_tensor"),
        ("dump_tensor(A, 0, -4)", "The count of dump_tensor"),
        ("dump_checkpoint(A, 0, -1, 4)", "The offset of dump_checkpoint"),
        ("dump_tensor(3.5, 0)", "A dump takes a tensor"),
        ("dump_tensor(A)", "missing a required argument: 'desc'"),
    ],
)
def test_a_wrong_call_is_explained_at_its_line(run, call, words):
    with pytest.raises(KernelFailed) as failed:
        run(in_kernel(call))
    (found,) = failed.value.findings
    assert words in found.message
    assert found.source == call


def test_a_new_run_replaces_the_old_files_and_no_others(run, tmp_path):
    run(in_kernel("dump_tensor(A, 1)", grid=2))
    (tmp_path / "dump" / "notes.txt").write_text("mine")
    files = files_in(run(in_kernel("dump_tensor(A, 2)")).folder)
    assert files["notes.txt"] == b"mine"
    assert [name for name in files if name.endswith(".bin")] == [
        "dump_data/0/index_2/core_0_index_2_loop_0.bin"
    ]


def test_a_folder_that_cannot_be_written_is_named(run, tmp_path):
    (tmp_path / "dump").write_text("a file")
    with pytest.raises(UsageError, match="cannot be written"):
        run(in_kernel('printf("x")'))


def test_printed_text_stays_text(run):
    dumped = run(in_kernel('printf("<script>\\x1b[2J %d", 1.5)'))
    assert dumped.lines == ["[block 0] <script>\ufffd[2J 1.5"]
    assert "&lt;script&gt;" in dumped._repr_html_()
    assert "<script" not in dumped._repr_html_()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_text_reads_back_as_the_same_bits(dtype):
    values = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        values = values[~np.isnan(values)]
    assert np.array(as_words(values), np.float64).astype(dtype).tobytes() == values.tobytes()
