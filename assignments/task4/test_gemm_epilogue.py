"""The listed cases of tl_gemm_epilogue. `tilecamp check .` adds drawn ones, as the grader does.

tl_gemm_epilogue 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 64, "N": 64, "K": 32},
    {"M": 65, "N": 129, "K": 73},
    {"M": 128, "N": 192, "K": 96},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_gemm_epilogue(sizes):
    tilecamp.assert_passes("tl_gemm_epilogue", Path(__file__).parent, **sizes)
