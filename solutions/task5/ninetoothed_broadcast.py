"""Task 5: broadcasting in NineToothed.  任务 5：用九齿（NineToothed）实现广播。"""

import ninetoothed
import torch
from ninetoothed import Tensor

BLOCK_SIZE_M = 16
BLOCK_SIZE_N = 128


def arrangement(matrix, scale, shift, output):
    """Give each block a tile of matrix and output (M, N), and the pieces of scale (M,) and shift (N,) for it.

    给每个线程块分配 matrix 和 output (M, N) 的一个分块，以及与之对应的那一段 scale (M,) 和 shift (N,)。
    """
    # Step 1. Cut matrix and output into tiles. Their grid is the grid of blocks.
    #         把 matrix 和 output 切成分块。分块组成的网格就是线程块的网格。
    # Step 2. With unsqueeze, make scale a column and shift a row, and cut those into tiles.
    #         用 unsqueeze 把 scale 变成一列、把 shift 变成一行，再分别切成分块。
    # Step 3. Which blocks need the same piece? Repeat it with expand, until all outer shapes agree.
    #         Write -1 for the axis that stays as it is.
    #         哪些线程块需要同一段数据？用 expand 重复它，直到所有张量的最外层形状一致。不变的维度写 -1。
    ### BEGIN SOLUTION
    tile_shape = (BLOCK_SIZE_M, BLOCK_SIZE_N)
    output_tiles = output.tile(tile_shape)
    grid_rows, grid_columns = output_tiles.shape

    # expand copies nothing: every block in a row of the grid gets the same addresses in scale,
    # and every block in a column of the grid the same addresses in shift.
    # expand 不复制数据：网格同一行的线程块拿到 scale 的同一段地址，
    # 同一列的线程块拿到 shift 的同一段地址。
    scale_tiles = scale.unsqueeze(1).tile((BLOCK_SIZE_M, 1)).expand((-1, grid_columns))
    shift_tiles = shift.unsqueeze(0).tile((1, BLOCK_SIZE_N)).expand((grid_rows, -1))

    return matrix.tile(tile_shape), scale_tiles, shift_tiles, output_tiles
    ### END SOLUTION


def application(matrix, scale, shift, output):
    """Compute one tile of output.  计算 output 的一个分块。"""
    # Step 4. Within a block, tiles broadcast as PyTorch's tensors do.
    #         在线程块内部，分块之间的广播规则与 PyTorch 的张量相同。
    ### BEGIN SOLUTION
    # A column and a row stretch to the tile's shape in registers, with no further loads.
    # 一列和一行在寄存器里广播成分块的形状，不需要再读内存。
    output = matrix * scale + shift
    ### END SOLUTION


kernel = ninetoothed.make(arrangement, application, (Tensor(2), Tensor(1), Tensor(1), Tensor(2)), num_warps=4)


def nt_broadcast(matrix, scale, shift):
    """Return output[i, j] = matrix[i, j] * scale[i] + shift[j], in float32.

    返回 output[i, j] = matrix[i, j] * scale[i] + shift[j]，数据类型为 float32。
    """
    output = torch.empty(matrix.shape, dtype=matrix.dtype, device=matrix.device)
    kernel(matrix, scale, shift, output)
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分。
