"""The listed cases of tl_gemm_shared. `tilecamp check .` adds drawn ones, as the grader does.

tl_gemm_shared 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 32, "N": 64, "K": 16},
    {"M": 96, "N": 128, "K": 48},
    {"M": 33, "N": 65, "K": 23},
    {"M": 128, "N": 128, "K": 128},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_gemm_shared(sizes):
    tilecamp.assert_passes("tl_gemm_shared", Path(__file__).parent, **sizes)
