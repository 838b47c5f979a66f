"""The listed cases of tl_embedding_backward_atomic.

`tilecamp check .` adds drawn ones, as the grader does.

tl_embedding_backward_atomic 的公开用例。
`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [(256, 128, 16), (1, 1, 1), (301, 77, 13), (200, 130, 1001), (150, 40, 5)]


@pytest.mark.parametrize(("N", "D", "V"), SIZES)
def test_tl_embedding_backward_atomic(N, D, V):
    tilecamp.assert_passes("tl_embedding_backward_atomic", Path(__file__).parent, N=N, D=D, V=V)
