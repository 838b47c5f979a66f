"""The listed cases of tl_next_token. `tilecamp check .` adds drawn ones, as the grader does.

tl_next_token 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"V": 256, "K": 576},
    {"V": 1000, "K": 64},
    {"V": 5000, "K": 32},
    {"V": 49152, "K": 8},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_next_token(sizes):
    tilecamp.assert_passes("tl_next_token", Path(__file__).parent, **sizes)
