"""Task 8: the deepest fall of each series.  任务 8：每条序列的最大回撤。"""

import tilelang
import tilelang.language as T

THREADS = 128
BLOCK_N = 32


@tilelang.jit
def tl_speed_drawdown(A):
    """Return, for each row, the most by which a value lies below the largest value up to it.

    对每一行，返回其中的值比它之前（含自身）的最大值最多低了多少。
    """
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)

    # Step 1. Run tilecamp.profile. Global memory is used perfectly, so where does the time go?
    #         运行 tilecamp.profile。全局内存的用法已经无可挑剔，那么时间花在了哪里？
    # Step 2. On the hottest line, work out which bank threads 0, 1 and 2 each ask for.
    #         在最耗时的那一行，算一算 0、1、2 号线程各自访问哪个 bank。
    # Step 3. Spread them out, and keep the reads of A coalesced.
    #         让它们错开，同时保持对 A 的读取是合并访存。
    with T.Kernel(T.ceildiv(M, THREADS), threads=THREADS) as block:
        thread = T.get_thread_binding()
        tile = T.alloc_shared((THREADS, BLOCK_N), T.float32)
        peak = T.alloc_var(T.float32)
        deepest = T.alloc_var(T.float32)
        peak = -T.infinity(T.float32)

        for step in T.serial(T.ceildiv(N, BLOCK_N)):
            # The threads fetch a tile together.  所有线程合力读入一个分块。
            T.copy(A[block * THREADS, step * BLOCK_N], tile)

            # Then each walks along a row of its own.  然后各自沿着自己的那一行往前走。
            for j in T.serial(BLOCK_N):
                if step * BLOCK_N + j < N:
                    value = tile[thread, j]
                    peak = T.max(peak, value)
                    deepest = T.max(deepest, peak - value)

        B[block * THREADS + thread] = deepest

    return B
