"""The listed cases of tl_layer_norm_backward. `tilecamp check .` adds drawn ones, as the grader does.

tl_layer_norm_backward 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"M": 16, "N": 256},
    {"M": 1, "N": 1},
    {"M": 13, "N": 100},
    {"M": 128, "N": 512},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_tl_layer_norm_backward(sizes):
    tilecamp.assert_passes("tl_layer_norm_backward", Path(__file__).parent, **sizes)
