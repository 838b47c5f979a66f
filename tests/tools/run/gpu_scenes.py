"""Tests as they would be written for a GPU. test_run.py runs them with `tilecamp run -m pytest`."""

import copy
import io
import json
import math
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tilelang
import tilelang.language as T
import torch
import triton
import triton.language as tl
from triton.testing import do_bench

import tilecamp
from tilecamp.tools.trace.session import session


def script(name):
    return runpy.run_path(str(Path(__file__).with_name("scripts") / f"{name}.py"), run_name="__main__")


@triton.jit
def add_one(source, target, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + at, at < size) + 1, at < size)


def plus_one(x):
    assert x.is_cuda
    y = torch.empty_like(x)
    add_one[(triton.cdiv(x.numel(), 64),)](x.contiguous(), y, x.numel(), BLOCK=64)
    return y


def test_a_script_for_a_gpu(capsys):
    script("written_for_a_gpu")
    said = capsys.readouterr()
    ok, time = said.out.splitlines()[-2:]
    assert ok == "OK"
    assert 0 < float(time.removesuffix(" ms")) < 1
    assert "estimate" in said.err


def test_assert_allclose_compares():
    with pytest.raises(AssertionError, match=r"(?i)mismatch"):
        script("assert_allclose")


def test_kernel_params(capsys):
    profiler = script("kernel_params")["twice"].compile().get_profiler()
    assert capsys.readouterr().out.count("KernelParam(") == 2
    profiler.assert_allclose(lambda x: 2 * x)
    assert profiler.do_bench() > 0


def test_no_grid_is_one_block():
    names = script("no_grid")
    assert torch.equal(names["twice"](names["x"]), 2 * names["x"])


def test_tfloat32_takes_float32(capsys):
    script("tfloat32")
    assert "tensor([32.])" in capsys.readouterr().out


def test_unwritten_integers(capsys):
    script("unwritten_int8")
    integers, floats = capsys.readouterr().out.splitlines()[-2:]
    assert integers == floats
    assert "72 elements" in integers


def test_tensors_move_and_copy():
    host = torch.arange(4.0)
    for there in (host.cuda(), host.to("cuda"), host.to(0), host.to(torch.ones(1, device="cuda:0"))):
        there += 1
        assert (there.device, there.is_cuda, (there * 2)[1:].is_cuda) == (torch.device("cuda", 0), True, True)
        assert there.cuda() is there
        assert not there.cpu().is_cuda
        assert there.cpu().numpy().tolist() == [1, 2, 3, 4]
    assert (host.is_cuda, host.tolist()) == (False, [0, 1, 2, 3])
    assert not host.copy_(there).is_cuda
    assert copy.deepcopy(there).is_cuda
    assert repr(there) == "tensor([1., 2., 3., 4.], device='cuda:0')"
    assert torch.empty(3, device="cuda").isnan().all()
    torch.save(there, file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()), map_location="cuda").is_cuda
    with ThreadPoolExecutor(1) as threads:
        assert threads.submit(lambda: torch.ones(2, device="cuda")).result().is_cuda


def test_default_devices_generators_and_queries():
    torch.set_default_device("cuda")
    try:
        assert (torch.ones(2).is_cuda, torch.ones(2, device="cpu").is_cuda) == (True, False)
    finally:
        torch.set_default_device(None)
    with torch.device("cuda"):
        assert torch.nn.Linear(2, 2).weight.is_cuda
    draws = [torch.rand(3, device="cuda", generator=torch.Generator("cuda").manual_seed(1)) for _ in "ab"]
    assert torch.equal(*draws)
    assert torch.cuda.is_available()
    assert "sm_{}{}".format(*torch.cuda.get_device_capability()) == session().arch
    driver = triton.runtime.driver.active
    assert driver.get_active_torch_device().type == "cuda"
    count = torch.cuda.get_device_properties(0).multi_processor_count
    assert driver.utils.get_device_properties(0)["multiprocessor_count"] == count


def test_a_meta_tensor_may_stand_for_an_argument_that_is_never_read():
    target = torch.zeros(4, device="cuda")
    add_one[(1,)](torch.empty(4, device="meta"), target, 0, BLOCK=64)
    assert target.tolist() == [0] * 4


def test_torch_compile_still_works():
    compiled = torch.compile(lambda x: x + 1, backend="eager")
    for device in ("cpu", "cuda"):
        result = compiled(torch.ones(2, device=device))
        assert (result.tolist(), result.device.type) == ([2, 2], device)


def test_a_kernel_in_a_backward_pass():
    class Odd(torch.autograd.Function):
        forward = staticmethod(lambda context, x: plus_one(x))
        backward = staticmethod(lambda context, gradient: plus_one(gradient))

    layer = torch.nn.Linear(3, 1).cuda()
    Odd.apply(layer(torch.ones(1, 3, device="cuda"))).sum().backward()
    assert (layer.weight.grad.is_cuda, layer.weight.grad.tolist()) == (True, [[2, 2, 2]])


def test_times_are_labelled_estimates_or_nan(capsys):
    x = torch.ones(100, device="cuda")
    start, end = (torch.cuda.Event(enable_timing=True) for _ in "ab")
    with torch.cuda.stream(torch.cuda.Stream()):
        start.record()
        plus_one(plus_one(x))
        torch.cuda.current_stream().record_event(end)
    once = do_bench(lambda: plus_one(x), quantiles=[0.5, 0.2])
    assert start.elapsed_time(end) == pytest.approx(2 * once[0])
    assert capsys.readouterr().err.count("is an estimate") == 2
    assert math.isnan(do_bench(lambda: x + 1))
    assert "is NaN" in capsys.readouterr().err


def test_a_graph_runs_only_when_it_is_replayed():
    x, graph = torch.zeros(3, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x += 1
        y = plus_one(x * 2)
    assert x.tolist() == [0, 0, 0]
    graph.replay()
    graph.replay()
    assert (x.tolist(), y.tolist()) == ([2, 2, 2], [5, 5, 5])


def test_a_direct_call_warns_once_of_what_a_gpu_would_refuse(monkeypatch, capsys):
    @tilelang.jit
    def greedy(X):
        X: T.Tensor((64,), T.float32)
        with T.Kernel(1, threads=64):
            tile = T.alloc_shared((1024, 64), T.float32)
            T.copy(X, tile[0, :])
            T.copy(tile[0, :], X)

    monkeypatch.delenv("TILECAMP_COMPILED", raising=False)
    for _ in "ab":
        greedy(torch.ones(64, device="cuda"))
        plus_one(torch.ones(3, device="cuda"))
    said = capsys.readouterr().err
    assert said.count("a GPU would not.") == 1
    assert "256" in said


def test_a_trace_words_a_mistake_as_a_check_does():
    @tilelang.jit
    def misspelled(X):
        X: T.Tensor((64,), T.float32)
        with T.Kernel(1, threads=64):
            T.claer(X)

    (found,) = tilecamp.trace(misspelled, torch.ones(64, device="cuda")).findings
    assert ("Did you mean T.clear?" in found.message, found.source) == (True, "T.claer(X)")


@triton.jit
def double_each(table, sizes, BLOCK: tl.constexpr):
    tl.extra.cuda.gdc_wait()
    values = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    at, size = tl.arange(0, BLOCK), tl.load(sizes + tl.program_id(0))
    tl.extra.cuda.gdc_launch_dependents()
    tl.store(values + at, 2 * tl.load(values + at, at < size), at < size)


def double_all(addresses, sizes):
    tables = (torch.tensor(each, device="cuda") for each in (addresses, sizes))
    double_each[(len(sizes),)](*tables, BLOCK=16, launch_pdl=True)


def test_a_kernel_follows_a_table_of_addresses(monkeypatch, capsys):
    monkeypatch.delenv("TILECAMP_COMPILED", raising=False)
    a, b, c = (torch.ones(size, device="cuda") for size in (3, 16, 9))
    addresses = [a.data_ptr(), b.data_ptr(), c[4:].data_ptr(), 0]
    assert math.isnan(do_bench(lambda: double_all(addresses, [3, 16, 5, 0])))
    assert (a.tolist(), b.tolist(), c.tolist()) == ([2] * 3, [2] * 16, [1] * 4 + [2] * 5)
    assert "a GPU would not" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("shifts", "sizes", "said"),
    [
        ([0], [9], "outside a tensor"),
        ([2], [1], "not a multiple of 4"),
        ([0, 0], [8, 8], "in the same launch"),
    ],
)
def test_a_table_of_addresses_is_checked_like_any_pointer(shifts, sizes, said):
    x = torch.ones(8, device="cuda")
    with pytest.raises(ValueError, match=said):
        double_all([x.data_ptr() + shift for shift in shifts], sizes)
    session().faults.clear()


def test_an_address_does_not_keep_its_tensor_alive():
    with pytest.raises(ValueError, match="is in no tensor"):
        double_all([torch.ones(1 << 20, device="cuda")[1 << 19 :].data_ptr()], [8])
    session().faults.clear()


def test_a_descriptor_of_float8():
    @triton.jit
    def widen(source, target):
        tile = tl.make_tensor_descriptor(source, [1, 16], [16, 1], [1, 32]).load([0, 0])
        tl.store(target + tl.arange(0, 32)[None], tile.to(tl.float32))

    x, y = torch.arange(16, device="cuda").to(torch.float8_e4m3fn), torch.empty(32, device="cuda")
    widen[(1,)](x, y)
    assert y.tolist() == [*range(16), *[0] * 16]


def test_proton_writes_labelled_estimates_and_cublas_multiplies(tmp_path, capsys):
    import triton.profiler as proton
    from triton._C.libtriton import nvidia

    a, b, c = torch.randn(3, 8, 8, device="cuda")
    proton.start(str(tmp_path / "run"), hook="triton")
    with proton.scope("library", {"bytes": 5}):
        nvidia.cublas.CublasLt(None).matmul(a, b, c)
    plus_one(a)
    proton.deactivate(0)
    plus_one(a)
    proton.finalize()
    torch.testing.assert_close(c, a @ b.T)
    root = json.loads((tmp_path / "run.hatchet").read_text())[0]
    library, kernel = (each["metrics"] for each in root["children"])
    assert (library["bytes"], math.isnan(library["time (ns)"])) == (5, True)
    assert (kernel["count"], kernel["time (ns)"] > 0) == (1, True)
    assert "estimated" in root["frame"]["name"]
    assert "Nothing was measured" in capsys.readouterr().err


def test_a_sort_keeps_equal_values_in_order():
    x = torch.randint(3, (2, 500), device="cuda").half()
    wanted = x.cpu().sort(dim=1, descending=True, stable=True).indices
    assert torch.equal(torch.sort(x, 1, True).indices.cpu(), wanted)
    assert torch.equal(x.argsort(descending=True).cpu(), wanted)
