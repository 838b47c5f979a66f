"""The listed cases of llama_rope. `tilecamp check .` adds drawn ones, as the grader does.

llama_rope 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"B": 1, "S": 1, "H": 9, "D": 64},
    {"B": 1, "S": 1, "H": 3, "D": 64},
    {"B": 1, "S": 5, "H": 9, "D": 64},
    {"B": 2, "S": 3, "H": 1, "D": 128},
    {"B": 2, "S": 5, "H": 3, "D": 64},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_rope(sizes):
    tilecamp.assert_passes("llama_rope", Path(__file__).parent, **sizes)
