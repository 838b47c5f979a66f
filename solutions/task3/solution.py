"""Task 3: softmax in TileLang.  任务 3：用 TileLang 实现 softmax。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_softmax(A, BLOCK_N: int, BLOCK_M: int):
    """Return the softmax of each row of A. A block takes BLOCK_N rows, BLOCK_M columns at a time.

    返回 A 每一行的 softmax。每个线程块负责 BLOCK_N 行，每次处理 BLOCK_M 列。
    """
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)

    # Step 1. Give each block its rows, and a fragment to hold one tile of them.
    #         给每个线程块分配若干行，再用一个 fragment 存放其中的一个分块。
    # Step 2. Walk along the rows to find each one's maximum and its sum of exp(x - maximum).
    #         T.reduce_max and T.reduce_sum do this within a tile.
    #         沿着行逐块扫描，求出每行的最大值，以及 exp(x - 最大值) 的和。
    #         块内的归约可以用 T.reduce_max 和 T.reduce_sum。
    # Step 3. Walk along them again, and store the quotients.
    #         再扫描一遍，写出相除的结果。
    # Step 4. The last tile may stick out past the row. What do its extra cells hold?
    #         最后一个分块可能超出行尾。多出来的格子里是什么？
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=256) as block:
        # Cells past the edge read as -inf, which wins no maximum and adds nothing to a sum.
        # 越界的格子读到 -inf，它不会成为最大值，取指数后也不影响求和。
        T.annotate_safe_value({A: -T.infinity(T.float32)})
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        old_max = T.alloc_fragment((BLOCK_N,), T.float32)
        row_max = T.alloc_fragment((BLOCK_N,), T.float32)
        tile_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        row_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(row_max, -T.infinity(T.float32))
        T.clear(row_sum)

        # One pass finds both: whenever the maximum rises, the sum so far is scaled down to match.
        # 扫一遍就同时得到两者：最大值每变大一次，就把已有的和相应地缩小。
        for step in T.serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[block * BLOCK_N, step * BLOCK_M], tile)
            T.copy(row_max, old_max)
            T.reduce_max(tile, row_max, dim=1, clear=False)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp(tile[i, j] - row_max[i])
            T.reduce_sum(tile, tile_sum, dim=1)
            for i in T.Parallel(BLOCK_N):
                row_sum[i] = row_sum[i] * T.exp(old_max[i] - row_max[i]) + tile_sum[i]

        for step in T.serial(T.ceildiv(M, BLOCK_M)):
            # When a row fits in one tile, its exponentials are still in registers.
            # 如果一个分块装得下整行，它的指数值还留在寄存器里。
            if M > BLOCK_M:
                T.copy(A[block * BLOCK_N, step * BLOCK_M], tile)
                for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                    tile[i, j] = T.exp(tile[i, j] - row_max[i])
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] /= row_sum[i]
            T.copy(tile, B[block * BLOCK_N, step * BLOCK_M])
    ### END SOLUTION

    return B


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one thread for each row, or one block for all rows. Do not work out a
# row's sum again for each element.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，每行只用一个线程、或所
# 有行只用一个线程块也会被扣分。不得为每个元素重新计算整行的和。
