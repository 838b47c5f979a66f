"""The listed cases of tr_from_ninetoothed. `tilecamp check .` adds drawn ones, as the grader does.

tr_from_ninetoothed 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 32, "N": 192},
    {"M": 37, "N": 100},
    {"M": 48, "N": 70},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_blend(sizes):
    tilecamp.assert_passes("tr_from_ninetoothed", Path(__file__).parent, **sizes)
