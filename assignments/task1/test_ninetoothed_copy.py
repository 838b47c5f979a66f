"""The listed cases of nt_copy. `tilecamp check .` adds drawn ones, as the grader does.

nt_copy 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 8, "N": 128},
    {"M": 64, "N": 512},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_copy(sizes):
    tilecamp.assert_passes("nt_copy", Path(__file__).parent, **sizes)
