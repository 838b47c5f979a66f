"""What the judge checks of a timed run, with a stand-in for the GPU."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tilecamp.exercises import EXERCISES
from tilecamp.exercises.cases import input_values
from tilecamp.exercises.results import Reference
from tilecamp.exercises.spec import Case
from tilecamp.judge.timing import COUPLED_POSITIONS, SAMPLES, time_case
from tilecamp.records.clues import Stop
from tilecamp.records.requests import Sample

CAUSAL, GEMM = EXERCISES["tl_causal_attention"], EXERCISES["tl_gemm"]
HEADS = Case({"B": 3, "H": 5, "S": 100, "D": 16})
PROGRAM = SimpleNamespace(launches=[SimpleNamespace(site=None)])


class StandIn:
    """Returns the slices that are asked for, from a result that `spoil` may have changed."""

    def __init__(self, exercise, case, spoil=lambda output: None):
        inputs = input_values(exercise, case)
        outputs = Reference(exercise, inputs).values
        spoil(outputs[-1])
        pairs = zip(outputs, exercise.outputs, strict=True)
        self.tensors = [*inputs, *(values.astype(each.dtype) for values, each in pairs)]

    def time(self, program, request, positions):
        samples = []
        for number in range(request.samples):
            self.slices = list(self.tensors)
            for at, spot_checked in enumerate(request.spot_checked):
                for axis, which in enumerate(spot_checked):
                    if which is not None:
                        self.slices[at] = self.slices[at].take(positions[which][number], axis)
            samples.append((Sample(2.0, 3.0), [bytearray(each.tobytes()) for each in self.slices]))
        return samples


def timed(exercise, case, gpu):
    return time_case(gpu, exercise, exercise.benchmark, case, PROGRAM)


def test_attention_is_checked_on_some_queries_of_one_whole_head():
    gpu = StandIn(CAUSAL, HEADS)
    timing = timed(CAUSAL, HEADS, gpu)
    assert (len(timing.samples), timing.microseconds, timing.peer_microseconds) == (SAMPLES, 2, 3)
    assert [each.shape for each in gpu.slices] == [*[(1, 1, 100, 16)] * 3, (1, 1, COUPLED_POSITIONS, 16)]


@pytest.mark.parametrize("where", [np.s_[0, 0, 0], np.s_[-1, -1, -1], np.s_[:, 1:-1, 30:60]])
def test_wrong_queries_are_found_at_both_ends_and_between(where):
    with pytest.raises(Stop) as stop:
        timed(CAUSAL, HEADS, StandIn(CAUSAL, HEADS, lambda output: output[where].fill(0)))
    assert stop.value.clue.key == "timed_output_wrong"


@pytest.mark.parametrize(
    ("name", "case"), [("tl_attention_backward", HEADS), ("tl_layer_norm_backward", Case({"M": 9, "N": 100}))]
)
def test_each_of_several_results_is_checked_along_a_coupled_axis(name, case):
    exercise = EXERCISES[name]
    gpu = StandIn(exercise, case)
    timed(exercise, case, gpu)
    assert all(COUPLED_POSITIONS in each.shape for each in gpu.slices[-3:])
    with pytest.raises(Stop):
        timed(exercise, case, StandIn(exercise, case, lambda output: output[-1:].fill(0)))


def test_a_missing_mask_is_found():
    unmasked = replace(CAUSAL, reference=EXERCISES["tl_flash_attention"].reference)
    with pytest.raises(Stop):
        timed(CAUSAL, HEADS, StandIn(unmasked, HEADS))


def test_independent_axes_are_cut_in_the_inputs_too(monkeypatch):
    monkeypatch.setattr("tilecamp.judge.timing.SPOT_CHECKED_ELEMENTS", 1)
    case = Case({"M": 20, "N": 30, "K": 8})
    gpu = StandIn(GEMM, case)
    timed(GEMM, case, gpu)
    assert [each.shape for each in gpu.slices] == [(4, 8), (8, 4), (4, 4)]
    with pytest.raises(Stop):
        timed(GEMM, case, StandIn(GEMM, case, lambda output: output[-1].fill(0)))
