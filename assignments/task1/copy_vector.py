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
        # YOUR CODE HERE  在这里写你的代码
        raise NotImplementedError

    return B
