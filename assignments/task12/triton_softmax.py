"""Task 12: softmax in Triton.  任务 12：用 Triton 实现 softmax。"""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_kernel(scores, output, M, WIDTH: tl.constexpr):
    """Store the softmax of one row of M scores, which fits in a tile of WIDTH.

    写回一行的 softmax。这一行有 M 个分数，放得进宽度为 WIDTH 的分块。
    """
    # Step 1. Load this block's row, once. What must the tile hold past the end of the row?
    #         把本线程块负责的一行读入一次。分块中超出行尾的位置应当填什么？
    # Step 2. Compute with tl.max, tl.exp and tl.sum, so that no exponential overflows.
    #         用 tl.max、tl.exp 和 tl.sum 计算，注意不能让指数溢出。
    # Step 3. Store the row, and nothing past its end.
    #         写回这一行，不要写到行尾之外。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


def tr_softmax(scores):
    """Return the softmax of each row of a contiguous float32 matrix.

    返回连续存储的 float32 矩阵每一行的 softmax。
    """
    N, M = scores.shape
    output = torch.empty_like(scores)

    # Step 4. Choose a WIDTH that Triton accepts and that holds a row, and launch a block for each row.
    #         选一个 Triton 能接受、又放得下一整行的 WIDTH，然后为每一行启动一个线程块。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return output


# Budget: one launch, which reads each score once. Many rows need more than one block.
# 预算：只启动一次内核，每个分数只读一次。行数较多时不能只用一个线程块。
