"""The listed cases of tl_speed_distances. `tilecamp check .` adds drawn ones, as the grader does.

tl_speed_distances 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"K": 19, "M": 70, "N": 100},
    {"K": 128, "M": 128, "N": 128},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_speed_distances(sizes):
    tilecamp.assert_passes("tl_speed_distances", Path(__file__).parent, **sizes)
