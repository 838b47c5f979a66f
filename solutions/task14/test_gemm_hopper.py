"""The listed cases of tl_gemm_hopper. `tilecamp check .` adds drawn ones, as the grader does.

tl_gemm_hopper 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 64, "N": 64, "K": 128},
    {"M": 65, "N": 136, "K": 328},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_gemm_hopper(sizes):
    tilecamp.assert_passes("tl_gemm_hopper", Path(__file__).parent, **sizes)
