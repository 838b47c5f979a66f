"""Task 1: a copy in NineToothed.  任务 1：用九齿（NineToothed）复制矩阵。"""

import ninetoothed
import torch
from ninetoothed import Tensor

BLOCK_ROWS = 8
BLOCK_COLUMNS = 128


def arrangement(source, output):
    """Say which part of each matrix a block gets. They are symbols here, and hold no values.

    说明每个线程块拿到矩阵的哪一部分。这里的张量只是符号，不含数据。
    """
    # Step 1. Cut both matrices into tiles of BLOCK_ROWS by BLOCK_COLUMNS, and return them in order.
    #         把两个矩阵都切成 BLOCK_ROWS × BLOCK_COLUMNS 的分块，按参数的顺序返回。
    ### BEGIN SOLUTION
    # The tiles form a grid, and each place in that grid becomes a block.
    # 分块排成一个网格，网格里的每个位置对应一个线程块。
    rectangle = (BLOCK_ROWS, BLOCK_COLUMNS)
    return source.tile(rectangle), output.tile(rectangle)
    ### END SOLUTION


def application(source, output):
    """Say what one block does. Each parameter is now a single tile.

    说明一个线程块要做什么。这里的每个参数都只是一个分块。
    """
    # Step 2. Make the output's tile hold what the source's does.
    #         让输出分块得到源分块的内容。
    ### BEGIN SOLUTION
    # Naming a parameter loads its tile, and assigning to one stores it.
    # 用到一个参数，就会读入它的分块；给参数赋值，就会写回。
    output = source
    ### END SOLUTION


# Tensor(2) stands for any tensor with two dimensions.  Tensor(2) 代表任意二维张量。
kernel = ninetoothed.make(arrangement, application, (Tensor(2), Tensor(2)), num_warps=4)


def nt_copy(source):
    """Return a copy of a float32 matrix.  返回 float32 矩阵的副本。"""
    output = torch.empty_like(source)
    kernel(source, output)
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points. Return a new tensor, stored row by row, and not a view of the input.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分。必须返回按行
# 存储的新张量，不能返回输入的视图。
