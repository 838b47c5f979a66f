"""The listed cases of tl_warp_top_k. `tilecamp check .` adds drawn ones, as the grader does.

tl_warp_top_k 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 4, "K": 1, "M": 32},
    {"N": 8, "K": 8, "M": 256},
    {"N": 3, "K": 7, "M": 7},
    {"N": 10, "K": 4, "M": 300},
    {"N": 4, "K": 6, "M": 64},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_warp_top_k(sizes):
    tilecamp.assert_passes("tl_warp_top_k", Path(__file__).parent, **sizes)
