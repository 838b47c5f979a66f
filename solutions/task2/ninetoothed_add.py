"""Task 2: vector add in NineToothed.  任务 2：用九齿（NineToothed）实现向量加法。"""

import os

import ninetoothed
import torch
from ninetoothed import Tensor

if os.environ.get("NINETOOTHED_AUTOTUNE") == "1":
    # A symbol in place of a number: each power of two in the range is timed, and the fastest wins.
    # 用符号代替具体数值：范围内每个 2 的幂都会被计时，最快的胜出。
    BLOCK_SIZE = ninetoothed.block_size(lower_bound=256, upper_bound=1024)
else:
    BLOCK_SIZE = 1024


def arrangement(lhs, rhs, output):
    """Say how the three vectors are shared among blocks. They are symbols here, and hold no values.

    说明三个向量如何分给各个线程块。这里的张量只是符号，不含数据。
    """
    # Step 1. Cut each vector into tiles of BLOCK_SIZE elements with its tile method, which takes a shape.
    #         用张量的 tile 方法把每个向量切成含 BLOCK_SIZE 个元素的分块，它的参数是一个形状。
    # Step 2. Return the three arranged tensors, in the order of the parameters.
    #         按参数的顺序返回排布好的三个张量。
    ### BEGIN SOLUTION
    # Block i gets tile i of every tensor, so all three must be cut in the same way.
    # 第 i 个线程块拿到每个张量的第 i 个分块，所以三个张量的切法必须相同。
    tile_shape = (BLOCK_SIZE,)
    return lhs.tile(tile_shape), rhs.tile(tile_shape), output.tile(tile_shape)
    ### END SOLUTION


def application(lhs, rhs, output):
    """Say what one block does. Each parameter is now a single tile.

    说明一个线程块要做什么。这里的每个参数都只是一个分块。
    """
    # Step 3. Compute the tile of the result. Assigning to a parameter stores it; nothing is returned.
    #         算出结果分块。给参数赋值就是写回显存，不需要返回值。
    ### BEGIN SOLUTION
    # NineToothed masks the part of the last tile that sticks out, so the tail needs no code.
    # 最后一个分块超出的部分，九齿会用掩码挡住，所以尾部不需要另写代码。
    output = lhs + rhs
    ### END SOLUTION


# Tensor(1) stands for any tensor with one dimension. Four warps are 128 threads, so that in a tile
# of 1024 float16 elements each thread moves 16 bytes in one instruction.
# Tensor(1) 代表任意一维张量。4 个 warp 是 128 个线程：
# 分块含 1024 个 float16 时，每个线程用一条指令搬运 16 字节。
kernel = ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)), num_warps=4)


def nt_add_1d(lhs, rhs):
    """Return lhs + rhs for float16 vectors of any length.  返回任意长度 float16 向量之和 lhs + rhs。"""
    output = torch.empty_like(lhs)
    kernel(lhs, rhs, output)
    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each. A block for each element loses
# points, and so does one block for the whole of a large input.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算。每个线程块只算一个元素会被扣分，较大的输入全
# 交给一个线程块也会被扣分。
