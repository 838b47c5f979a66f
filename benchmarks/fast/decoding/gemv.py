"""A matrix times a vector."""

import products
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemv(x, W):
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)
    products.gemv(x, (W,), y)
    return y
