"""Task 11: SwiGLU as a Llama calls it.  任务 11：供 Llama 调用的 SwiGLU。"""

import tilelang
import tilelang.language as T

# Step 1. Paste in your SwiGLU kernel, in any language, or write one here.
#         把你写过的 SwiGLU 内核贴到这里，或者现写一个，语言不限。


@tilelang.jit
def gate_elements(gate, up, BLOCK_N: int):
    """A place for a TileLang kernel. You may replace it.  这里可以写 TileLang 内核，也可以整个换掉。"""
    ### BEGIN SOLUTION
    N = T.const("N")
    gate: T.Tensor((N,), T.bfloat16)
    up: T.Tensor((N,), T.bfloat16)
    output = T.empty((N,), T.bfloat16)

    # The blocks share elements and not rows, so that even one token is spread over several of them.
    # 线程块按元素而不是按行分工，所以即使只有一个词元，也能分给好几个线程块。
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        for i in T.Parallel(BLOCK_N):
            index = block * BLOCK_N + i
            x = T.cast(gate[index], T.float32)
            silu = x / (1 + T.exp(-x))
            output[index] = silu * T.cast(up[index], T.float32)

    return output
    ### END SOLUTION


def swiglu(gate, up):
    """Return silu(gate) * up for two tensors (B, S, N), in the same shape. All is bfloat16.

    对两个 (B, S, N) 的张量求 silu(gate) * up，结果的形状不变。张量都是 bfloat16。
    """
    # Step 2. Give your kernel the axes that it expects. Either tensor may not be contiguous.
    #         把张量变成你的内核需要的维度。两个张量都有可能不连续。
    # Step 3. The model passes no block size, so choose one here. How many blocks does one token get?
    #         模型不会传入分块大小，请在这里选定。只有一个词元时，会有几个线程块？
    ### BEGIN SOLUTION
    # No element needs a neighbour, so the axes do not matter, as long as both tensors list them alike.
    # 每个元素都用不到相邻的元素，所以维度无关紧要，只要两个张量的排列一致就行。
    flat_gate, flat_up = gate.contiguous().view(-1), up.contiguous().view(-1)
    return gate_elements(flat_gate, flat_up, BLOCK_N=1024).view(gate.shape)
    ### END SOLUTION


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one block for the whole of a large input.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，较大的输入全交给一个线
# 程块也会被扣分。
