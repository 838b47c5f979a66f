"""The listed cases of nt_speed_decibels. `tilecamp check .` adds drawn ones, as the grader does.

nt_speed_decibels 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 1000},
    {"N": 65536},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_speed_decibels(sizes):
    tilecamp.assert_passes("nt_speed_decibels", Path(__file__).parent, **sizes)
