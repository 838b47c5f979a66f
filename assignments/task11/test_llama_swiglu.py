"""The listed cases of llama_swiglu. `tilecamp check .` adds drawn ones, as the grader does.

llama_swiglu 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"B": 1, "S": 1, "N": 1536},
    {"B": 1, "S": 1, "N": 8192},
    {"B": 1, "S": 5, "N": 1536},
    {"B": 2, "S": 3, "N": 8192},
    {"B": 2, "S": 3, "N": 1536},
    {"B": 2, "S": 4, "N": 1536},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_swiglu(sizes):
    tilecamp.assert_passes("llama_swiglu", Path(__file__).parent, **sizes)
