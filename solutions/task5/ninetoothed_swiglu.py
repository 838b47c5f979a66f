"""Task 5: SwiGLU on a packed tensor, in NineToothed.  任务 5：用九齿（NineToothed）对拼接的张量求 SwiGLU。"""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor

BLOCK_SIZE = 1024


def arrangement(gate, up, output):
    """Give each block BLOCK_SIZE elements of one row of each matrix.

    给每个线程块分配各矩阵同一行中的 BLOCK_SIZE 个元素。
    """
    # Step 1. Cut the three matrices into tiles. NineToothed takes each one's strides from the call.
    #         把三个矩阵切成分块。九齿会在调用时读取每个张量的步长。
    ### BEGIN SOLUTION
    tile_shape = (1, BLOCK_SIZE)
    return gate.tile(tile_shape), up.tile(tile_shape), output.tile(tile_shape)
    ### END SOLUTION


def application(gate, up, output):
    """Store silu(gate) * up for one tile.  写回一个分块的 silu(gate) * up。"""
    # Step 2. Widen to float32 with ntl.cast, and work out the formula. The store rounds to bfloat16.
    #         用 ntl.cast 转成 float32，再按公式计算。写回时会自动舍入到 bfloat16。
    ### BEGIN SOLUTION
    x = ntl.cast(gate, ntl.float32)
    silu = x / (1 + ntl.exp(-x))
    output = silu * ntl.cast(up, ntl.float32)
    ### END SOLUTION


kernel = ninetoothed.make(arrangement, application, (Tensor(2), Tensor(2), Tensor(2)), num_warps=4)


def nt_swiglu_packed(packed):
    """Return silu(gate) * up, where gate is the left half of packed (M, N) and up is the right half.

    返回 silu(gate) * up，其中 gate 是 packed (M, N) 的左半边，up 是右半边。
    """
    # Step 3. Get gate and up without copying an element. packed may have any strides.
    #         取出 gate 和 up，但不要复制任何元素。packed 的步长是任意的。
    # Step 4. Allocate the bfloat16 result (M, N / 2), launch the kernel, and return the result.
    #         分配 bfloat16 的结果 (M, N / 2)，启动内核，再返回结果。
    ### BEGIN SOLUTION
    rows, half = packed.shape[0], packed.shape[1] // 2
    # A slice is a view. Both halves keep packed's memory and strides, and differ only in where they start.
    # 切片是视图。两半都沿用 packed 的内存和步长，只是起点不同。
    gate, up = packed[:, :half], packed[:, half:]
    output = torch.empty((rows, half), dtype=packed.dtype, device=packed.device)
    kernel(gate, up, output)
    return output
    ### END SOLUTION


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分。
