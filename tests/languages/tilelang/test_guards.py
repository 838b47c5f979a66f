"""Which indices of a global tensor the compiler guards."""

import numpy as np
import pytest

from tile_bench import Out, build, kernel_source, simulate
from tilecamp.languages.tilelang.lowering import lower

TENSORS = {"A": np.arange(7, dtype=np.float32), "I": np.full(4, 9, np.int32), "B": Out((2, 128))}
# Each way to name an index past the end of A, the blocks in the grid, and whether the read is guarded.
INDICES = [
    ("at = tx % 32", 1, True),
    ("at = T.get_lane_idx()", 2, False),
    ("lane = T.get_lane_idx()\nat = (lane & 15) * 2", 2, False),
    ("at = bx * 4 + T.get_warp_idx() + 6", 1, False),
    ("at = bx * 4 + T.get_warp_idx() + 6", 2, True),
    ("at = bx // 2 + 9", 2, False),
    ("at = tx // 128 + 9", 2, False),
    ("at = I[0]", 1, True),
    ("at = T.alloc_var(T.int32)\nat = T.get_lane_idx()", 1, True),
    ("at = T.shfl_xor(T.get_lane_idx(), 1)", 1, True),
    ("at = T.warp_reduce_sum(T.int32(1))", 1, True),
]
each_index = pytest.mark.parametrize(("named", "grid", "is_guarded"), INDICES)


def body(named):
    return f"{named}\nB[bx, tx] = A[at]"


@each_index
def test_only_an_index_with_a_variable_is_guarded(named, grid, is_guarded):
    assert simulate(body(named), grid=grid, **TENSORS).keys == ([] if is_guarded else ["global_out_of_range"])


@pytest.mark.slow
@each_index
def test_the_compiler_guards_the_same(named, grid, is_guarded):
    source = lower(build(kernel_source(body(named), TENSORS, grid)), {}, "sm_80").kernel_source
    assert ("if (" in source.split("__launch_bounds__")[1]) == is_guarded
