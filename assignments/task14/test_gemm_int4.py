"""The listed cases of tl_gemm_int4. `tilecamp check .` adds drawn ones, as the grader does.

tl_gemm_int4 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 16, "N": 64, "K": 128},
    {"M": 16, "N": 256, "K": 512},
    {"M": 1, "N": 70, "K": 256},
    {"M": 19, "N": 129, "K": 384},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_gemm_int4(sizes):
    tilecamp.assert_passes("tl_gemm_int4", Path(__file__).parent, **sizes)
