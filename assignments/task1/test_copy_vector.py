"""The listed cases of tl_copy. `tilecamp check .` adds drawn ones, as the grader does.

tl_copy 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 128},
    {"N": 1024},
    {"N": 65536},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_copy(sizes):
    tilecamp.assert_passes("tl_copy", Path(__file__).parent, **sizes)
