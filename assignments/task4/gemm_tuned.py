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
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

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
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError
