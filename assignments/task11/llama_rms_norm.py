"""Task 11: RMSNorm as a Llama calls it.  任务 11：供 Llama 调用的 RMSNorm。"""

import tilelang
import tilelang.language as T

# Step 1. Bring your RMSNorm kernel from task 6, in either language, and paste it here.
#         把你在任务 6 中写的 RMSNorm 内核贴到这里，两种语言任选其一。


@tilelang.jit
def normalize_rows(input, weight, eps: float):
    """A place for a TileLang kernel. You may replace it.  这里可以写 TileLang 内核，也可以整个换掉。"""
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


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
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError
