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
        ### BEGIN SOLUTION
        # One spare column starts each row one bank later, so a column of 32 rows meets all 32 banks.
        # 多出的一列让每一行都往后错开一个 bank，于是一列的 32 行正好落在 32 个 bank 里。
        tile = T.alloc_shared((THREADS, BLOCK_N + 1), T.float32)
        ### STUDENTS GET
        # tile = T.alloc_shared((THREADS, BLOCK_N), T.float32)
        ### END SOLUTION
        peak = T.alloc_var(T.float32)
        deepest = T.alloc_var(T.float32)
        peak = -T.infinity(T.float32)

        for step in T.serial(T.ceildiv(N, BLOCK_N)):
            # The threads fetch a tile together.  所有线程合力读入一个分块。
            ### BEGIN SOLUTION
            # T.copy would take its size from the tile, and fetch the spare column too.
            # T.copy 会按分块的大小来拷贝，把多出的那一列也读进来。
            for i, j in T.Parallel(THREADS, BLOCK_N):
                tile[i, j] = A[block * THREADS + i, step * BLOCK_N + j]
            ### STUDENTS GET
            # T.copy(A[block * THREADS, step * BLOCK_N], tile)
            ### END SOLUTION

            # Then each walks along a row of its own.  然后各自沿着自己的那一行往前走。
            for j in T.serial(BLOCK_N):
                if step * BLOCK_N + j < N:
                    value = tile[thread, j]
                    peak = T.max(peak, value)
                    deepest = T.max(deepest, peak - value)

        B[block * THREADS + thread] = deepest

    return B


# Budget: at most 2 bank conflicts for each 32 elements of shared memory that are read or written. The
# kernel already meets the rest, and must go on meeting it: at most 1.1 times the least bytes; reads at
# least 70% coalesced; sectors worth at most 1.5 times the least bytes; and at most 48 operations for each
# element of A, counting a warp's idle threads too.
# 预算：每读写 32 个共享内存元素，bank 冲突不超过 2 次。其余几项现在就已达标，修改后也要保持：访存量不超
# 过理论最小值的 1.1 倍；读取的合并率不低于 70%；触及的扇区总字节数不超过理论最小值的 1.5 倍；A 的每个元
# 素平均不超过 48 次运算（线程束里闲置的线程也算在内）。
