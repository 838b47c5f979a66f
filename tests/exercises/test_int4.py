"""The packing of 4-bit weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilecamp.exercises import int4


def test_a_word_holds_neighbours_in_its_two_halves():
    (word,) = int4.pack(np.array([0, 1, 2, 3, 4, 5, 6, 15], np.int32))
    assert (word.dtype, word.view(np.uint32)) == (np.int32, 0xF531_6420)


@given(st.lists(st.integers(-(2**31), 2**31 - 1), min_size=1, max_size=4))
def test_every_word_is_eight_levels(words):
    assert int4.pack(int4.unpack(np.array(words, np.int32))).tolist() == words


@pytest.mark.parametrize("group", [32, 128])
def test_a_weight_comes_back_within_half_a_step(group):
    weights = np.random.default_rng(0).standard_normal((3, 256), np.float32)
    weights[1, :128] = 0
    packed, scales = int4.quantise(weights, group=group)
    assert (packed.shape, scales.shape) == ((3, 32), (3, 256 // group))
    assert (abs(int4.dequantise(packed, scales) - weights) <= 0.5001 * scales.repeat(group, -1)).all()


def test_a_part_of_a_group_is_refused():
    with pytest.raises(ValueError, match="whole groups"):
        int4.quantise(np.ones((2, 200), np.float32))


@pytest.mark.slow
def test_pytorch_gives_the_same_words_and_weights():
    import torch

    weights = np.random.default_rng(0).standard_normal((3, 256)).astype(np.float16)
    ours, theirs = int4.quantise(weights), int4.quantise(torch.from_numpy(weights), torch)
    assert [each.tolist() for each in theirs] == [each.tolist() for each in ours]
    assert int4.dequantise(*theirs, torch).tolist() == int4.dequantise(*ours).tolist()
