"""The listed cases of tl_mend_equalise. `tilecamp check .` adds drawn ones, as the grader does.

tl_mend_equalise 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 2, "N": 160},
    {"M": 8, "N": 300},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_mend_equalise(sizes):
    tilecamp.assert_passes("tl_mend_equalise", Path(__file__).parent, **sizes)
