"""A kernel that the simulator cannot run loses the same marks with a GPU as without, and learns the cause."""

from dataclasses import replace

import numpy as np
import pytest

from support import COMPILED, explained, judge, mistaken, reference
from tilecamp.gpu.client import Cuda
from tilecamp.gpu.discovery import Card
from tilecamp.judge import examiner
from tilecamp.judge.conditions import conditions_for
from tilecamp.records.clues import clue
from tilecamp.records.outcome import Outcome
from tilecamp.records.settings import Settings
from tilecamp.simulator.client import Replayed, stopped

pytestmark = pytest.mark.slow
HOPPER = "tl_gemm_hopper"
RACE = "slot given back just before the wait"
DEADLOCK = "producer waits on its first lap"


def lucky(program, inputs):
    pairs = zip(inputs, program.inputs, strict=True)
    left, right = (np.frombuffer(data, np.float16).reshape(given.view.shape) for data, given in pairs)
    return Replayed(Outcome(finished=True), [(left.astype(float) @ right.astype(float)).astype(np.float16)])


def hangs(program, inputs):
    return stopped(clue("gpu_hang", limit=20))


@pytest.fixture
def on_stand_in(pool, monkeypatch):
    """Judges an answer to the Hopper exercise on a card that does as `behaviour` says."""

    def run(source, behaviour):
        monkeypatch.setattr(examiner, "QuietCuda", lambda pool, card, *_: Cuda(pool, card))
        monkeypatch.setattr(Cuda, "prepare", lambda gpu, programs: None)
        monkeypatch.setattr(Cuda, "replay", lambda gpu, program, inputs, choice: behaviour(program, inputs))
        card = Card("A card", "sm_90", "0", 1, 1)
        return judge(pool, HOPPER, source, conditions=replace(COMPILED, card=card))

    return run


@pytest.mark.parametrize("small_bytes", [examiner.SMALL_BYTES, 0], ids=["emulated", "only counted"])
def test_a_race_fails_although_the_gpu_was_lucky(on_stand_in, monkeypatch, small_bytes):
    monkeypatch.setattr(examiner, "SMALL_BYTES", small_bytes)
    result = on_stand_in(mistaken(HOPPER, RACE), lucky)
    assert (result.verdict, result.points) == ("fail", 3), explained(result)
    assert {each.kind for each in result.findings} == {"race"}


def test_a_hang_on_the_gpu_is_given_its_line(on_stand_in):
    first = on_stand_in(mistaken(HOPPER, DEADLOCK), hangs).findings[0]
    assert first.kind == "deadlock"
    assert first.line


def test_a_right_answer_still_passes(on_stand_in):
    result = on_stand_in(reference(HOPPER), lucky)
    assert (result.points, result.findings) == (10, ())


@pytest.mark.gpu
def test_the_race_fails_on_a_real_gpu(pool):
    result = judge(pool, HOPPER, mistaken(HOPPER, RACE), conditions=conditions_for(Settings(), "cuda"))
    assert (result.verdict, result.points) == ("fail", 3), explained(result)
    assert result.findings[0].kind == "race"
