"""What direct calls and traces must do. test_direct.py runs these in a process of their own."""

from tools.trace import cells  # First, so that it is the one to import the languages.

# isort: split
import io
import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from tilelang.autotuner.param import AutotuneResult
from tilelang.jit.abi import prepare_tvm_ffi_callee_allocated_outputs
from traitlets.config import Config

import tilecamp
from tilecamp.languages.tilelang.live import BesideGpu, CpuHooks
from tilecamp.show.tensors import legend
from tilecamp.tools.trace import blocks, layers, recording
from tilecamp.tools.trace.session import session
from tools.trace.cells import count_into, double, product, reverse, transpose

X = torch.arange(100.0)


def touched(run, tensor, block):
    own = [each for each in run.accesses if (each.tensor, each.block) == (tensor, block)]
    elements = sorted(np.concatenate([each.elements for each in own]).tolist())
    return elements, {tuple(index) for each in own for index in each.padding.tolist()}


def shows(picture, state):
    pixels = imread(io.BytesIO(picture.png))[..., :3]
    return (np.abs(pixels - to_rgb(state.on_paper)).max(axis=-1) < 0.002).sum() > 500


def test_no_language_is_imported_until_it_is_used():
    assert not cells.IMPORTED_EARLY


def test_both_languages_write_into_real_tensors():
    assert torch.equal(reverse(X, 4), X.flip(0))
    source, whole = torch.randn(2, 20, 12).mT, torch.zeros(2, 12, 30)
    cells.kernel(source, whole[..., 5:25])
    assert torch.equal(whole, torch.nn.functional.pad(2 * source, (5, 5)))


def test_poison_shows_and_stays_unwritten_in_the_next_launch():
    short = reverse(X, 3)
    assert short.isnan().nonzero().ravel().tolist() == [96, 97, 98, 99]
    with pytest.raises(ValueError, match=r"reads A\[99\] before anything has written it"):
        reverse(short, 4)


def test_minus_one_is_poison_only_in_fresh_memory():
    total = torch.full((2,), -1, dtype=torch.int32)
    run = tilecamp.trace(count_into, total, 1)
    assert (total.tolist(), run.findings, run.bytes_read, run.bytes_written) == ([-1, 95], (), 384, 384)
    assert not tilecamp.trace(lambda: count_into(torch.empty(2, dtype=torch.int32).fill_(-1), 1)).findings
    run = tilecamp.trace(lambda: count_into(torch.empty(2, dtype=torch.int32), 1))
    assert [each.kind for each in run.findings] == ["unwritten_read"]


def test_a_fault_names_its_line():
    with pytest.raises(ValueError, match=r"(?s)Blocks 0 and 1 .*cells.py:\d+ +B\[block \* step") as caught:
        reverse(X, 4, 24)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(ValueError, match=r"(?s)float32.*float64.*scenes.py"):
        reverse(X.double(), 4)
    with pytest.raises(ValueError, match="is on meta"):
        reverse(X.to("meta"), 4)


def test_a_cell_shows_the_finding_and_no_traceback(capsys):
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    source = """import tilelang, tilelang.language as T
@tilelang.jit
def clash(B):
    B: T.Tensor((1,), T.int32)
    with T.Kernel(2, threads=32) as block:
        B[0] = block
"""
    for cell in ("%load_ext tilecamp", source, "import torch; clash(torch.zeros(1).int())"):
        shell.run_cell(cell, store_history=True)
    shown = capsys.readouterr().out
    assert "Cell In[2]:6    B[0] = block" in shown
    assert "Traceback" not in shown
    assert ".py" not in shown


def test_the_record_of_a_ragged_product():
    A, B = torch.randn(40, 48).half(), torch.randn(48, 70).half()
    run = tilecamp.trace(product, A, B)
    torch.testing.assert_close(run.result, (A.float() @ B.float()).half(), atol=2e-2, rtol=2e-3)
    assert (run.blocks, run.bytes_read, run.bytes_written) == (
        6,
        2 * (3 * 40 * 48 + 2 * 48 * 70),
        2 * 40 * 70,
    )
    assert [each.tensor for each in run.accesses if each.block == 5] == [*"ABABC"]
    elements, padding = touched(run, "C", 5)
    assert elements == [row * 70 + column for row in range(32, 40) for column in range(64, 70)]
    assert padding == {(i, j) for i in range(32, 64) for j in range(64, 96) if i >= 40 or j >= 70}
    assert set(layers.tally([each for each in run.accesses if each.tensor == "A"], 40 * 48)) == {3}
    assert run.picture(block=(2, 1)).png == run.picture(block=5).png != run.picture(counts=True).png


def test_the_record_of_an_arrangement_on_a_transposed_tensor():
    run = tilecamp.trace(double, torch.randn(2, 20, 12).mT)
    elements, padding = touched(run, "source", 11)
    assert elements == [240 + row * 20 + column for row in range(8, 12) for column in range(16, 20)]
    assert padding == {(1, i, j) for i in range(8, 16) for j in range(16, 24) if i >= 12 or j >= 20}
    assert shows(run.picture(block=11), legend.PADDING)


def test_a_trace_reports_and_marks_faults():
    short, racing = tilecamp.trace(reverse, X, 3), tilecamp.trace(reverse, X, 4, 24)
    assert "never written: [96:100]" in repr(short)
    assert [each.kind for each in racing.findings] == ["race"]
    stores = [each for each in racing.accesses if each.tensor == "B"]
    raced = np.flatnonzero(blocks.raced(racing.launches[0], stores, 100))
    assert raced.tolist() == [*range(24, 32), *range(48, 56), *range(72, 80)]
    marks = [
        [shows(picture, state) for state in (legend.UNWRITTEN, legend.RACE)]
        for picture in (short.picture(), racing.picture())
    ]
    assert marks == [[True, False], [False, True]]
    stopped = tilecamp.trace(count_into, torch.zeros(2, dtype=torch.int32), 2)
    assert (stopped.result, [each.kind for each in stopped.findings]) == (None, ["out_of_range"])


def test_steps_open_at_the_fault_or_at_a_block():
    short, racing = tilecamp.trace(reverse, X, 3), tilecamp.trace(reverse, X, 4, 24)
    assert "No block writes B[96]. Block 2 comes nearest." in short.steps().html
    assert "B[block * step + i] = A[N - 1 - block * 32 - i]" in short.steps().html
    assert "In all, block 0 works within A[68:100], B[0:32]." in short.steps(block=0).html
    assert 'data-mark="race"' in racing.steps().html
    arranged = tilecamp.trace(double, torch.randn(2, 20, 12).mT).steps(block=11).html
    assert "gives block 11 its tiles in source[1, 8:12, 16:20], output[1, 8:12, 16:20]." in arranged
    with pytest.raises(ValueError, match="no block 3"):
        short.steps(block=3)


def test_a_warp_of_a_transpose():
    run = tilecamp.trace(transpose, torch.randn(64, 32))
    load, store = (each.request for each in run.accesses if each.block == 1)
    assert load.addresses[0].tolist() == [128 + 4 * lane for lane in range(32)]
    assert store.addresses[0].tolist() == [4 + 256 * lane for lane in range(32)]
    assert run.coalescing == pytest.approx(8 / 36)
    assert run.warp_picture(block=1).png.startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="Warp 1 of this block"):
        run.warp_picture(warp=1)


def test_launches_add_up_and_limits_are_explained(monkeypatch):
    run = tilecamp.trace(lambda: reverse(reverse(X, 4), 4))
    assert (run.blocks, run.bytes_read, len(run.launches)) == (8, 800, 2)
    for asked, words in (({"launch": 2}, "launch=0 to launch=1"), ({"block": 4}, "no block 4")):
        with pytest.raises(ValueError, match=words):
            run.picture(**asked)
    monkeypatch.setattr(recording, "MOST_ELEMENTS", 150)
    run = tilecamp.trace(reverse, X, 4)
    assert (run.bytes_written, run.accesses) == (400, ())
    with pytest.raises(ValueError, match="too long to draw"):
        run.picture()


def test_beside_a_gpu_only_its_own_launches_need_the_compiler():
    built, function = [], reverse.get_tir(X, 4)
    stamped, _ = prepare_tvm_ffi_callee_allocated_outputs(
        function, [1], supports_callee_allocated_outputs=True
    )
    winner = Mock(prim_func=stamped, adapter=Mock(result_idx=[1]), pass_configs={}, return_value=100)
    beside = BesideGpu(
        CpuHooks(session(), "sm_90"),
        for_gpu=lambda arguments: arguments[0].is_meta,
        cached=lambda *_, **__: built.append(1) or len,
        tune=lambda: AutotuneResult(kernel=winner),
    )
    kernels = beside.cached(function, out_idx=[1]), beside.tune().kernel
    assert ([torch.equal(kernel(X), X.flip(0)) for kernel in kernels], built) == ([True, True], [])
    assert ([kernel(X.to("meta")) for kernel in kernels * 2], built) == ([100] * 4, [1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_tensors_still_go_to_the_gpu():
    source = torch.randn(2, 12, 20)
    tuned = cells.tilelang.autotune(configs=[{"blocks": 4}, {"blocks": 5}], warmup=1, rep=1)(reverse)
    for device in ("cuda", "cpu", "cuda"):
        for result, expected in (
            (reverse(X.to(device), 4), X.flip(0)),
            (double(source.to(device)), 2 * source),
            (tuned(X.to(device)), X.flip(0)),
        ):
            assert result.device.type == device
            assert torch.equal(result.cpu(), expected)
    assert "__global__" in reverse.get_kernel_source(X.cuda(), 4)


def test_a_trace_shows_what_each_library_generated():
    run = tilecamp.trace(double, torch.randn(2, 12, 20))
    assert "source_tile = tl.load(source_addresses, mask=source_mask)" in run.generated()
    assert "triton.language.load(ninetoothed_tensor_0_pointers" in run.generated(tidy=False)
    assert tilecamp.trace(lambda: reverse(reverse(X, 4), 4)).generated().count("__launch_bounds__") == 1
    with pytest.raises(ValueError, match="no kernel"):
        tilecamp.trace(torch.ones, 3).generated()
