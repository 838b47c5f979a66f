"""Task 14: 8-bit floats with block scales.  任务 14：带分块缩放因子的 8 位浮点数。"""

import tilelang
import tilelang.language as T

GROUP = 128


@tilelang.jit
def tl_gemm_fp8(A, B, a_scales, b_scales, BLOCK_M: int):
    """Return C = A @ B.T in bfloat16, with the scales applied. A block computes BLOCK_M by 128 of it.

    返回乘上缩放因子之后的 C = A @ B.T，结果是 bfloat16。每个线程块计算其中 BLOCK_M × 128 的一块。

        A[m, k] -> A[m, k] * a_scales[k // 128, m]
        B[n, k] -> B[n, k] * b_scales[n // 128, k // 128]
    """
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float8_e4m3fn)
    B: T.Tensor((N, K), T.float8_e4m3fn)
    a_scales: T.Tensor((K // GROUP, M), T.float32)
    b_scales: T.Tensor((N // GROUP, K // GROUP), T.float32)
    C = T.empty((M, N), T.bfloat16)

    # Step 1. Start a block for each tile of C. The shared tiles stay in 8 bits.
    #         C 的每个分块对应一个线程块。共享内存中的分块保持 8 位。
    # Step 2. Walk along K, and multiply the tiles with T.gemm. How far can it sum before a scale changes?
    #         沿 K 方向循环，用 T.gemm 把分块相乘。在缩放因子改变之前，它最多能累加多远？
    # Step 3. Scale that product, and add it to the float32 sums.
    #         给这一段乘积乘上缩放因子，再加到 float32 的累加和上。
    # Step 4. Copy the sums out to C.
    #         把累加结果拷回 C。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return C


# Budget: tensor cores do the products, on 8-bit numbers. The other units may do at most 40% as many
# operations as the products need. More than 128 rows take more than one block.
# 预算：矩阵乘法必须由张量核心直接对 8 位的数完成，其他单元的运算量不得超过矩阵乘法所需的 40%。
# 超过 128 行时要用多个线程块。
