"""The listed cases of nt_row_max. `tilecamp check .` adds drawn ones, as the grader does.

nt_row_max 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 8, "M": 256},
    {"N": 3, "M": 7},
    {"N": 17, "M": 513},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_row_max(sizes):
    tilecamp.assert_passes("nt_row_max", Path(__file__).parent, **sizes)
