"""The listed cases of nt_rope. `tilecamp check .` adds drawn ones, as the grader does.

nt_rope 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"B": 1, "S": 8, "H": 1, "D": 64},
    {"B": 2, "S": 3, "H": 8, "D": 128},
    {"B": 1, "S": 1, "H": 1, "D": 2},
    {"B": 3, "S": 2, "H": 9, "D": 48},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_rope(sizes):
    tilecamp.assert_passes("nt_rope", Path(__file__).parent, **sizes)
