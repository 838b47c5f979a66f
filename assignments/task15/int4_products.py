"""Task 15: the products of a step, with weights of four bits.  任务 15：用 4 位权重计算一步里的各个乘积。"""

import tilelang
import tilelang.language as T

# A row has WORDS words of 8 weights, and a scale for each 8 words.
# Weight p of a word is ((word >> (4 * (p // 2) + 16 * (p % 2))) & 15) - 8, times its scale.
# 每一行有 WORDS 个字，每个字存 8 个权重，每 8 个字共用一个缩放系数。
# 一个字里的第 p 个权重是 ((word >> (4 * (p // 2) + 16 * (p % 2))) & 15) - 8，再乘以缩放系数。

# The rows that a block takes. Is this a good number?  每个线程块负责的行数。这个数合适吗？
ROWS = 2


@T.macro
def row_totals(x, packed, scales, row, gain=None, eps=None):
    """A place for code that the kernels below share. You may change or remove it.

    下面几个内核共用的代码可以写在这里，也可以修改或删掉它。
    """
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


@tilelang.jit
def tl_gemv_residual_int4(x, packed, scales, residual):
    """Return residual + W @ x in one launch, where `packed` and `scales` hold W.

    只启动一次内核，返回 residual + W @ x，其中 W 存放在 `packed` 和 `scales` 里。
    """
    N, K, WORDS, GROUPS = T.const("N, K, WORDS, GROUPS")
    x: T.Tensor((K,), T.bfloat16)
    packed: T.Tensor((N, WORDS), T.int32)
    scales: T.Tensor((N, GROUPS), T.bfloat16)
    residual: T.Tensor((N,), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # Step 1. Compare the bytes of x with those of one row. How many rows should share one read of x?
    #         比较 x 和一行权重的字节数。读一遍 x，应该供几行使用？
    # Step 2. Give a thread a whole word and its 8 inputs. Unpack in registers, and scale the sum.
    #         让一个线程负责一整个字和对应的 8 个输入。在寄存器里解包，再缩放它们的和。
    # Step 3. Reduce, and add the residual.
    #         归约，再加上残差。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return y


# The next three earn no points. `tilecamp decode --weights int4` uses each one that you write.
# Each is like the kernel without `_int4` in its name, with `packed` and `scales` in place of W.
# 下面三个不计分。写好哪个，`tilecamp decode --weights int4` 就会用上哪个。
# 它们和名字里不带 `_int4` 的内核一样，只是用 `packed` 和 `scales` 代替了 W。


@tilelang.jit
def tl_norm_gemv_int4(x, gain, packed, scales, eps: float):
    N, K, WORDS, GROUPS = T.const("N, K, WORDS, GROUPS")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    packed: T.Tensor((N, WORDS), T.int32)
    scales: T.Tensor((N, GROUPS), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return y


@tilelang.jit
def tl_norm_swiglu_int4(x, gain, packed, scales, eps: float):
    N, K, WORDS, GROUPS = T.const("N, K, WORDS, GROUPS")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    packed: T.Tensor((2, N, WORDS), T.int32)
    scales: T.Tensor((2, N, GROUPS), T.bfloat16)
    y = T.empty((N,), T.bfloat16)

    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return y


@tilelang.jit
def tl_qkv_rope_int4(x, gain, packed, scales, sin_table, cos_table, position, keys, values, eps: float):
    R, D, K, G, S, HALF, WORDS, GROUPS = T.const("R, D, K, G, S, HALF, WORDS, GROUPS")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    packed: T.Tensor((R, D, WORDS), T.int32)
    scales: T.Tensor((R, D, GROUPS), T.bfloat16)
    sin_table: T.Tensor((S, HALF), T.float32)
    cos_table: T.Tensor((S, HALF), T.float32)
    position: T.Tensor((1,), T.int32)
    keys: T.Tensor((G, S, D), T.bfloat16)
    values: T.Tensor((G, S, D), T.bfloat16)
    heads = T.empty((R, D), T.bfloat16)

    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError

    return heads


# Budget: one launch, with a block for every 32 rows or fewer. The threads share the work, and neighbouring
# threads read neighbouring weights. Move at most 2.2 times the least traffic.
# 预算：只启动一次内核，每个线程块最多负责 32 行。线程必须分工，相邻的线程读相邻的权重。访存量不超过最小访
# 存量的 2.2 倍。
