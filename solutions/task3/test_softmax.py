"""The listed cases of tl_softmax. `tilecamp check .` adds drawn ones, as the grader does.

tl_softmax 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp


@pytest.mark.parametrize(("N", "M"), [(1, 1), (3, 7), (16, 256), (17, 513), (64, 4096), (1, 4)])
def test_tl_softmax(N, M):
    tilecamp.assert_passes("tl_softmax", Path(__file__).parent, N=N, M=M)
