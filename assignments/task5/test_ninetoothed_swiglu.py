"""The listed cases of nt_swiglu_packed. `tilecamp check .` adds drawn ones, as the grader does.

nt_swiglu_packed 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 4, "N": 4096},
    {"M": 3, "N": 14},
    {"M": 5, "N": 2200},
    {"M": 6, "N": 200},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_swiglu_packed(sizes):
    tilecamp.assert_passes("nt_swiglu_packed", Path(__file__).parent, **sizes)
