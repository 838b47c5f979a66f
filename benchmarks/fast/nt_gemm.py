"""Matrix multiplication in NineToothed, tuned for the H100.

The arrangement and the application are the clear answer's. The speed comes from the size of the tile:
one of 128 by 256 reads 3/8 of the bytes that tiles of 64 read for the same products.
"""

import functools

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor

MULTIPROCESSORS = 132
TILE_DEPTH = 64
LARGE = {"rows": 128, "columns": 256, "warps": 8}
"""Each thread holds 128 sums, which is half of its registers."""
SMALL = {"rows": 64, "columns": 64, "warps": 4}


def arrangement(lhs, rhs, output, rows, columns):
    """Give each block one tile of output, and the strips of tiles along K that it needs."""
    output_tiles = output.tile((rows, columns))
    grid_rows, grid_columns = output_tiles.shape

    lhs_strips = lhs.tile((rows, TILE_DEPTH)).tile((1, -1)).expand((-1, grid_columns))
    lhs_strips.dtype = lhs_strips.dtype.squeeze(0)

    rhs_strips = rhs.tile((TILE_DEPTH, columns)).tile((-1, 1)).expand((grid_rows, -1))
    rhs_strips.dtype = rhs_strips.dtype.squeeze(1)

    return lhs_strips, rhs_strips, output_tiles


def application(lhs, rhs, output):
    accumulator = ntl.zeros(output.shape, dtype=ntl.float32)
    for k in range(lhs.shape[0]):
        accumulator += ntl.dot(lhs[k], rhs[k])
    output = accumulator.to(ntl.float16)  # noqa: F841


@functools.cache
def make_kernel(rows, columns, warps):
    # With constant sizes, Triton works out the grid's divisions and much of each mask as it compiles.
    # The price is a compilation for each new shape.
    tensors = tuple(Tensor(2, shape_options={"constexpr": True}) for _ in range(3))
    arrange = functools.partial(arrangement, rows=rows, columns=columns)
    return ninetoothed.make(arrange, application, tensors, num_warps=warps, num_stages=3)


def nt_gemm(lhs, rhs):
    """Return lhs @ rhs for float16 matrices of any shape and strides."""
    M, N = lhs.shape[0], rhs.shape[1]
    output = torch.empty((M, N), dtype=torch.float16, device=lhs.device)

    # Large tiles pay only when there are enough of them to keep the GPU busy.
    fills_the_gpu = MULTIPROCESSORS * LARGE["rows"] * LARGE["columns"] <= M * N
    make_kernel(**(LARGE if fills_the_gpu else SMALL))(lhs, rhs, output)
    return output
