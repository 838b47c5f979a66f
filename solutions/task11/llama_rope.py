"""Task 11: RoPE as a Llama calls it.  任务 11：供 Llama 调用的 RoPE。"""

import tilelang
import tilelang.language as T

# Step 1. Paste in your RoPE kernel, in any language, or write one here.
#         把你写过的 RoPE 内核贴到这里，或者现写一个，语言不限。


@tilelang.jit
def rotate_heads(input, sin_table, cos_table):
    """A place for a TileLang kernel. You may replace it.  这里可以写 TileLang 内核，也可以整个换掉。"""
    ### BEGIN SOLUTION
    B, S, H, D, HALF = T.const("B, S, H, D, HALF")
    input: T.Tensor((B, S, H, D), T.bfloat16)
    sin_table: T.Tensor((S, HALF), T.bfloat16)
    cos_table: T.Tensor((S, HALF), T.bfloat16)
    output = T.empty((B, S, H, D), T.bfloat16)

    # A block takes one token. The loop holds no fragment, so it suits 3 heads as well as 32.
    # 每个线程块负责一个词元。循环里没有 fragment，所以 3 个头和 32 个头都适用。
    with T.Kernel(S, B, threads=128) as (position, batch):
        for head, i in T.Parallel(H, HALF):
            x = T.cast(input[batch, position, head, i], T.float32)
            y = T.cast(input[batch, position, head, HALF + i], T.float32)
            # While decoding, the tables have one row, which holds the angles of the newest token.
            # 解码时，两张表都只有一行，对应最新那个词元的角度。
            sin = T.cast(sin_table[position, i], T.float32)
            cos = T.cast(cos_table[position, i], T.float32)
            output[batch, position, head, i] = x * cos - y * sin
            output[batch, position, head, HALF + i] = x * sin + y * cos

    return output
    ### END SOLUTION


def rope(input, sin_table, cos_table):
    """Return input (B, S, H, D) rotated by the tables (S, D/2). Column i pairs with i + D/2. All is bfloat16.

    按两张表 (S, D/2) 旋转 input (B, S, H, D)，第 i 列与第 i + D/2 列配对。张量都是 bfloat16。
    """
    # Step 2. The model calls this for its queries, and again for its keys, which have fewer heads.
    #         While it decodes, S is 1, and that row of the tables is not position 0's.
    #         模型对查询调用一次，再对头数更少的键调用一次。
    #         解码时 S 等于 1，而表中的这一行并不是位置 0 的角度。
    # Step 3. Any of the three tensors may not be contiguous.
    #         三个张量都有可能不连续。
    ### BEGIN SOLUTION
    # contiguous() returns a tensor that is contiguous already as it is, and launches nothing.
    # 张量本来就连续时，contiguous() 原样返回它，不会启动内核。
    return rotate_heads(input.contiguous(), sin_table.contiguous(), cos_table.contiguous())
    ### END SOLUTION


# Budget: the threads of a block share the work. A loop that one thread runs alone, or that all of them
# repeat, loses points, and so does one block for the whole of a large input.
# 预算：块内的线程必须分工。只由一个线程执行、或被所有线程重复执行的循环会被扣分，较大的输入全交给一个线
# 程块也会被扣分。
