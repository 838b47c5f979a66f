"""Task 13: LayerNorm's backward pass.  任务 13：LayerNorm 的反向传播。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def tl_layer_norm_backward(input, weight, grad_output, mean, rstd, BLOCK_M: int):
    """Return the gradients for input, weight and bias. A block takes BLOCK_M rows.

    返回 input、weight 和 bias 的梯度。每个线程块负责 BLOCK_M 行。
    """
    M, N = T.const("M, N")
    input: T.Tensor((M, N), T.bfloat16)
    weight: T.Tensor((N,), T.bfloat16)
    grad_output: T.Tensor((M, N), T.bfloat16)
    mean: T.Tensor((M,), T.float32)
    rstd: T.Tensor((M,), T.float32)
    grad_input = T.empty((M, N), T.bfloat16)
    grad_weight = T.empty((N,), T.float32)
    grad_bias = T.empty((N,), T.float32)

    # Step 1. A block walks down its rows, one at a time. Read a row of input and of grad_output into
    #         fragments of width tilelang.next_power_of_2(N). Read weight only once, before the loop.
    #         线程块逐行处理自己负责的行。把 input 和 grad_output 的一行读入 fragment，
    #         宽度取 tilelang.next_power_of_2(N)。weight 只在循环之前读一次。
    # Step 2. Two sums along the row give that row of grad_input.
    #         沿着这一行求两个和，就能算出 grad_input 的这一行。
    # Step 3. While the row is in registers, add it to the block's own sums for each column.
    #         After the loop, store those in T.alloc_global tensors with one row for each block.
    #         趁这一行还在寄存器里，把它加到本块自己的各列累加和上。
    #         循环结束后，把累加和存入 T.alloc_global 分配的张量，每个线程块占一行。
    # Step 4. In a second launch, add up the blocks' sums.
    #         再启动一次，把各个线程块的累加和加起来。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return grad_input, grad_weight, grad_bias


# Budget: read input and grad_output only once. With BLOCK_M = 32, move at most 1.25 times the least
# traffic. Several blocks share the rows, and the threads of a block share the work.
# 预算：input 和 grad_output 都只能读一遍。BLOCK_M = 32 时，访存量不超过最小访存量的 1.25 倍。
# 各行必须分给多个线程块，块内的线程必须分工。
