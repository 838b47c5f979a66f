"""The listed cases of tr_softmax. `tilecamp check .` adds drawn ones, as the grader does.

tr_softmax 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"N": 8, "M": 256},
    {"N": 1, "M": 1},
    {"N": 3, "M": 7},
    {"N": 17, "M": 513},
    {"N": 1, "M": 4},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tr_softmax(sizes):
    tilecamp.assert_passes("tr_softmax", Path(__file__).parent, **sizes)
