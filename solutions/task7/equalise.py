"""Task 7: four stages, and a wrong result.  任务 7：四个阶段，一个错误的结果。"""

import tilelang
import tilelang.language as T

LEVELS = 16


@tilelang.jit
def tl_mend_equalise(A, BLOCK_N: int):
    """Replace each pixel by the share of its row that is no brighter. A holds levels from 0 to 15.

    把每个像素替换为：同一行中亮度不超过它的像素所占的比例。A 中是 0 到 15 的亮度等级。
    """
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.int32)
    B = T.empty((M, N), T.float32)

    # Step 1. Write down what counts, at_most and shares must hold for a row that you know.
    #         选一行你知道内容的输入，写下 counts、at_most 和 shares 应当是什么。
    # Step 2. Import dump_tensor from tilecamp.probes, dump each of them, and run tilecamp.dump.
    #         从 tilecamp.probes 导入 dump_tensor，把它们逐个转储，再运行 tilecamp.dump。
    # Step 3. Follow the first wrong one back to its cause, and mend that. The dumps may stay.
    #         从第一个出错的中间结果往回追查原因，并把它修好。转储语句可以保留。
    with T.Kernel(M, threads=128) as row:
        pixels = T.alloc_shared((BLOCK_N,), T.int32)
        matches = T.alloc_fragment((LEVELS, BLOCK_N), T.int32)
        counts = T.alloc_fragment((LEVELS,), T.int32)
        at_most = T.alloc_shared((LEVELS,), T.int32)
        shares = T.alloc_shared((LEVELS,), T.float32)

        # The histogram: how many pixels have each level.  直方图：每个等级各有多少个像素。
        T.clear(matches)
        for step in T.serial(T.ceildiv(N, BLOCK_N)):
            ### BEGIN SOLUTION
            # Past the end of the row a read gives 0, which is a real level. -1 matches no level.
            # 超出行尾时读到 0，而 0 是真实存在的灰度级。-1 则不等于任何灰度级。
            for j in T.Parallel(BLOCK_N):
                column = step * BLOCK_N + j
                pixels[j] = T.if_then_else(column < N, A[row, column], -1)
            ### STUDENTS GET
            # T.copy(A[row, step * BLOCK_N], pixels)
            ### END SOLUTION
            for level, j in T.Parallel(LEVELS, BLOCK_N):
                matches[level, j] += T.if_then_else(pixels[j] == level, 1, 0)
        T.reduce_sum(matches, counts, dim=1)

        # Its running total: how many have at most each level.  累计：有多少个像素不超过各个等级。
        T.copy(counts, at_most)
        T.cumsum(at_most)

        # The same, as shares of the row.  换算成占整行的比例。
        for level in T.Parallel(LEVELS):
            shares[level] = T.cast(at_most[level], T.float32) / T.cast(at_most[LEVELS - 1], T.float32)

        # Each pixel looks up its level.  每个像素按自己的等级查表。
        for step in T.serial(T.ceildiv(N, BLOCK_N)):
            for j in T.Parallel(BLOCK_N):
                B[row, step * BLOCK_N + j] = shares[A[row, step * BLOCK_N + j]]

    return B


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points. Keep the block sizes that you are given.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分。必须使用给定的分块大小。
