"""Task 13: attention's backward pass.  任务 13：注意力的反向传播。"""

import tilelang
import tilelang.language as T

# exp(x) is exp2(x * LOG2_E), which takes the GPU fewer instructions.
# exp(x) 等于 exp2(x * LOG2_E)，后者在 GPU 上需要的指令更少。
LOG2_E = 1.4426950408889634


@tilelang.jit
def tl_attention_backward(Q, K, V, grad_output, output, logsumexp, BLOCK_M: int, BLOCK_N: int):
    """Return the gradients for Q, K and V. A block owns BLOCK_M positions, and walks BLOCK_N at a time.

    返回 Q、K 和 V 的梯度。每个线程块独占 BLOCK_M 个位置，每一步处理另一侧的 BLOCK_N 个位置。
    """
    B, H, S, D = T.const("B, H, S, D")
    Q: T.Tensor((B, H, S, D), T.float16)
    K: T.Tensor((B, H, S, D), T.float16)
    V: T.Tensor((B, H, S, D), T.float16)
    grad_output: T.Tensor((B, H, S, D), T.float16)
    output: T.Tensor((B, H, S, D), T.float16)
    logsumexp: T.Tensor((B, H, S), T.float32)
    grad_Q = T.empty((B, H, S, D), T.float16)
    grad_K = T.empty((B, H, S, D), T.float16)
    grad_V = T.empty((B, H, S, D), T.float16)

    # Step 1. First launch: for each query, store delta, the sum over D of grad_output * output.
    #         第一次启动：对每个查询求 delta，即 grad_output * output 沿 D 的和，并存起来。
    # Step 2. Second launch: a block owns queries and walks along the keys. It makes each tile of weights
    #         again from the scores and logsumexp, and adds to grad_Q. Mask the keys past the end.
    #         第二次启动：线程块独占一批查询，沿着键遍历。用分数和 logsumexp 重新算出每一块权重，
    #         再累加到 grad_Q 上。超出末尾的键要屏蔽。
    # Step 3. Third launch: a block owns keys and walks along the queries, for grad_K and grad_V.
    #         Make the tiles transposed, with a row for each key. Which index does logsumexp take now?
    #         第三次启动：线程块独占一批键，沿着查询遍历，求 grad_K 和 grad_V。
    #         直接算转置后的分块，每个键占一行。这时 logsumexp 该用哪个下标？
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return grad_Q, grad_K, grad_V


# Budget: no S by S matrix in global memory. Scratch memory, T.alloc_global included, is at most the size
# of the inputs and the results. Several blocks share the work. Tensor cores do the products, and the other
# units at most 40% as many operations.
# A block's fragments fit in a multiprocessor's 256 KiB of registers.
# 预算：S × S 的矩阵不能写进全局内存。临时显存（包括 T.alloc_global）不超过输入与结果的总大小。
# 工作必须分给多个线程块。矩阵乘法必须由张量核心完成，其他单元的运算量不得超过它的 40%。
# 一个线程块的 fragment 必须放得进流多处理器的 256 KiB 寄存器。
