"""Task 12: a reduction by shuffles.  任务 12：用 shuffle 实现归约。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_warp_dot(A, B, WARPS: int):
    """Return the dot product of each row of A with the same row of B. A block has WARPS warps.

    返回 A 的每一行与 B 的同一行的点积。每个线程块有 WARPS 个线程束。
    """
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B: T.Tensor((N, M), T.float32)
    C = T.empty((N,), T.float32)

    # Step 1. Give each warp one row. A thread finds its warp and its lane from T.get_thread_binding().
    #         每个线程束负责一行。线程可以由 T.get_thread_binding() 算出自己的线程束和 lane。
    # Step 2. Each lane adds up its own share of the products, in a T.alloc_var.
    #         每个 lane 把自己那一份乘积累加到一个 T.alloc_var 里。
    # Step 3. Combine the 32 sums with shuffles. Every lane must take part in each shuffle.
    #         用 shuffle 把 32 个和合并起来。每次 shuffle 都必须有全部 lane 参加。
    # Step 4. One lane stores the result.
    #         由一个 lane 写回结果。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return C


# Budget: one launch, with a warp for each row, whose lanes read neighbouring elements. Read each element
# once. Lanes combine their values by shuffles: no shared memory, no atomics and no ready-made reduction.
# For a row of up to 64, a lane makes at most 16 shuffles.
# 预算：只启动一次内核，每行由一个线程束负责，相邻的 lane 读取相邻的元素，每个元素只读一次。lane 之间只能用
# shuffle 合并数值：不得使用共享内存、原子操作或现成的归约。
# 一行不超过 64 个元素时，每个 lane 最多做 16 次 shuffle。
