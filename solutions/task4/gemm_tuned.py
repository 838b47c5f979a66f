"""Task 4: tiles that suit the shape.  任务 4：按形状选择分块。"""

import tilelang
import tilelang.language as T
import torch


@tilelang.jit
def gemm(A, B, BLOCK_M: int, BLOCK_N: int, BLOCK_K: int, threads: int, num_stages: int):
    """Return C = A @ B in float16, with these settings. You may change the parameters.

    按给定的配置计算 C = A @ B，结果是 float16。参数可以自行增删。
    """
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)

    # Step 1. Multiply tiles with T.gemm, in a pipelined loop. C is float16: what about the sums?
    #         在流水线循环里用 T.gemm 把分块相乘。C 是 float16，那么累加和呢？
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=threads) as (column, row):
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.float16)
        b_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float16)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        c_tile = T.alloc_shared((BLOCK_M, BLOCK_N), T.float16)
        # Blocks that run together become neighbours in C, and find each other's tiles in the L2 cache.
        # 同时运行的线程块在 C 里彼此相邻，于是能在 L2 缓存里找到对方读过的分块。
        T.use_swizzle(panel_size=16)
        T.clear(sums)

        for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=num_stages):
            T.copy(A[row * BLOCK_M, step * BLOCK_K], a_tile)
            T.copy(B[step * BLOCK_K, column * BLOCK_N], b_tile)
            T.gemm(a_tile, b_tile, sums, policy=T.GemmWarpPolicy.FullRow)

        # Tensor cores leave each thread scattered pairs of sums. Shared memory gathers them into whole rows.
        # 张量核心留给每个线程的是一对对零散的累加和。经过共享内存，就能拼成整行。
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
    # 在每个流多处理器都分得到线程块的前提下，选最大的分块；都做不到就选最小的。
    for rows, columns in ((128, 256), (128, 128), (64, 64)):
        if tilelang.cdiv(M, rows) * tilelang.cdiv(N, columns) >= multiprocessors:
            break

    # Each warp takes 16 rows, so a thread holds at most 128 sums, in half of its registers.
    # Four stages of the largest tile take 192 of the 227 KiB of shared memory that an H100 allows.
    # A GPU with less gets as many stages as fit.
    # 每个线程束负责 16 行，所以一个线程最多存 128 个累加和，占它一半的寄存器。
    # H100 允许 227 KiB 共享内存，最大的分块用四级流水线要占 192 KiB。
    # 共享内存更少的 GPU，放得下几级就用几级。
    stages, stage_bytes = 4, (rows + columns) * 64 * A.element_size()
    if A.is_cuda:
        room = torch.cuda.get_device_properties(A.device).shared_memory_per_block_optin
        stages = min(stages, room // stage_bytes)
    return gemm(A, B, BLOCK_M=rows, BLOCK_N=columns, BLOCK_K=64, threads=2 * rows, num_stages=stages)
    ### END SOLUTION


# Budget: at least 16 blocks at (256, 256, 512), and at most 3 times the least traffic at (1536, 1536, 128).
# Drawn shapes near those two are held to the same. In both, tensor cores do the products. The other units
# may do at most 40% as many operations as the products need. With tilelang.autotune, every candidate must
# be right, and for each shape one must be within the budget.
# 预算：(256, 256, 512) 至少要有 16 个线程块；(1536, 1536, 128) 的访存量不超过最小访存量的 3 倍。在这两
# 个形状附近随机抽取的形状也有同样的预算。两种情况下，矩阵乘法必须由张量核心完成，其他单元的运算量不得超
# 过矩阵乘法所需的 40%。使用 tilelang.autotune 时，每个候选配置都必须结果正确，而每个形状只需有一个配置
# 不超预算。
