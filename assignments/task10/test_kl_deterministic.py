"""The listed cases of tl_kl_backward_deterministic. `tilecamp check .` adds drawn ones, as the grader does.

tl_kl_backward_deterministic 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 16, "K": 32, "D": 32, "V": 16},
    {"N": 3, "K": 3, "D": 1, "V": 7},
    {"N": 19, "K": 11, "D": 24, "V": 13},
    {"N": 10, "K": 8, "D": 16, "V": 101},
    {"N": 12, "K": 8, "D": 16, "V": 10},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_kl_backward_deterministic(sizes):
    tilecamp.assert_passes("tl_kl_backward_deterministic", Path(__file__).parent, **sizes)
