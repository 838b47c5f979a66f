"""The listed cases of tr_gemm. `tilecamp check .` adds drawn ones, as the grader does.

tr_gemm 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 128, "N": 192, "K": 128},
    {"M": 65, "N": 129, "K": 73},
    {"M": 96, "N": 80, "K": 136},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tr_gemm(sizes):
    tilecamp.assert_passes("tr_gemm", Path(__file__).parent, **sizes)
