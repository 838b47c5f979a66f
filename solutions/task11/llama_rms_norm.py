"""Task 11: RMSNorm as a Llama calls it.  任务 11：供 Llama 调用的 RMSNorm。"""

import tilelang
import tilelang.language as T

# Step 1. Paste in your RMSNorm kernel, in any language, or write one here.
#         把你写过的 RMSNorm 内核贴到这里，或者现写一个，语言不限。


@tilelang.jit
def normalize_rows(input, weight, eps: float):
    """A place for a TileLang kernel. You may replace it.  这里可以写 TileLang 内核，也可以整个换掉。"""
    ### BEGIN SOLUTION
    M, N = T.const("M, N")
    input: T.Tensor((M, N), T.bfloat16)
    weight: T.Tensor((N,), T.bfloat16)
    output = T.empty((M, N), T.bfloat16)

    with T.Kernel(M, threads=256) as row:
        # 256 threads cannot share 576 columns evenly, but can share 1024. The extra cells read as zero.
        # 256 个线程无法平分 576 列，但可以平分 1024 列。多出来的格子读到 0。
        WIDTH = tilelang.next_power_of_2(N)
        values = T.alloc_fragment((WIDTH,), T.bfloat16)
        squares = T.alloc_fragment((WIDTH,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(input[row, 0:WIDTH], values)

        # A real model has activations in the thousands beside others near zero, so the sum is in float32.
        # 真实模型的激活值有的高达几千，有的接近 0，所以用 float32 求和。
        for j in T.Parallel(WIDTH):
            value = T.cast(values[j], T.float32)
            squares[j] = value * value
        T.reduce_sum(squares, total, dim=0)

        scale = T.rsqrt(total[0] / N + eps)
        for j in T.Parallel(WIDTH):
            output[row, j] = values[j] * scale * weight[j]

    return output
    ### END SOLUTION


def rms_norm(input, weight, eps):
    """Return the RMSNorm over the last axis of input (B, S, N), in the same shape. All is bfloat16.

    对 input (B, S, N) 的最后一维做 RMSNorm，结果的形状不变。张量都是 bfloat16。
    """
    # Step 2. Each token of each sequence is one row. Give your kernel the matrix that it expects,
    #         even if input is not contiguous, and without a copy if it is.
    #         每个序列的每个词元就是一行。把 input 变成你的内核需要的矩阵：
    #         input 不连续时也要正确，连续时则不要复制。
    # Step 3. Pass on the model's eps, and give the result the shape that the model expects.
    #         传入模型给的 eps，再把结果变回模型需要的形状。
    ### BEGIN SOLUTION
    # In a model the input is contiguous already, so neither call launches anything.
    # 模型里的输入本来就是连续的，所以这两个调用都不会启动内核。
    rows = input.contiguous().view(-1, input.shape[-1])
    return normalize_rows(rows, weight, eps).view(input.shape)
    ### END SOLUTION


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one thread for each row, or one block for all rows.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，每行只用一个线程、或所
# 有行只用一个线程块也会被扣分。
