"""The listed cases of nt_mend_noise. `tilecamp check .` adds drawn ones, as the grader does.

nt_mend_noise 的公开用例。`tilecamp check .` 会像评分时一样，再加上随机抽取的用例。
"""

from pathlib import Path

import pytest

import tilecamp

SIZES = [
    {"F": 16, "N": 300},
    {"F": 16, "N": 1024},
]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_nt_mend_noise(sizes):
    tilecamp.assert_passes("nt_mend_noise", Path(__file__).parent, **sizes)
