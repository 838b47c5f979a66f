"""Task 14: producer and consumer warps.  任务 14：生产者与消费者线程束。"""

import tilelang
import tilelang.language as T

WARP_GROUP = 128


# Keep this setting. Without it, the compiler may give the warps their roles for you.
# 请保留这个设置，否则编译器可能会替你给线程束分工。
@tilelang.jit(pass_configs={"tl.disable_warp_specialized": True})
def tl_gemm_hopper(A, B, BLOCK_M: int, BLOCK_N: int, BLOCK_K: int, stages: int):
    """Return C = A @ B in float16. A block computes BLOCK_M by BLOCK_N of it.

    返回 C = A @ B，结果是 float16。每个线程块计算其中 BLOCK_M × BLOCK_N 的一块。
    """
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)

    # A warp group multiplies 64 rows. One more group, after those, is the producer.
    # 每个线程束组负责 64 行的乘法。排在它们后面的那一组是生产者。
    consumers = BLOCK_M // 64 * WARP_GROUP
    threads = consumers + WARP_GROUP

    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=threads) as (column, row):
        a_ring = T.alloc_shared((stages, BLOCK_M, BLOCK_K), T.float16)
        b_ring = T.alloc_shared((stages, BLOCK_K, BLOCK_N), T.float16)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)

        # Step 1. Allocate a `full` and an `empty` barrier for each slot. How many threads arrive at each?
        #         为每个槽位分配一个 `full` 和一个 `empty` 屏障。各有多少个线程会到达？
        # Step 2. The producer walks along K: wait for an empty slot, start its two copies, and arrive.
        #         生产者沿 K 方向循环：等到槽位变空，发起两次拷贝，然后到达屏障。
        # Step 3. The consumers walk along K too: wait for a full slot, multiply, and give the slot back.
        #         消费者也沿 K 方向循环：等到槽位装满，做乘法，然后交还槽位。
        # Step 4. The consumers copy the sums out to C.
        #         消费者把累加结果拷回 C。
        ### BEGIN SOLUTION
        c_tile = T.alloc_shared((BLOCK_M, BLOCK_N), T.float16)
        full = T.alloc_barrier([WARP_GROUP] * stages)
        empty = T.alloc_barrier([consumers] * stages)
        top, left, steps = row * BLOCK_M, column * BLOCK_N, T.ceildiv(K, BLOCK_K)

        if T.get_thread_binding() >= consumers:
            for step in T.serial(steps):
                slot, lap, k = step % stages, step // stages, step * BLOCK_K
                # This waits for the consumers' previous lap. On the first lap it returns at once.
                # 这里等的是消费者的上一圈。第一圈不必等，会立即返回。
                T.barrier_wait(empty[slot], (lap + 1) % 2)
                # Cells past an edge arrive as zeros, which add nothing.
                # 越过边界的元素会被填成零，对结果没有影响。
                T.tma_copy(A[top : top + BLOCK_M, k : k + BLOCK_K], a_ring[slot, :, :], barrier=full[slot])
                T.tma_copy(B[k : k + BLOCK_K, left : left + BLOCK_N], b_ring[slot, :, :], barrier=full[slot])
                T.barrier_arrive(full[slot])
        else:
            T.clear(sums)
            for step in T.serial(steps):
                slot, lap = step % stages, step // stages
                T.barrier_wait(full[slot], lap % 2)
                T.wgmma_gemm(a_ring[slot, :, :], b_ring[slot, :, :], sums, policy=T.GemmWarpPolicy.FullRow)
                # The tensor cores read the slot until the product is done.
                # 乘法完成之前，张量核心一直在读这个槽位。
                T.wait_wgmma(0)
                T.barrier_arrive(empty[slot])

            T.copy(sums, c_tile)
            T.copy(c_tile, C[top, left])
        ### END SOLUTION

    return C


# Budget: keep the setting above the function. TMA makes every load, and wgmma does the products. No warp
# does both jobs. Every slot of the ring is used. More than BLOCK_M rows take more than one block.
# 预算：请保留函数上方的设置。所有加载都由 TMA 完成，矩阵乘法由 wgmma 完成，同一个线程束不能两件事都做。
# 环形缓冲区的每个槽位都要用上。超过 BLOCK_M 行时要用多个线程块。
