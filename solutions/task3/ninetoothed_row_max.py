"""Task 3: the maximum of each row in NineToothed.  任务 3：用九齿（NineToothed）求每一行的最大值。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Symbol, Tensor

# The length of a row, which each call supplies. NineToothed rounds a tile up to a power of two.
# 一行的长度，每次调用时传入。九齿会把分块的长度向上取整到 2 的幂。
WIDTH = Symbol("WIDTH", constexpr=True)


def tensors():
    """Return one Tensor for matrix, and one for output.  返回分别描述 matrix 和 output 的两个 Tensor。"""
    # Step 1. A row of 7 elements sits in a tile of 8. What should the eighth cell hold? Say so with other=.
    #         含 7 个元素的一行会放进长度为 8 的分块。第 8 个格子里应该是什么？用 other= 指定。
    ### BEGIN SOLUTION
    # Zero would beat every negative element. Minus infinity beats none.
    # 0 比所有负数都大，负无穷则不比任何数大。
    return Tensor(2, other=float("-inf")), Tensor(1)
    ### END SOLUTION


def arrangement(matrix, output, WIDTH=WIDTH):
    """Give each block one whole row of matrix (N, M), and one element of output (N,).

    给每个线程块分配 matrix (N, M) 的一整行，以及 output (N,) 的一个元素。
    """
    # Step 2. Cut both into tiles. Their outer shapes must agree: squeeze drops an axis of length 1.
    #         把两个张量都切成分块。它们的最外层形状必须一致：squeeze 可以去掉长度为 1 的维度。
    ### BEGIN SOLUTION
    # One tile spans a row, so the grid of tiles is (N, 1), and without its second axis it is output's.
    # 一个分块就是一整行，所以网格是 (N, 1)；去掉第二维，就和 output 的网格一致了。
    return matrix.tile((1, WIDTH)).squeeze(1), output.tile((1,))
    ### END SOLUTION


def application(matrix, output):
    """Store the largest element of one row.  写回一行中最大的元素。"""
    # Step 3. Reduce the tile with ntl.max.
    #         用 ntl.max 对分块做归约。
    ### BEGIN SOLUTION
    output = ntl.max(matrix, axis=1)
    ### END SOLUTION


kernel = ninetoothed.make(arrangement, application, tensors(), num_warps=4)


def nt_row_max(matrix):
    """Return the maximum of each row of a float32 matrix.  返回 float32 矩阵每一行的最大值。"""
    output = torch.empty(matrix.shape[0], dtype=matrix.dtype, device=matrix.device)
    kernel(matrix, output, WIDTH=matrix.shape[1])
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分。
