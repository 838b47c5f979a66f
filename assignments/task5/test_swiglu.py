"""The listed cases of tl_swiglu. `tilecamp check .` adds drawn ones, as the grader does.

tl_swiglu 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 4, "N": 2048},
    {"M": 1, "N": 1},
    {"M": 3, "N": 7},
    {"M": 5, "N": 1537},
    {"M": 16, "N": 4096},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_swiglu(sizes):
    tilecamp.assert_passes("tl_swiglu", Path(__file__).parent, **sizes)
