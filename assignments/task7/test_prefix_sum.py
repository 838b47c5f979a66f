"""The listed cases of tl_mend_prefix_sum. `tilecamp check .` adds drawn ones, as the grader does.

tl_mend_prefix_sum 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 1, "N": 256},
    {"M": 8, "N": 1000},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_mend_prefix_sum(sizes):
    tilecamp.assert_passes("tl_mend_prefix_sum", Path(__file__).parent, **sizes)
