"""The listed cases of tl_speed_drawdown. `tilecamp check .` adds drawn ones, as the grader does.

tl_speed_drawdown 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 100, "N": 72},
    {"M": 512, "N": 128},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_speed_drawdown(sizes):
    tilecamp.assert_passes("tl_speed_drawdown", Path(__file__).parent, **sizes)
