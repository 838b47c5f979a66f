"""Task 12: top-k with its indices.  任务 12：带下标的 top-k。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def top_k(A, K: int, WARPS: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    scores = T.empty((N, K), T.float32)
    columns = T.empty((N, K), T.int32)

    # Step 1. Give each warp one row, and read it once, into a T.alloc_local in each lane.
    #         What must a slot past the end of the row hold?
    #         每个线程束负责一行。把这一行读入一次，存放在各个 lane 的 T.alloc_local 里。
    #         超出行尾的位置应当填什么？
    # Step 2. In each of K rounds, every lane first finds its own best score, and that score's column.
    #         共进行 K 轮。每一轮里，每个 lane 先找出自己的最高分，以及它所在的列。
    # Step 3. Combine the 32 pairs with shuffles, so that all lanes agree on one winner, even in a tie.
    #         用 shuffle 合并这 32 对值，使所有 lane 认定同一个胜者，分数相同时也不例外。
    # Step 4. One lane stores the winner. The lane that holds it takes it out of the later rounds.
    #         由一个 lane 写回胜者。持有胜者的 lane 把它移除，使它不再参加后面各轮。
    ### BEGIN SOLUTION
    SLOTS = (M + 31) // 32
    lowest = -T.infinity(T.float32)

    with T.Kernel(T.ceildiv(N, WARPS), threads=32 * WARPS) as block:
        thread = T.get_thread_binding()
        row, lane = block * WARPS + thread // 32, thread % 32
        own = T.alloc_local((SLOTS,), T.float32)
        best = T.alloc_var(T.float32)
        best_column = T.alloc_var(T.int32)

        for slot in T.unroll(SLOTS):
            own[slot] = T.if_then_else(slot * 32 + lane < M, A[row, slot * 32 + lane], lowest)

        for rank in T.serial(K):
            best = lowest
            best_column = M
            for slot in T.unroll(SLOTS):
                if own[slot] > best:
                    best = own[slot]
                    best_column = slot * 32 + lane

            # Partners must choose the same pair. So of two equal scores, the lower column wins.
            # 配对的两个 lane 必须选中同一对值，所以分数相同时，让列号较小的胜出。
            for step in T.unroll(5):
                other = T.shfl_xor(best, 16 >> step)
                other_column = T.shfl_xor(best_column, 16 >> step)
                if other > best or (other == best and other_column < best_column):
                    best = other
                    best_column = other_column

            if lane == 0:
                scores[row, rank] = best
                columns[row, rank] = best_column

            # Registers have no addresses. An index that is fixed when compiling keeps `own` in them.
            # 寄存器没有地址。只有下标在编译时就已确定，`own` 才能留在寄存器里。
            for slot in T.unroll(SLOTS):
                if slot * 32 + lane == best_column:
                    own[slot] = lowest
    ### END SOLUTION

    return scores, columns


def tl_warp_top_k(A, K, WARPS):
    """Return the K largest scores of each row of A, the largest first, and their columns.

    返回 A 每一行中最大的 K 个分数（从大到小排列），以及它们所在的列。
    """
    return top_k(A, int(K), WARPS)


# Budget: one launch, with a warp for each row, whose lanes read neighbouring elements. Read each element
# once. Lanes combine their values by shuffles: no shared memory, no atomics and no ready-made reduction.
# For a row of up to 64, a lane makes at most 24 shuffles for each of the K results.
# 预算：只启动一次内核，每行由一个线程束负责，相邻的 lane 读取相邻的元素，每个元素只读一次。lane 之间只能用
# shuffle 合并数值：不得使用共享内存、原子操作或现成的归约。
# 一行不超过 64 个元素时，每个 lane 最多做 24 × K 次 shuffle。
