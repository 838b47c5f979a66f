"""The listed cases of tl_gemm_tuned. `tilecamp check .` adds drawn ones, as the grader does.

tl_gemm_tuned 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 1, "N": 40, "K": 24},
    {"M": 65, "N": 129, "K": 73},
    {"M": 256, "N": 256, "K": 512},
    {"M": 1536, "N": 1536, "K": 128},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_gemm_tuned(sizes):
    tilecamp.assert_passes("tl_gemm_tuned", Path(__file__).parent, **sizes)
