"""The listed cases of tl_rms_norm. `tilecamp check .` adds drawn ones, as the grader does.

tl_rms_norm 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 4, "N": 1024},
    {"M": 1, "N": 1},
    {"M": 5, "N": 576},
    {"M": 4, "N": 128},
    {"M": 2, "N": 4096},
    {"M": 8, "N": 16384},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_rms_norm(sizes):
    tilecamp.assert_passes("tl_rms_norm", Path(__file__).parent, **sizes)
