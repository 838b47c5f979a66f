"""Task 14: a product with 4-bit weights.  任务 14：4 位权重的矩阵乘法。"""

import tilelang
import tilelang.language as T

PER_WORD = 8
GROUP = 128


@tilelang.jit
def tl_gemm_int4(X, packed, scales, BLOCK_M: int, BLOCK_N: int):
    """Return Y = X @ W.T in float16. A block computes BLOCK_M by BLOCK_N of it.

    返回 Y = X @ W.T，结果是 float16。每个线程块计算其中 BLOCK_M × BLOCK_N 的一块。

    W[n, k] = (level - 8) * scales[n, k // 128]. The level is 4 bits of packed[n, k // 8]:

    W[n, k] = (level - 8) * scales[n, k // 128]，其中 level 是 packed[n, k // 8] 里的 4 位：

        k % 8         0   1   2   3   4   5   6   7
        lowest bit    0  16   4  20   8  24  12  28
    """
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), T.float16)
    packed: T.Tensor((N, K // PER_WORD), T.int32)
    scales: T.Tensor((N, K // GROUP), T.float16)
    Y = T.empty((M, N), T.float16)

    # Step 1. Start a block for each tile of Y. Allocate tiles for X, the words, the weights and the sums.
    #         Y 的每个分块对应一个线程块。为 X、打包的字、权重和累加和分配分块。
    # Step 2. Walk along K, one group of 128 at a time. Copy in the tile of X, and the words.
    #         沿 K 方向循环，每次处理一组（128 个）。拷入 X 的分块和打包的字。
    # Step 3. Unpack the words into the tile of float16 weights, and multiply with T.gemm.
    #         把这些字解包成 float16 的权重分块，再用 T.gemm 相乘。
    # Step 4. Copy the sums out to Y.
    #         把累加结果拷回 Y。
    ### BEGIN SOLUTION
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=128) as (column, row):
        x_tile = T.alloc_shared((BLOCK_M, GROUP), T.float16)
        words = T.alloc_shared((BLOCK_N, GROUP // PER_WORD), T.int32)
        # The block computes its tile transposed, as W @ X.T. Tensor cores can take their first operand
        # from registers, so the unpacked weights are never stored anywhere.
        # 线程块算的是转置后的分块 W @ X.T。张量核心可以直接从寄存器读取第一个操作数，解包后的权重就不必存放。
        weights = T.alloc_fragment((BLOCK_N, GROUP), T.float16)
        sums = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        T.clear(sums)

        for group in T.Pipelined(K // GROUP, num_stages=3):
            T.copy(X[row * BLOCK_M, group * GROUP], x_tile)
            T.copy(packed[column * BLOCK_N, group * (GROUP // PER_WORD)], words)
            for n, k in T.Parallel(BLOCK_N, GROUP):
                lowest_bit = k % PER_WORD // 2 * 4 + k % 2 * 16
                # The mask also removes the copies of the sign bit that the shift brings in.
                # 右移会带入符号位，掩码把它们也一并去掉。
                level = (words[n, k // PER_WORD] >> lowest_bit) & 15
                weights[n, k] = T.cast(level - 8, T.float16) * scales[column * BLOCK_N + n, group]
            T.gemm(weights, x_tile, sums, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)

        for n, m in T.Parallel(BLOCK_N, BLOCK_M):
            Y[row * BLOCK_M + m, column * BLOCK_N + n] = sums[n, m]
    ### END SOLUTION

    return Y


# Budget: the unpacked weights never reach global memory. A block reads its words and its rows of X once:
# move at most 1.5 times those bytes and the result's. Use more than one block. From 16 rows on, tensor
# cores do the products.
# 预算：解包后的权重不得写入全局内存。每个线程块只需把自己的字和 X 的行读一遍：访存量不超过这些字节加上
# 结果字节的 1.5 倍。要用多个线程块。M 达到 16 时，矩阵乘法必须由张量核心完成。
