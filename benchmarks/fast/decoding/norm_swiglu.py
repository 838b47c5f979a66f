"""RMSNorm, two products and SwiGLU."""

import products
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_norm_swiglu(x, gain, W, eps: float):
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((2, N, K), T.bfloat16)
    y = T.empty((N,), T.bfloat16)
    products.norm_swiglu(x, gain, (W,), y, eps)
    return y
