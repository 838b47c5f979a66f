"""The listed cases of nt_add. `tilecamp check .` adds drawn ones, as the grader does.

nt_add 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp


@pytest.mark.parametrize("N", [98432])
def test_nt_add_1d(N):
    tilecamp.assert_passes("nt_add", Path(__file__).parent, N=N)
