"""Task 12: what NineToothed generates, in plain Triton.  任务 12：用纯 Triton 写出九齿生成的内核。"""

import torch
import triton
import triton.language as tl


@triton.jit
def blend_kernel(
    first,
    second,
    shares,
    output,
    M,
    N,
    first_stride_0,
    first_stride_1,
    second_stride_0,
    second_stride_1,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    """Compute one tile of output. The first four parameters are addresses, and know no shape.

    计算 output 的一个分块。前四个参数只是地址，不带形状信息。
    """
    # Step 1. Find this block's rows, as a column of offsets, and its columns, as a row of offsets.
    #         求出本线程块负责的行号（排成一列）和列号（排成一行）。
    # Step 2. Which positions of the tile are inside the matrix? That is the mask.
    #         分块中哪些位置落在矩阵之内？这就是掩码。
    # Step 3. Load a tile of first and of second, each with its own strides, and a piece of shares.
    #         分别按各自的步长读入 first 和 second 的分块，再读入 shares 的一段。
    # Step 4. Store the blend. Both shares and output are contiguous.
    #         写回混合的结果。shares 和 output 都是连续存储的。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


def blend(first, second, shares, BLOCK_M, BLOCK_N):
    """Return first + shares * (second - first), for (M, N) matrices of any strides and shares of (N,).

    返回 first + shares * (second - first)。两个矩阵的形状是 (M, N)，步长任意；shares 的形状是 (N,)。
    """
    M, N = first.shape
    output = torch.empty((M, N), dtype=first.dtype, device=first.device)

    # Step 5. Launch a block for each tile, with kernel[grid](arguments).
    #         用 kernel[grid](参数) 启动内核，每个分块对应一个线程块。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return output


# Budget: a tile is large enough to give a warp's 32 threads an element each, and a large input needs more
# than one block. PyTorch may not copy an input.
# 预算：分块要足够大，让线程束的 32 个线程各有一个元素可算；较大的输入不能只用一个线程块。不得用 PyTorch
# 复制输入。
