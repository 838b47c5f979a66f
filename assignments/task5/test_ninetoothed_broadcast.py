"""The listed cases of nt_broadcast. `tilecamp check .` adds drawn ones, as the grader does.

nt_broadcast 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 16, "N": 128},
    {"M": 3, "N": 7},
    {"M": 64, "N": 256},
    {"M": 37, "N": 300},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_broadcast(sizes):
    tilecamp.assert_passes("nt_broadcast", Path(__file__).parent, **sizes)
