"""The listed cases of tl_qkv_rope. `tilecamp check .` adds drawn ones, as the grader does.

tl_qkv_rope 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"R": 3, "G": 1, "D": 16, "K": 64, "S": 4},
    {"R": 8, "G": 2, "D": 16, "K": 576, "S": 7},
    {"R": 4, "G": 1, "D": 64, "K": 1024, "S": 16},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_qkv_rope(sizes):
    tilecamp.assert_passes("tl_qkv_rope", Path(__file__).parent, **sizes)
