"""The listed cases of tl_cross_entropy. `tilecamp check .` adds drawn ones, as the grader does.

tl_cross_entropy 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 4, "V": 1024},
    {"M": 1, "V": 3},
    {"M": 5, "V": 1000},
    {"M": 8, "V": 700},
    {"M": 4, "V": 32000},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_cross_entropy(sizes):
    tilecamp.assert_passes("tl_cross_entropy", Path(__file__).parent, **sizes)
