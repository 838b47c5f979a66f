"""The listed cases of tl_warp_dot. `tilecamp check .` adds drawn ones, as the grader does.

tl_warp_dot 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 4, "M": 32},
    {"N": 8, "M": 256},
    {"N": 3, "M": 7},
    {"N": 10, "M": 300},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_warp_dot(sizes):
    tilecamp.assert_passes("tl_warp_dot", Path(__file__).parent, **sizes)
