"""Task 8: the distance between every pair of points.  任务 8：两组点之间的两两距离。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_speed_distances(P, Q):
    """Return D, where D[m, n] is the sum over k of |P[k, m] - Q[k, n]|. Each column is one point.

    返回 D，其中 D[m, n] 是 |P[k, m] - Q[k, n]| 对 k 求和的结果。每一列是一个点。
    """
    K, M, N = T.const("K, M, N")
    P: T.Tensor((K, M), T.float32)
    Q: T.Tensor((K, N), T.float32)
    D = T.empty((M, N), T.float32)

    # Step 1. Run tilecamp.profile. How many times is each element of Q read, and by whom?
    #         运行 tilecamp.profile。Q 的每个元素被读了多少次？是谁在读？
    # Step 2. Let a block use each value many times, once it has fetched it.
    #         让线程块每取来一个值，就多用它几次。
    # Step 3. Mind the edges: K, M and N need not be multiples of anything.
    #         注意边界：K、M、N 都不一定是分块大小的倍数。
    ### BEGIN SOLUTION
    BLOCK_M, BLOCK_N, BLOCK_K = 64, 64, 16
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=128) as (block_n, block_m):
        p_tile = T.alloc_shared((BLOCK_K, BLOCK_M), T.float32)
        q_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float32)
        total = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        T.clear(total)
        for step in T.serial(T.ceildiv(K, BLOCK_K)):
            # Each value fetched here serves 64 distances. Past K both tiles hold 0, which adds |0 - 0|.
            # 这里读入的每个值要用于 64 个距离。超出 K 时两个分块里都是 0，加上的是 |0 - 0|。
            T.copy(P[step * BLOCK_K, block_m * BLOCK_M], p_tile)
            T.copy(Q[step * BLOCK_K, block_n * BLOCK_N], q_tile)
            for k in T.serial(BLOCK_K):
                for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                    total[i, j] += T.abs(p_tile[k, i] - q_tile[k, j])
        T.copy(total, D[block_m * BLOCK_M, block_n * BLOCK_N])
    ### STUDENTS GET
    # BLOCK_N = 128
    # with T.Kernel(T.ceildiv(N, BLOCK_N), M, threads=128) as (block_n, m):
    #     total = T.alloc_fragment((BLOCK_N,), T.float32)
    #     T.clear(total)
    #     for k in T.serial(K):
    #         for j in T.Parallel(BLOCK_N):
    #             total[j] += T.abs(P[k, m] - Q[k, block_n * BLOCK_N + j])
    #     T.copy(total, D[m, block_n * BLOCK_N])
    ### END SOLUTION

    return D


# Budget: at most 4 times the least bytes, and more than one block for a large result, whose threads
# share the work.
# 预算：访存量不超过理论最小值的 4 倍；较大的结果不能全交给一个线程块，块内的线程也必须分工。
