"""The listed cases of tl_row_sum. `tilecamp check .` adds drawn ones, as the grader does.

tl_row_sum 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 8, "M": 128},
    {"N": 3, "M": 7},
    {"N": 16, "M": 512},
    {"N": 19, "M": 300},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_row_sum(sizes):
    tilecamp.assert_passes("tl_row_sum", Path(__file__).parent, **sizes)
