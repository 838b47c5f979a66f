"""The listed cases of nt_gemm. `tilecamp check .` adds drawn ones, as the grader does.

nt_gemm 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp


@pytest.mark.parametrize(("M", "N", "K"), [(512, 512, 512), (65, 129, 73), (96, 80, 136)])
def test_nt_gemm(M, N, K):
    tilecamp.assert_passes("nt_gemm", Path(__file__).parent, M=M, N=N, K=K)
