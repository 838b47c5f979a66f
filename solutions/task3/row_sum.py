"""Task 3: the sum of each row in TileLang.  任务 3：用 TileLang 求每一行的和。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_row_sum(A, BLOCK_N: int, BLOCK_M: int):
    """Return the sum of each row of A. A block takes BLOCK_N rows, BLOCK_M columns at a time.

    返回 A 每一行的和。每个线程块负责 BLOCK_N 行，每次处理 BLOCK_M 列。
    """
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N,), T.float32)

    # Step 1. Give each block its rows, a fragment for one tile, and another for the sums so far.
    #         给每个线程块分配若干行，再准备两个 fragment：一个存放分块，一个存放到目前为止的和。
    # Step 2. A new fragment holds leftovers. What should the sums start from?
    #         新分配的 fragment 里是残留的旧数据。求和应该从什么值开始？
    # Step 3. Walk along the rows with T.serial. Copy each tile in, and reduce it with T.reduce_sum.
    #         用 T.serial 沿着行逐块扫描：读入一个分块，再用 T.reduce_sum 归约。
    # Step 4. Copy the finished sums to their place in B.
    #         把最终的和写到 B 中相应的位置。
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        row_sum = T.alloc_fragment((BLOCK_N,), T.float32)
        T.clear(row_sum)

        for step in T.serial(T.ceildiv(M, BLOCK_M)):
            # Cells past the edge read as zero, which is just what a sum needs.
            # 越界的格子读到 0，正适合求和。
            T.copy(A[block * BLOCK_N, step * BLOCK_M], tile)
            # dim=1 is the axis that disappears, and clear=False adds to what row_sum already holds.
            # dim=1 是归约后消失的维度；clear=False 表示加到 row_sum 已有的值上。
            T.reduce_sum(tile, row_sum, dim=1, clear=False)

        T.copy(row_sum, B[block * BLOCK_N])
    ### END SOLUTION

    return B


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one thread for each row, or one block for all rows. Do not add the
# elements one by one with atomics.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，每行只用一个线程、或所
# 有行只用一个线程块也会被扣分。不得用原子操作逐个累加元素。
