"""Task 4: reuse through shared memory.  任务 4：借助共享内存复用数据。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemm_shared(A, B, BLOCK_M: int, BLOCK_N: int, BLOCK_K: int):
    """Return C = A @ B in float32, without T.gemm. A block computes BLOCK_M by BLOCK_N of it.

    返回 C = A @ B，全部使用 float32，不用 T.gemm。每个线程块计算其中 BLOCK_M × BLOCK_N 的一块。
    """
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float32)
    B: T.Tensor((K, N), T.float32)
    C = T.empty((M, N), T.float32)

    # Step 1. Start a two-dimensional grid, with a block for each tile of C.
    #         启动二维网格，C 的每个分块对应一个线程块。
    # Step 2. Allocate a shared tile for A, another for B, and a fragment for the sums.
    #         为 A 和 B 各分配一个共享内存分块，再为累加和分配一个 fragment。
    # Step 3. Walk along K in steps of BLOCK_K, and copy the two tiles in.
    #         沿 K 方向每次前进 BLOCK_K，把两个分块拷进来。
    # Step 4. Add their products to the sums. Which indices may run side by side, and which may not?
    #         把它们的乘积加到累加和上。哪些下标可以并行，哪个不可以？
    # Step 5. Copy the sums out to C.
    #         把累加结果拷回 C。
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=256) as (column, row):
        # Many threads need each element of these two, so they go where every thread can read them.
        # 这两个分块的每个元素都有许多线程要用，所以放在所有线程都能读到的地方。
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.float32)
        b_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float32)
        # Each sum concerns one thread only, so it can stay in that thread's registers.
        # 每个累加和只与一个线程有关，所以可以留在它的寄存器里。
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        T.clear(sums)

        for step in T.serial(T.ceildiv(K, BLOCK_K)):
            # Cells past an edge arrive as zeros, which add nothing.
            # 越界的格子读到 0，不影响求和。
            T.copy(A[row * BLOCK_M, step * BLOCK_K], a_tile)
            T.copy(B[step * BLOCK_K, column * BLOCK_N], b_tile)
            # Every k adds to the same sums, so the values of k take turns.
            # 每个 k 都加到同一批累加和上，所以各个 k 必须依次进行。
            for k in T.serial(BLOCK_K):
                for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                    sums[i, j] += a_tile[i, k] * b_tile[k, j]

        T.copy(sums, C[row * BLOCK_M, column * BLOCK_N])
    ### END SOLUTION

    return C


# Budget: use shared memory, and no tensor cores. The threads share the arithmetic, and the innermost loop
# reads the shared tiles. At (128, 128, 128), move at most 3 times the least traffic. Drawn shapes are held
# to the same, scaled to their size.
# 预算：必须使用共享内存，不得使用张量核心；运算由各线程分担，最内层循环读取共享内存中的分块。在 (128,
# 128, 128) 上，访存量不超过最小访存量的 3 倍。随机抽取的形状也有同样的预算，数值随尺寸调整。
