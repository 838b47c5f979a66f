"""The listed cases of tl_decode_attention. `tilecamp check .` adds drawn ones, as the grader does.

tl_decode_attention 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"B": 1, "G": 1, "P": 1, "S": 64, "D": 32},
    {"B": 2, "G": 3, "P": 3, "S": 200, "D": 64},
    {"B": 1, "G": 1, "P": 8, "S": 128, "D": 128},
    {"B": 1, "G": 1, "P": 4, "S": 1024, "D": 64},
    {"B": 1, "G": 1, "P": 4, "S": 2048, "D": 64},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_decode_attention(sizes):
    tilecamp.assert_passes("tl_decode_attention", Path(__file__).parent, **sizes)
