"""A benchmark's peer under `torch.compile`."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from support import ROOT, capture, reference, spec
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import input_values, scalar_values, volume
from tilecamp.gpu.client import Cuda
from tilecamp.judge.conditions import conditions_for
from tilecamp.judge.timing import time_case
from tilecamp.records.requests import Time
from tilecamp.records.settings import Settings


@pytest.mark.slow
def test_every_compiled_peer_is_traced_whole_and_gives_its_eager_result(monkeypatch):
    """The graph is run as it was traced, since making kernels of it needs a GPU or a C++ compiler."""
    import torch

    from tilecamp.gpu.peers import peer_of

    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from reference_speed import peers_of

    graphs, compile_ = [], torch.compile

    def backend(graph, inputs, options):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda *given, **named: compile_(*given, **named, backend=backend))
    timed = [each for each in EXERCISES.values() if each.benchmark]
    rows = [(each, peer) for each in timed for peer in peers_of(each) if peer.compiled]
    assert "tl_softmax" in [exercise.id for exercise, _ in rows]
    for exercise, peer in rows:
        function, case = peer.function or exercise.benchmark.peer, min(exercise.listed, key=volume)
        request = Time(f"{function.__module__}:{function.__name__}", 1, 0, (), spec=exercise.text)
        drawn = zip(input_values(exercise, case), exercise.inputs, strict=True)
        inputs = [torch.tensor(v.astype(float)).to(getattr(torch, each.dtype)) for v, each in drawn]
        graphs.clear()
        eager, compiled = (
            peer_of(each)(*map(torch.clone, inputs), *scalar_values(case))
            for each in (request, Time(request.peer, 1, 0, (), spec=request.spec, compiled=True))
        )
        assert len(graphs) == 1, exercise.id
        torch.testing.assert_close(compiled, eager, equal_nan=True)


@pytest.mark.gpu
def test_a_compiled_peer_is_timed_in_a_confined_worker(pool):
    rope, card = spec("tl_rope"), conditions_for(Settings(speed=True), "cuda").card
    case = rope.benchmark.speed_case
    program = capture(pool, rope, reference(rope), case).program
    with Cuda(pool, card) as gpu:
        timing = time_case(gpu, rope, replace(rope.benchmark, compiled=True), case, program)
    assert len(timing.peer_samples) == len(timing.samples) >= 5


def test_the_gpu_waits_longer_until_a_slow_host_is_in_time(monkeypatch):
    import torch

    from tilecamp.gpu import timing

    waits, needed = [], 5_000_000
    event = SimpleNamespace(
        record=lambda: None,
        synchronize=lambda: None,
        elapsed_time=lambda end: 1,
        query=lambda: waits[-1] < needed,
    )
    stand_in = SimpleNamespace(
        Generator=lambda device: None,
        zeros=lambda *sizes, **options: torch.zeros(1),
        float32=None,
        cuda=SimpleNamespace(
            Event=lambda enable_timing: event,
            get_device_properties=lambda number: SimpleNamespace(L2_cache_size=1),
        ),
    )
    monkeypatch.setattr(timing, "torch", stand_in)
    monkeypatch.setattr(timing, "keep_gpu_busy", waits.append)
    watch = timing.Stopwatch(SimpleNamespace(restore=lambda: None, poison=lambda: None))
    for _ in range(timing.WARM_UP_RUNS + 2):
        watch.elapsed([])
    assert waits[0] < needed <= waits[-2] == waits[-1] < 3 * needed

    needed = float("inf")
    for _ in range(20):
        watch.elapsed([])
    assert waits[-1] == timing.HEAD_START_CYCLES + timing.LONGEST_WAIT_CYCLES
