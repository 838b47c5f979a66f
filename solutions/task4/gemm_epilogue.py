"""Task 4: a linear layer in one kernel.  任务 4：用一个内核算完一个线性层。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemm_epilogue(A, B, bias, BLOCK_M: int, BLOCK_N: int, BLOCK_K: int):
    """Return C = max(A @ B + bias, 0) in float16. There is one bias for each column.

    返回 C = max(A @ B + bias, 0)，类型是 float16。每一列有一个偏置。
    """
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    bias: T.Tensor((N,), T.float16)
    C = T.empty((M, N), T.float16)

    # Step 1. Compute one tile of A @ B in a float32 fragment, with T.gemm.
    #         用 T.gemm 在 float32 的 fragment 里算出 A @ B 的一个分块。
    # Step 2. Add the bias and apply max(x, 0) to the fragment. When is a sum ready for this?
    #         在 fragment 上加偏置，再取 max(x, 0)。累加和要到什么时候才能做这一步？
    # Step 3. Copy the tile out. This must be the only time that it is rounded to float16.
    #         把分块拷出去。整个过程只能在这里舍入一次到 float16。
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=128) as (column, row):
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.float16)
        b_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float16)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        T.clear(sums)

        for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=3):
            T.copy(A[row * BLOCK_M, step * BLOCK_K], a_tile)
            T.copy(B[step * BLOCK_K, column * BLOCK_N], b_tile)
            T.gemm(a_tile, b_tile, sums)

        # The epilogue. The sums are complete and still in registers, so only the bias has to be read.
        # 尾处理。累加已经完成，结果还在寄存器里，所以只需要再读偏置。
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            sums[i, j] = T.max(sums[i, j] + bias[column * BLOCK_N + j], 0)

        # The copy rounds to float16. Rounding sooner would lose a result that the bias nearly cancels.
        # 拷贝时舍入成 float16。如果提前舍入，与偏置几乎抵消的结果就会丢失。
        T.copy(sums, C[row * BLOCK_M, column * BLOCK_N])
    ### END SOLUTION

    return C


# Budget: one launch, and no scratch matrix in global memory; and tensor cores do the products. The other
# units may do at most 40% as many operations as the products need.
# 预算：只启动一次内核，不得在全局内存中另存中间矩阵；矩阵乘法必须由张量核心完成，其他单元的运算量不得超
# 过矩阵乘法所需的 40%。
