"""The listed cases of tl_add. `tilecamp check .` adds drawn ones, as the grader does.

tl_add 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp


@pytest.mark.parametrize("N", [1, 127, 1024, 100003, 1048576])
def test_tl_add_1d(N):
    tilecamp.assert_passes("tl_add", Path(__file__).parent, N=N)
