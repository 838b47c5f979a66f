"""Task 4: tiles that suit the shape.  任务 4：按形状选择分块。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def gemm(A, B, BLOCK_M: int, BLOCK_N: int, BLOCK_K: int, threads: int, num_stages: int):
    """Return C = A @ B in float16, with these settings. You may change the parameters.

    按给定的配置计算 C = A @ B，结果是 float16。参数可以自行增删。
    """
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)

    # Step 1. Bring your kernel over from solution.py. C is float16 now: what about the sums?
    #         把你在 solution.py 里写的内核搬过来。现在 C 是 float16，那么累加和呢？
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=threads) as (column, row):
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.float16)
        b_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float16)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        c_tile = T.alloc_shared((BLOCK_M, BLOCK_N), T.float16)
        # Blocks that run together become neighbours in C, and find each other's tiles in the L2 cache.
        T.use_swizzle(panel_size=16)
        T.clear(sums)

        for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=num_stages):
            T.copy(A[row * BLOCK_M, step * BLOCK_K], a_tile)
            T.copy(B[step * BLOCK_K, column * BLOCK_N], b_tile)
            T.gemm(a_tile, b_tile, sums, policy=T.GemmWarpPolicy.FullRow)

        # Tensor cores leave each thread scattered pairs of sums. Shared memory gathers them into whole rows.
        T.copy(sums, c_tile)
        T.copy(c_tile, C[row * BLOCK_M, column * BLOCK_N])
    ### END SOLUTION

    return C


def tl_gemm_tuned(A, B):
    """Return A @ B for float16 matrices of any shape. Nobody gives you block sizes here.

    返回 A @ B，两个 float16 矩阵的形状是任意的。这一次没有人告诉你分块大小。
    """
    # Step 2. Choose the settings from A.shape and B.shape. Large tiles move fewer bytes, and small
    #         tiles make more blocks. An H100 has 132 multiprocessors to keep busy.
    #         根据 A.shape 和 B.shape 选择配置。分块越大，访存量越少；分块越小，线程块越多。
    #         H100 有 132 个流多处理器，别让它们闲着。
    # Step 3. Call gemm with them, and return its result.
    #         用选出的配置调用 gemm，并返回结果。
    ### BEGIN SOLUTION
    multiprocessors = 132
    M, N = A.shape[0], B.shape[1]

    # Take the largest tile that still gives every multiprocessor a block, or else the smallest.
    for rows, columns in ((128, 256), (128, 128), (64, 64)):
        if tilelang.cdiv(M, rows) * tilelang.cdiv(N, columns) >= multiprocessors:
            break

    # Each warp takes 16 rows, so a thread holds at most 128 sums, in half of its registers.
    # Four stages of the largest tile take 192 of the 227 KiB of shared memory that an H100 allows.
    return gemm(A, B, BLOCK_M=rows, BLOCK_N=columns, BLOCK_K=64, threads=2 * rows, num_stages=4)
    ### END SOLUTION
