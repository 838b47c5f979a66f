"""The listed cases of tl_gemm_fp8. `tilecamp check .` adds drawn ones, as the grader does.

tl_gemm_fp8 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 64, "N": 128, "K": 128},
    {"M": 128, "N": 256, "K": 384},
    {"M": 1, "N": 128, "K": 256},
    {"M": 65, "N": 256, "K": 256},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_gemm_fp8(sizes):
    tilecamp.assert_passes("tl_gemm_fp8", Path(__file__).parent, **sizes)
