"""Task 15: RMSNorm inside a product.  任务 15：把 RMSNorm 融合进矩阵乘向量。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_norm_gemv(x, gain, W, eps: float):
    """Return W @ (x / sqrt(mean(x ** 2) + eps) * gain), for x and gain (K,) and W (N, K), in one launch.

    只启动一次内核，返回 W @ (x / sqrt(mean(x ** 2) + eps) * gain)，其中 x 和 gain 是 (K,)，W 是 (N, K)。
    """
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # Step 1. The norm multiplies x by two things. Which of them can wait until after the product?
    #         归一化要给 x 乘上两样东西。其中哪一样可以等到乘完矩阵之后再乘？
    # Step 2. Every block reads all of x anyway. Let it sum the squares on the same walk.
    #         反正每个线程块都要读完整个 x，就让它在同一遍扫描里累加平方和。
    # Step 3. Reduce both sums, and finish each row.
    #         归约这两种累加值，再算出每一行的结果。
    ### BEGIN SOLUTION
    ROWS, WIDTH = 4, 1024

    with T.Kernel(T.ceildiv(N, ROWS), threads=128) as block:
        weights = T.alloc_fragment((ROWS, WIDTH), T.bfloat16)
        inputs = T.alloc_fragment((WIDTH,), T.float32)
        squares = T.alloc_fragment((WIDTH,), T.float32)
        sums = T.alloc_fragment((ROWS, WIDTH), T.float32)
        square_sum = T.alloc_fragment((1,), T.float32)
        totals = T.alloc_fragment((ROWS,), T.float32)
        T.clear(squares)
        T.clear(sums)

        for step in T.unroll(T.ceildiv(K, WIDTH)):
            T.copy(W[block * ROWS, step * WIDTH], weights)
            # The gain differs from column to column, so it must come before the sum.
            # 每一列的 gain 各不相同，所以必须在求和之前乘上。
            for j in T.Parallel(WIDTH):
                value = T.cast(x[step * WIDTH + j], T.float32)
                squares[j] += value * value
                inputs[j] = value * T.cast(gain[step * WIDTH + j], T.float32)
            for i, j in T.Parallel(ROWS, WIDTH):
                sums[i, j] += T.cast(weights[i, j], T.float32) * inputs[j]
        T.reduce_sum(squares, square_sum, dim=0)
        T.reduce_sum(sums, totals, dim=1)

        # The scale is one number, so it can come after. No weight had to wait for it.
        # 缩放系数只是一个数，可以最后再乘。这样，读权重就不用等它。
        scale = T.rsqrt(square_sum[0] / K + eps)
        for i in T.Parallel(ROWS):
            y[block * ROWS + i] = totals[i] * scale
    ### END SOLUTION

    return y


# Budget: one launch, with a block for every 32 rows or fewer. The threads share the work, and neighbouring
# threads read neighbouring weights. Move at most 3.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 行。线程必须分工，相邻的线程读相邻的权重。访存量不超过最小访
# 存量的 3.1 倍。
