"""The chain of an element leads back to the inputs that it was made from, in every language."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import capture, reference, spec
from tile_bench import Out, build, kernel_source, launch
from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import cases_for, parse_token, tensor_bytes
from tilecamp.exercises.needs import is_emulated
from tilecamp.judge.case_data import case_data
from tilecamp.records.chain import OVERFLOW, PADDING, UNWRITTEN
from tilecamp.records.regions import spelled
from tilecamp.simulator.machine import Machine
from tilecamp.simulator.provenance.chain import chain_of
from tilecamp.simulator.provenance.flow import Flow
from tilecamp.simulator.provenance.slices import Slice, id_at
from tilecamp.simulator.provenance.what_if import Rework
from tilecamp.simulator.replay import input_storages, simulate, simulate_on

RAMP = np.arange(1, 41, dtype=np.float32)


def followed(body, grid=1, flow=None, **arguments):
    source = kernel_source(body, arguments, grid, threads=32)
    return launch(build(source), arguments, source, flow=flow or Flow())


def chain(result, *index):
    return chain_of(result.machine, result.views["B"], index)


def used(found):
    return [each.where for each in found.inputs]


def test_a_chain_has_each_statement_with_its_values_and_its_padding():
    result = followed(
        """
        tile = T.alloc_fragment((32,), "float32")
        total = T.alloc_fragment((1,), "float32")
        T.copy(A[bx * 32], tile)
        for i in T.Parallel(32):
            tile[i] = tile[i] + 1
        T.reduce_sum(tile, total, dim=0)
        B[bx] = total[0]
        """,
        grid=2,
        A=RAMP,
        B=Out((2,)),
    )
    found = chain(result, 1)
    assert [link.where for link in found.links] == [
        "B[1]",
        "total[0]",
        "tile[0:32]",
        "tile[0:32]",
        "A[32:40]",
    ]
    assert "T.copy" in result.source.splitlines()[found.links[-1].site.line - 1]
    assert [link.sources for link in found.links] == [(1,), (2,), (3,), (4,), ()]
    assert (found.element, used(found), found.is_whole) == ("B[1]", ["A[32:40]"], True)
    store, _, added, _, read = found.links
    assert (store.values, store.marks) == ((RAMP[32:].sum() + 32,), 0)
    assert added.values[7:9] == (41, 1)
    assert added.element_marks[7:9] == (0, PADDING)
    assert added.threads == tuple(range(32))
    assert set(added.blocks) == {1}
    assert read.elements[7:9] == (39, -1)


def test_an_overflow_is_marked_for_as_long_as_it_lasts():
    body = """
        half = T.alloc_var("float16")
        half = A[tx] * 2000
        B[tx] = 1 / half
        """
    result = followed(body, A=RAMP[8:], B=Out((32,)))
    assert [link.marks for link in chain(result, 31).links] == [0, OVERFLOW, 0]
    assert [link.marks for link in chain(result, 0).links] == [0, 0, 0]


def test_unwritten_memory_is_marked_wherever_it_goes():
    body = """
        tile = T.alloc_shared((32,), "float32")
        if tx < 30:
            tile[tx] = A[tx]
        twice = tile[tx] * 2
        if tx < 30:
            B[tx] = twice
        """
    nodes = followed(body, A=RAMP, B=Out((30,))).machine.flow.nodes
    moves = [node.move for node in nodes if node.move]
    (twice,) = (move for move in moves if move.place.name == "twice")
    assert np.flatnonzero(twice.items().marks & UNWRITTEN).tolist() == [30, 31]
    assert twice.threads().tolist() == list(range(32))
    assert moves[0].step < twice.step < moves[-1].step


WAYS = {
    "shuffle": ("B[tx] = T.shfl_down(A[tx], 3)", "A[8]"),
    "warp sum": ("B[tx] = T.warp_reduce_sum(A[tx])", "A[0:32]"),
    "choice by index": ("B[tx] = T.if_then_else(tx < 6, A[tx], A[tx + 1])", "A[5]"),
    "choice by value": ("B[tx] = T.if_then_else(A[39] > 0, A[tx], A[tx + 1])", "A[5], A[39]"),
    "index from memory": ("B[tx] = A[T.cast(A[tx], 'int32') * 2]", "A[5], A[12]"),
    "serial loop": ("B[tx] = 0\nfor k in T.serial(9):\n    B[tx] += A[k * 2]", "A[0:17:2]"),
    "atomics": ("B[tx] = 0\nT.sync_threads()\nT.atomic_add(B[tx // 4], A[tx])", "A[20:24]"),
    "scan": (
        "s = T.alloc_shared((32,), 'float32')\nT.copy(A[0], s)\nT.cumsum(s, dim=0)\nT.copy(s, B)",
        "A[0:6]",
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_that_a_value_can_take(way):
    body, expected = WAYS[way]
    result = followed(body, A=RAMP, B=Out((32,)))
    assert used(chain(result, 5)) == [expected]
    made = Slice(result.machine.flow, np.array([id_at(result.machine, result.views["B"], (5,))]))
    assert Rework(made).result()[0] == result["B"][5]


@pytest.mark.parametrize("flow", [{"wants": lambda launch, block: block == 1}, {"most_values": 40}])
def test_a_run_goes_on_where_it_is_not_followed(flow):
    result = followed("B[bx * 32 + tx] = A[tx] + bx", grid=3, flow=Flow(**flow), A=RAMP, B=Out((96,)))
    assert np.array_equal(result["B"], (RAMP[:32] + np.arange(3)[:, None]).ravel())
    assert [chain(result, at).is_whole for at in (0, 32, 64)] == [False, "wants" in flow, False]


def replayed(pool, exercise, case):
    """Following changes nothing, and the chain has all that is needed to work the element out again."""
    program, data = (
        capture(pool, exercise, reference(exercise), case).program,
        case_data(spec(exercise), case),
    )
    machine = Machine(input_storages(program, data.inputs), "sm_80", flow=Flow(10**8, 10**6))
    outcome, outputs = simulate_on(machine, program)
    plain, expected = simulate(program, data.inputs, "sm_80")
    assert outcome == plain
    assert all(a.tobytes() == b.tobytes() for a, b in zip(outputs, expected, strict=True))
    view = program.outputs[0]
    index = tuple(size * 2 // 3 for size in view.shape)
    (again,) = Rework(Slice(machine.flow, np.array([id_at(machine, view, index)]))).result()
    return chain_of(machine, view, index), again, data.expectation.values[0][index]


def test_a_chain_in_ninetoothed_passes_through_a_reduction(pool):
    found, again, right = replayed(pool, "nt_softmax", parse_token(spec("nt_softmax"), "N=3,M=50"))
    assert used(found) == ["scores[2, 0:50]"]
    assert found.links[-1].marks == PADDING
    assert again == pytest.approx(right, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("exercise", [name for name, each in EXERCISES.items() if not is_emulated(each)])
def test_every_simulated_reference_can_be_followed(pool, exercise):
    cases = sorted(cases_for(spec(exercise), 0), key=lambda case: tensor_bytes(spec(exercise), case))
    found, again, right = replayed(pool, exercise, cases[len(cases) // 4])
    assert found.links
    if not np.isnan(again) and found.is_whole and spec(exercise).tolerance:
        assert again == pytest.approx(right, rel=0.02, abs=0.02)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 23), min_size=1))
def test_a_region_is_spelled_as_the_indices_that_pick_it(positions):
    text = spelled("A", (2, 3, 4), np.array([*positions]))
    parts = eval(f"[{text.removesuffix('…')}]", {"A": np.arange(24).reshape(2, 3, 4)})
    named = {int(each) for part in parts for each in np.ravel(part)}
    assert named < positions if text.endswith("…") else named == positions
