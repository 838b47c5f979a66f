"""Task 4: matrix multiplication in TileLang.  任务 4：用 TileLang 实现矩阵乘法。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemm(A, B, BLOCK_N: int, BLOCK_M: int, BLOCK_K: int, threads: int = 256, num_stages: int = 1):
    """Return C = A @ B in float32, from float16 inputs. A block computes BLOCK_M by BLOCK_N of it.

    返回 C = A @ B，输入是 float16，输出是 float32。每个线程块计算其中 BLOCK_M × BLOCK_N 的一块。
    """
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float32)

    # Step 1. Start a two-dimensional grid, with a block for each tile of C.
    #         启动二维网格，C 的每个分块对应一个线程块。
    # Step 2. Allocate shared tiles for A and B, and a fragment for the sums. What does it hold at first?
    #         为 A、B 分配共享内存分块，为累加和分配一个 fragment。它一开始装着什么？
    # Step 3. Walk along K with T.Pipelined: copy the two tiles in, and multiply them with T.gemm.
    #         用 T.Pipelined 沿 K 方向循环：拷入两个分块，再用 T.gemm 相乘。
    # Step 4. Copy the sums out to C.
    #         把累加结果拷回 C。
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=threads) as (column, row):
        a_tile = T.alloc_shared((BLOCK_M, BLOCK_K), T.float16)
        b_tile = T.alloc_shared((BLOCK_K, BLOCK_N), T.float16)
        # Thousands of products are added here, which float16 could not do accurately.
        # 这里要累加几千个乘积，用 float16 算不准。
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        T.clear(sums)

        # With more stages, the next tiles are fetched while the tensor cores work on these.
        # 级数多于一级时，张量核心一边计算当前的分块，后面的分块一边读入。
        for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=num_stages):
            # Cells past an edge arrive as zeros, which add nothing.
            # 越界的格子读到 0，不影响求和。
            T.copy(A[row * BLOCK_M, step * BLOCK_K], a_tile)
            T.copy(B[step * BLOCK_K, column * BLOCK_N], b_tile)
            T.gemm(a_tile, b_tile, sums)

        T.copy(sums, C[row * BLOCK_M, column * BLOCK_N])
    ### END SOLUTION

    return C


# Budget: tensor cores do the products. The other units may do at most 40% as many operations as the
# products need.
# 预算：矩阵乘法必须由张量核心完成，其他单元的运算量不得超过矩阵乘法所需的 40%。
