"""The listed cases of tl_norm_gemv. `tilecamp check .` adds drawn ones, as the grader does.

tl_norm_gemv 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 5, "K": 576},
    {"N": 8, "K": 1024},
    {"N": 128, "K": 2048},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_norm_gemv(sizes):
    tilecamp.assert_passes("tl_norm_gemv", Path(__file__).parent, **sizes)
