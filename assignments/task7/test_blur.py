"""The listed cases of tl_mend_blur. `tilecamp check .` adds drawn ones, as the grader does.

tl_mend_blur 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"H": 45, "W": 70},
    {"H": 96, "W": 160},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_mend_blur(sizes):
    tilecamp.assert_passes("tl_mend_blur", Path(__file__).parent, **sizes)
