"""The listed cases of nt_attention. `tilecamp check .` adds drawn ones, as the grader does.

nt_attention 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"B": 1, "H": 1, "S": 128, "D": 64},
    {"B": 2, "H": 3, "S": 256, "D": 32},
    {"B": 1, "H": 2, "S": 5, "D": 64},
    {"B": 1, "H": 2, "S": 150, "D": 64},
    {"B": 1, "H": 1, "S": 1024, "D": 64},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_attention(sizes):
    tilecamp.assert_passes("nt_attention", Path(__file__).parent, **sizes)
