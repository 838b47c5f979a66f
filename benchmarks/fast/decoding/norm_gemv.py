"""RMSNorm inside a product."""

import products
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_norm_gemv(x, gain, W, eps: float):
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)
    products.gemv(x, (W,), y, gain=gain, eps=eps)
    return y
