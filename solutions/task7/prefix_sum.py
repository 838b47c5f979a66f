"""Task 7: a prefix sum that depends on luck.  任务 7：一个靠运气的前缀和。"""

import tilelang
import tilelang.language as T

ROUNDS = 8
THREADS = 2**ROUNDS


# As in CUDA, this kernel places its own barriers: the compiler's are switched off.
# 和写 CUDA 一样，这个内核自己放置屏障：编译器自动插入屏障的功能已关闭。
@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def tl_mend_prefix_sum(A):
    """Return B, where B[m, n] = A[m, 0] + ... + A[m, n].  返回 B，其中 B[m, n] = A[m, 0] + ... + A[m, n]。"""
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)

    # Step 1. Run tilecamp.debug with pipe_all=True. Would barriers be enough to mend this kernel?
    #         用 pipe_all=True 运行 tilecamp.debug。只加屏障，能修好这个内核吗？
    # Step 2. For each read of sums, ask which write it must follow, and which write must wait for it.
    #         对 sums 的每一次读取都问两句：它必须排在哪次写入之后？哪次写入又必须等它读完？
    # Step 3. Add only the barriers that are needed, and run the check again after each.
    #         只添加必需的屏障，每加一个就重新检查一次。
    with T.Kernel(M, threads=THREADS) as row:
        thread = T.get_thread_binding()
        sums = T.alloc_shared((THREADS,), T.float32)
        earlier_tiles = T.alloc_var(T.float32)
        mine = T.alloc_var(T.float32)

        for step in T.serial(T.ceildiv(N, THREADS)):
            mine = A[row, step * THREADS + thread]
            sums[thread] = mine
            T.sync_threads()

            # Each round doubles the run of elements that a thread has added up.
            # 每过一轮，一个线程已经累加的元素个数就翻一倍。
            for doubling in T.serial(ROUNDS):
                distance = 1 << doubling
                if thread >= distance:
                    mine += sums[thread - distance]
                ### BEGIN SOLUTION
                # Nobody may overwrite a sum until the thread that needs its old value has read it.
                # 需要某个和的旧值的线程读完之前，谁也不能覆盖它。
                T.sync_threads()
                ### STUDENTS GET
                ### END SOLUTION
                sums[thread] = mine
                T.sync_threads()

            B[row, step * THREADS + thread] = earlier_tiles + mine
            earlier_tiles += sums[THREADS - 1]
            ### BEGIN SOLUTION
            # Likewise, the next tile must wait until every thread has read this tile's total.
            # 同样，要等所有线程都读完这个分块的总和，才能开始下一个分块。
            T.sync_threads()
            ### STUDENTS GET
            ### END SOLUTION

    return B


# Budget: the compiler's barriers stay switched off, and a block has at least 64 threads. Also, the threads
# of a block share the work. A loop that one thread runs alone, or that all of them repeat, loses points.
# 预算：编译器自动插入屏障的功能必须保持关闭，每个线程块至少有 64 个线程。此外，块内的线程必须分工。只由
# 一个线程执行、或被所有线程重复执行的循环会被扣分。
