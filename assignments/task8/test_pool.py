"""The listed cases of tl_speed_pool. `tilecamp check .` adds drawn ones, as the grader does.

tl_speed_pool 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"H": 6, "W": 22, "C": 72},
    {"H": 32, "W": 64, "C": 64},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_speed_pool(sizes):
    tilecamp.assert_passes("tl_speed_pool", Path(__file__).parent, **sizes)
