"""Task 1: a copy in TileLang.  任务 1：用 TileLang 复制向量。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_copy(A, BLOCK_N: int):
    """Return a copy of the float32 vector A. Its length N is a multiple of BLOCK_N.

    返回 float32 向量 A 的副本。长度 N 是 BLOCK_N 的整数倍。
    """
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)

    # The grid is given: one block for each BLOCK_N elements. `block` is the number of this one.
    # 网格已经给出：每 BLOCK_N 个元素一个线程块。`block` 是当前线程块的编号。
    with T.Kernel(N // BLOCK_N, threads=128) as block:
        # Step 1. Let T.Parallel share the block's BLOCK_N elements among its threads.
        #         用 T.Parallel 把本块的 BLOCK_N 个元素分给各个线程。
        # Step 2. Work out where each one lies in the whole vector, and move it from A to B.
        #         算出每个元素在整个向量中的位置，把它从 A 搬到 B。
        ### BEGIN SOLUTION
        start = block * BLOCK_N
        # Neighbouring threads take neighbouring elements, which is what memory serves fastest.
        # 相邻的线程取相邻的元素，这样访存最快。
        for offset in T.Parallel(BLOCK_N):
            B[start + offset] = A[start + offset]
        ### END SOLUTION

    return B


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one block for the whole of a large input. Return a new tensor, stored
# row by row, and not a view of the input.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，较大的输入全交给一个线
# 程块也会被扣分。必须返回按行存储的新张量，不能返回输入的视图。
