"""Queries, keys and values, with RoPE and the cache's new row."""

import products
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_qkv_rope(x, gain, W, sin_table, cos_table, position, keys, values, eps: float):
    R, D, K, G, S, HALF = T.const("R, D, K, G, S, HALF")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    W: T.Tensor((R, D, K), T.bfloat16)
    sin_table: T.Tensor((S, HALF), T.float32)
    cos_table: T.Tensor((S, HALF), T.float32)
    position: T.Tensor((1,), T.int32)
    keys: T.Tensor((G, S, D), T.bfloat16)
    values: T.Tensor((G, S, D), T.bfloat16)
    heads = T.empty((R, D), T.bfloat16)
    products.qkv_rope(x, gain, (W,), sin_table, cos_table, position, keys, values, heads, eps)
    return heads
