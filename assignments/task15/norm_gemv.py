"""Task 15: RMSNorm inside a product.  任务 15：把 RMSNorm 融合进矩阵乘向量。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_norm_gemv(x, gain, W, eps: float):
    """Return W @ (x / sqrt(mean(x ** 2) + eps) * gain), for x and gain (K,) and W (N, K), in one launch.

    只启动一次内核，返回 W @ (x / sqrt(mean(x ** 2) + eps) * gain)，其中 x 和 gain 是 (K,)，W 是 (N, K)。
    """
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # Step 1. The norm multiplies x by two things. Which of them can wait until after the product?
    #         归一化要给 x 乘上两样东西。其中哪一样可以等到乘完矩阵之后再乘？
    # Step 2. Every block reads all of x anyway. Let it sum the squares on the same walk.
    #         反正每个线程块都要读完整个 x，就让它在同一遍扫描里累加平方和。
    # Step 3. Reduce both sums, and finish each row.
    #         归约这两种累加值，再算出每一行的结果。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return y


# Budget: one launch, with a block for every 32 rows or fewer. The threads share the work, and neighbouring
# threads read neighbouring weights. Move at most 3.1 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 行。线程必须分工，相邻的线程读相邻的权重。访存量不超过最小访
# 存量的 3.1 倍。
