"""Task 11: SwiGLU as a Llama calls it.  任务 11：供 Llama 调用的 SwiGLU。"""

import tilelang
import tilelang.language as T

# Step 1. Bring your SwiGLU kernel from task 5, in either language, and paste it here.
#         把你在任务 5 中写的 SwiGLU 内核贴到这里，两种语言任选其一。


@tilelang.jit
def gate_elements(gate, up, BLOCK_N: int):
    """A place for a TileLang kernel. You may replace it.  这里可以写 TileLang 内核，也可以整个换掉。"""
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


def swiglu(gate, up):
    """Return silu(gate) * up for two tensors (B, S, N), in the same shape. All is bfloat16.

    对两个 (B, S, N) 的张量求 silu(gate) * up，结果的形状不变。张量都是 bfloat16。
    """
    # Step 2. Give your kernel the axes that it expects. Either tensor may not be contiguous.
    #         把张量变成你的内核需要的维度。两个张量都有可能不连续。
    # Step 3. The model passes no block size, so choose one here. How many blocks does one token get?
    #         模型不会传入分块大小，请在这里选定。只有一个词元时，会有几个线程块？
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError
