"""A product that adds the residual."""

import products
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemv_residual(x, W, residual):
    N, K = T.const("N, K")
    x: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    residual: T.Tensor((N,), T.bfloat16)
    y = T.empty((N,), T.bfloat16)
    products.gemv(x, (W,), y, residual=residual)
    return y
