"""Probes in NineToothed, on the simulator."""

import runpy
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest

from probed_kernels import ramp, subject_of
from support import edited
from tilecamp.languages.triton.interception import intercepted
from tilecamp.tools.dump.tool import run_with_dumps
from tilecamp.tools.failures import KernelFailed

SOURCE = """import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor
from tilecamp import probes
from tilecamp.probes import device_assert, dump_checkpoint, dump_tensor, printf

WIDTH = 16


def doubled(tile):
    dump_tensor(tile, 7, 2)
    return tile * 2


def arrangement(x, y):
    return x.tile((WIDTH,)), y.tile((WIDTH,))


def application(x, y):
{}


launch = ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1)))


def kernel(x):
    y = torch.empty_like(x)
    launch(x, y)
    return y
"""
VALUES = ramp((40,), "float16")
PADDED = np.pad(VALUES, (0, 8)).reshape(3, 16)


def source_with(lines):
    return SOURCE.format(textwrap.indent(textwrap.dedent(lines).strip("\n"), "    "))


@pytest.fixture
def run(pool, tmp_path):
    def run(lines, card=None):
        return run_with_dumps(subject_of(tmp_path, source_with(lines), VALUES), pool, card, tmp_path / "dump")

    return run


def test_prints_and_dumps(run):
    dumped = run("""
        block = ntl.program_id(0)
        probes.dump_tensor(x, desc=0, count=WIDTH // 2)
        for k in range(block):
            dump_checkpoint(ntl.cast(x, ntl.uint8) + 200, 1, k * 4, 4)
        if block != 1:
            printf("总和 %.1f of %s, 100%%", ntl.sum(x), "None: x")
        y = doubled(x)
        device_assert(x >= 0)
    """)
    assert dumped.findings == ()
    assert dumped.lines == [f"[block {n}] 总和 {PADDED[n].sum():.1f} of None: x, 100%" for n in (0, 2)]
    for core in range(3):
        assert dumped[core, 0].tobytes() == PADDED[core, :8].tobytes()
        assert dumped[core, 7].tolist() == PADDED[core, :2].tolist()
        for loop in range(core):
            assert dumped[core, 1, loop].tolist() == (PADDED[core, loop * 4 :][:4] + 200).tolist()
    assert len(dumped.dumps) == 9
    assert [each.event.site.line for each in dumped.dumps[:2]] == [22, 12]
    np.testing.assert_array_equal(dumped.replayed.outputs[0], VALUES * 2)


def test_an_assertion_names_the_line_the_block_and_the_element(run):
    dumped = run('y = x\ndevice_assert((x != 4) | (ntl.program_id(0) == 0), "four in %d", WIDTH)')
    (failed,) = dumped.findings
    assert (failed.line, failed.message) == (22, "An assertion fails in block 1, at element=[1]: four in 16")
    assert not dumped.finished


def test_a_jit_helper_may_hold_probes(pool, tmp_path):
    source = edited(source_with("y = doubled(x)"), "\ndef doubled", "import triton\n@triton.jit\ndef doubled")
    subject = subject_of(tmp_path, source, VALUES)
    dumped = run_with_dumps(subject, pool, None)
    assert (dumped[2, 7].tolist(), dumped.dumps[0].event.site.line) == (PADDED[2, :2].tolist(), 13)
    plain = subject_of(tmp_path, edited(source, "    dump_tensor(tile, 7, 2)\n", ""), VALUES)
    assert subject.capture(pool).kernels[0].source == plain.capture(pool).kernels[0].source


def test_an_output_that_is_not_yet_written_is_named(run):
    assert [each.kind for each in run("dump_tensor(y, 0)\ny = x").findings] == ["dumps_unwritten"]


def test_a_tile_is_not_a_scalar(run):
    (refused,) = run('y = x\nprintf("%f", x)').findings
    assert (refused.line, refused.hint) == (22, "dump_tensor shows a whole tile.")


def test_a_wrong_call_is_explained_at_its_line(run):
    with pytest.raises(KernelFailed) as failed:
        run("y = x\ndump_tensor(x, x)")
    assert [(each.kind, each.line) for each in failed.value.findings] == [("probe", 22)]


def test_with_a_gpu_it_says_that_the_simulator_ran(run):
    dumped = run("y = doubled(x)", card=SimpleNamespace(arch="sm_90"))
    assert (dumped.on_gpu, len(dumped.dumps)) == (False, 3)
    assert [each.kind for each in dumped.findings] == ["dumps_on_simulator"]


def test_plain_ninetoothed_pastes_in_nothing_but_a_docstring(tmp_path, monkeypatch):
    monkeypatch.setattr("ninetoothed.generation.CACHE_DIR", tmp_path / "cache")
    (tmp_path / "cache").mkdir()
    (tmp_path / "answer.py").write_text(source_with('printf("%f", ntl.sum(x))\ny = x'))
    with intercepted(None, "sm_90"):
        runpy.run_path(str(tmp_path / "answer.py"))
    (generated,) = (path.read_text() for path in (tmp_path / "cache").glob("*.py"))
    assert "Print scalars" in generated
    assert "printf" not in generated
    assert ".sum(" not in generated
