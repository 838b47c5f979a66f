"""The listed cases of tl_attention_backward. `tilecamp check .` adds drawn ones, as the grader does.

tl_attention_backward 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"B": 1, "H": 1, "S": 64, "D": 64},
    {"B": 2, "H": 2, "S": 128, "D": 32},
    {"B": 1, "H": 1, "S": 1, "D": 32},
    {"B": 1, "H": 2, "S": 150, "D": 64},
    {"B": 1, "H": 1, "S": 512, "D": 32},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_attention_backward(sizes):
    tilecamp.assert_passes("tl_attention_backward", Path(__file__).parent, **sizes)
