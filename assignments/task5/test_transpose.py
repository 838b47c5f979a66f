"""The listed cases of tl_transpose. `tilecamp check .` adds drawn ones, as the grader does.

tl_transpose 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 64, "N": 64},
    {"M": 96, "N": 128},
    {"M": 3, "N": 7},
    {"M": 65, "N": 130},
    {"M": 128, "N": 256},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_transpose(sizes):
    tilecamp.assert_passes("tl_transpose", Path(__file__).parent, **sizes)
