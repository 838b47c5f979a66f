"""Task 12: matrix multiplication in Triton.  任务 12：用 Triton 实现矩阵乘法。"""

import torch
import triton
import triton.language as tl


@triton.jit
def gemm_kernel(
    A,
    B,
    C,
    M,
    N,
    K,
    a_stride_0,
    a_stride_1,
    b_stride_0,
    b_stride_1,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """Compute one tile of C (M, N), which is contiguous, from A (M, K) and B (K, N).

    由 A (M, K) 和 B (K, N) 算出 C (M, N) 的一个分块。C 是连续存储的。
    """
    # Step 1. Find this block's rows and columns of C. The grid is in tr_gemm, below.
    #         求出本线程块负责 C 的哪些行和列。网格见下面的 tr_gemm。
    # Step 2. Start a tile of sums. Which dtype keeps a long sum of float16 products accurate?
    #         创建一个存放和的分块。要让很多个 float16 乘积之和保持准确，该用什么数据类型？
    # Step 3. Walk along K. Load a tile of A and one of B, and add their tl.dot to the sums.
    #         Each load has two edges to mask. What must the padding be?
    #         沿 K 方向遍历：各读入 A 和 B 的一个分块，把 tl.dot 的结果加到和上。
    #         每次读入都有两条边需要掩码。填充值应该是多少？
    # Step 4. Store the sums.
    #         写回总和。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


def tr_gemm(A, B, BLOCK_M, BLOCK_N, BLOCK_K, num_warps=4):
    """Return A @ B for float16 matrices of any shape and strides.

    返回 A @ B。两个 float16 矩阵的形状和步长都是任意的。
    """
    (M, K), N = A.shape, B.shape[1]
    C = torch.empty((M, N), dtype=torch.float16, device=A.device)
    grid = (triton.cdiv(M, BLOCK_M), triton.cdiv(N, BLOCK_N))
    strides, tile = (*A.stride(), *B.stride()), (BLOCK_M, BLOCK_N, BLOCK_K)
    # With three stages, later tiles are already loading while one pair is multiplied.
    # 三级流水线：一对分块相乘的同时，后面的分块已经在读入。
    gemm_kernel[grid](A, B, C, M, N, K, *strides, *tile, num_warps=num_warps, num_stages=3)
    return C


# Budget: one launch of several blocks, with no atomics. Tensor cores do the products, and the other units
# may do at most 40% as many operations as the products need. PyTorch may not copy or pad an input.
# 预算：只启动一次内核，使用多个线程块，不用原子操作。矩阵乘法必须由张量核心完成，其他单元的运算量不得超过
# 矩阵乘法所需的 40%。不得用 PyTorch 复制或填充输入。
