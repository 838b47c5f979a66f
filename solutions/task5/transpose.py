"""Task 5: a coalesced transpose in TileLang.  任务 5：用 TileLang 实现合并访存的转置。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_transpose(A, BLOCK_M: int, BLOCK_N: int):
    """Return B with B[j, i] = A[i, j]. A block takes BLOCK_M rows and BLOCK_N columns of A.

    返回满足 B[j, i] = A[i, j] 的 B。每个线程块处理 A 的 BLOCK_M 行、BLOCK_N 列。
    """
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((N, M), T.float32)

    # Step 1. Give each block one tile of A. Where in B does that tile belong?
    #         给每个线程块分配 A 的一个分块。这个分块应该落在 B 的什么位置？
    # Step 2. Read the tile into shared memory, with neighbouring threads going along the rows of A.
    #         把分块读入共享内存，让相邻的线程沿着 A 的行读。
    # Step 3. Write it out in a second loop, with neighbouring threads going along the rows of B.
    #         再用一个循环把它写出去，让相邻的线程沿着 B 的行写。
    # Step 4. For speed: in which banks does one column of your shared tile lie?
    #         想要更快：共享内存分块的一列落在哪些 bank 里？
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=256) as (across, down):
        top, left = down * BLOCK_M, across * BLOCK_N
        # The spare column starts each row one bank further on, so a column is spread over all 32 banks.
        # 多出的一列让每一行都往后错开一个 bank，于是一列元素分散在全部 32 个 bank 里。
        tile = T.alloc_shared((BLOCK_M, BLOCK_N + 1), T.float32)

        # Neighbouring threads differ in the last index of T.Parallel. Here that goes along a row of A.
        # 相邻的线程取 T.Parallel 最后一个下标的相邻值。这里它沿着 A 的一行走。
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            tile[i, j] = A[top + i, left + j]

        # With the indices swapped it goes along a row of B. TileLang puts a barrier between the loops.
        # 交换下标之后，它沿着 B 的一行走。TileLang 会在两个循环之间加上屏障。
        for j, i in T.Parallel(BLOCK_N, BLOCK_M):
            B[left + j, top + i] = tile[i, j]
    ### END SOLUTION

    return B


# Budget: the reads and the writes are each at least 80% coalesced at (128, 256) and at drawn multiples of
# 8, and 16% at odd sizes. Also, the threads of a block share the work. A loop that one thread runs alone,
# or that all of them repeat, loses points, and so does one block for the whole of a large input. Return a
# new tensor, stored row by row, and not a view of the input.
# 预算：在 (128, 256) 以及随机抽取的 8 的倍数上，读和写的合并率都必须达到 80%，奇数尺寸上须达到 16%。此
# 外，块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，较大的输入全交给一个线程
# 块也会被扣分。必须返回按行存储的新张量，不能返回输入的视图。
