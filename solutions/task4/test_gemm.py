"""The listed cases of tl_gemm. `tilecamp check .` adds drawn ones, as the grader does.

tl_gemm 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp


@pytest.mark.parametrize(("M", "N", "K"), [(64, 64, 32), (128, 64, 96), (65, 129, 73), (256, 128, 128)])
def test_tl_gemm(M, N, K):
    tilecamp.assert_passes("tl_gemm", Path(__file__).parent, M=M, N=N, K=K)
