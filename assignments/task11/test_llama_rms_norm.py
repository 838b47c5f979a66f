"""The listed cases of llama_rms_norm. `tilecamp check .` adds drawn ones, as the grader does.

llama_rms_norm 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"B": 1, "S": 1, "N": 576},
    {"B": 1, "S": 1, "N": 2048},
    {"B": 1, "S": 5, "N": 576},
    {"B": 2, "S": 3, "N": 2048},
    {"B": 2, "S": 3, "N": 576},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_rms_norm(sizes):
    tilecamp.assert_passes("llama_rms_norm", Path(__file__).parent, **sizes)
