"""Task 15: a matrix times a vector.  任务 15：矩阵乘向量。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemv(x, W):
    """Return W @ x, for x (K,) and W (N, K). All is bfloat16, and the products and sums are float32.

    返回 W @ x，其中 x 是 (K,)，W 是 (N, K)。张量都是 bfloat16，乘法和累加用 float32。
    """
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # Step 1. Give each block a few rows. How many blocks does that make for 2048 rows?
    #         每个线程块分几行。2048 行时一共有多少个线程块？
    # Step 2. Walk along the rows in wide tiles, so that neighbouring threads read neighbouring weights.
    #         沿着行逐块扫描，分块要宽，让相邻的线程读相邻的权重。
    # Step 3. Keep a sum for each cell of the tile, and reduce only once, after the loop.
    #         为分块里的每个位置各保留一个累加值，循环结束后只归约一次。
    ### BEGIN SOLUTION
    # Each of 128 threads takes 8 weights of a row, which is one load of 16 bytes.
    # 128 个线程各取一行中的 8 个权重，正好是一次 16 字节的读取。
    ROWS, WIDTH = 2, 1024

    with T.Kernel(T.ceildiv(N, ROWS), threads=128) as block:
        weights = T.alloc_fragment((ROWS, WIDTH), T.bfloat16)
        inputs = T.alloc_fragment((WIDTH,), T.bfloat16)
        sums = T.alloc_fragment((ROWS, WIDTH), T.float32)
        totals = T.alloc_fragment((ROWS,), T.float32)
        T.clear(sums)

        # Unrolled, the loads of a later step need not wait for the sums of an earlier one.
        # 展开之后，后一步的读取不必等前一步算完。
        for step in T.unroll(T.ceildiv(K, WIDTH)):
            T.copy(W[block * ROWS, step * WIDTH], weights)
            T.copy(x[step * WIDTH], inputs)
            for i, j in T.Parallel(ROWS, WIDTH):
                sums[i, j] += T.cast(weights[i, j], T.float32) * T.cast(inputs[j], T.float32)

        T.reduce_sum(sums, totals, dim=1)
        T.copy(totals, y[block * ROWS])
    ### END SOLUTION

    return y


# Budget: one launch, with a block for every 32 rows or fewer. The threads share the work, and neighbouring
# threads read neighbouring weights. Move at most 2.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 行。线程必须分工，相邻的线程读相邻的权重。访存量不超过最小访
# 存量的 2.1 倍。
