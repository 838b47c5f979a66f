"""Task 15: a product that adds the residual.  任务 15：顺便加上残差的矩阵乘向量。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemv_residual(x, W, residual):
    """Return residual + W @ x, for x (K,), W (N, K) and residual (N,), in one launch.

    只启动一次内核，返回 residual + W @ x，其中 x 是 (K,)，W 是 (N, K)，residual 是 (N,)。
    """
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    residual: T.Tensor((N,), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # Step 1. Start from a kernel for W @ x.
    #         从计算 W @ x 的内核写起。
    # Step 2. Add the residual once for each row, while the row's total is still in a register.
    #         趁每一行的总和还在寄存器里，给它加上残差，每行只加一次。
    ### BEGIN SOLUTION
    ROWS, WIDTH = 2, 1024

    with T.Kernel(T.ceildiv(N, ROWS), threads=128) as block:
        weights = T.alloc_fragment((ROWS, WIDTH), T.bfloat16)
        inputs = T.alloc_fragment((WIDTH,), T.bfloat16)
        sums = T.alloc_fragment((ROWS, WIDTH), T.float32)
        totals = T.alloc_fragment((ROWS,), T.float32)
        T.clear(sums)

        for step in T.unroll(T.ceildiv(K, WIDTH)):
            T.copy(W[block * ROWS, step * WIDTH], weights)
            T.copy(x[step * WIDTH], inputs)
            for i, j in T.Parallel(ROWS, WIDTH):
                sums[i, j] += T.cast(weights[i, j], T.float32) * T.cast(inputs[j], T.float32)
        T.reduce_sum(sums, totals, dim=1)

        # One more load and one more addition for each row, in place of a whole launch.
        # 每行多一次读取、一次加法，就省下了一整次内核启动。
        for i in T.Parallel(ROWS):
            row = block * ROWS + i
            y[row] = totals[i] + T.cast(residual[row], T.float32)
    ### END SOLUTION

    return y


# Budget: one launch, with a block for every 32 rows or fewer. The threads share the work, and neighbouring
# threads read neighbouring weights. Move at most 2.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 行。线程必须分工，相邻的线程读相邻的权重。访存量不超过最小访
# 存量的 2.1 倍。
