"""Task 15: the first half of an MLP in one launch.  任务 15：一次启动算完 MLP 的前一半。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_norm_swiglu(x, gain, W, eps: float):
    """Return silu(W[0] @ h) * (W[1] @ h), where h is the RMSNorm of x. W is (2, N, K).

    返回 silu(W[0] @ h) * (W[1] @ h)，其中 h 是 x 经过 RMSNorm 的结果，W 是 (2, N, K)。
    """
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((2, N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # Step 1. Which rows of W does y[n] need? Give them all to one block.
    #         y[n] 要用到 W 的哪几行？把它们都交给同一个线程块。
    # Step 2. Walk along those rows together, with the norm inside the product.
    #         同时扫描这几行，并把归一化融合进去。
    # Step 3. Finish both totals, and only then apply SwiGLU.
    #         先把两个总和都算完整，再做 SwiGLU。
    ### BEGIN SOLUTION
    ROWS, WIDTH = 2, 1024

    with T.Kernel(T.ceildiv(N, ROWS), threads=128) as block:
        # The block takes the same rows of both matrices, so neither product goes to global memory.
        # 线程块从两个矩阵里取相同的几行，所以两个乘积都不必写进全局内存。
        gate_weights = T.alloc_fragment((ROWS, WIDTH), T.bfloat16)
        up_weights = T.alloc_fragment((ROWS, WIDTH), T.bfloat16)
        inputs = T.alloc_fragment((WIDTH,), T.float32)
        squares = T.alloc_fragment((WIDTH,), T.float32)
        gate_sums = T.alloc_fragment((ROWS, WIDTH), T.float32)
        up_sums = T.alloc_fragment((ROWS, WIDTH), T.float32)
        square_sum = T.alloc_fragment((1,), T.float32)
        gates = T.alloc_fragment((ROWS,), T.float32)
        ups = T.alloc_fragment((ROWS,), T.float32)
        T.clear(squares)
        T.clear(gate_sums)
        T.clear(up_sums)

        first = block * ROWS
        for step in T.unroll(T.ceildiv(K, WIDTH)):
            T.copy(W[0, first, step * WIDTH], gate_weights)
            T.copy(W[1, first, step * WIDTH], up_weights)
            for j in T.Parallel(WIDTH):
                value = T.cast(x[step * WIDTH + j], T.float32)
                squares[j] += value * value
                inputs[j] = value * T.cast(gain[step * WIDTH + j], T.float32)
            for i, j in T.Parallel(ROWS, WIDTH):
                gate_sums[i, j] += T.cast(gate_weights[i, j], T.float32) * inputs[j]
                up_sums[i, j] += T.cast(up_weights[i, j], T.float32) * inputs[j]
        T.reduce_sum(squares, square_sum, dim=0)
        T.reduce_sum(gate_sums, gates, dim=1)
        T.reduce_sum(up_sums, ups, dim=1)

        # SiLU is not linear, so the norm's scale can wait no longer than this.
        # SiLU 不是线性的，所以归一化的系数最晚只能拖到这里。
        scale = T.rsqrt(square_sum[0] / K + eps)
        for i in T.Parallel(ROWS):
            gate = gates[i] * scale
            y[first + i] = gate * T.sigmoid(gate) * ups[i] * scale
    ### END SOLUTION

    return y


# Budget: one launch, with a block for every 32 results or fewer. The threads share the work, and
# neighbouring threads read neighbouring weights. Move at most 3.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 个结果。线程必须分工，相邻的线程读相邻的权重。访存量不超过最
# 小访存量的 3.1 倍。
