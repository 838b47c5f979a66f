"""The products of a step, with weights of four bits."""

import products
import tilelang
import tilelang.language as T


@tilelang.jit
def tl_gemv_residual_int4(x, packed, scales, residual):
    N, K, WORDS, GROUPS = T.const("N, K, WORDS, GROUPS")
    x: T.Tensor((K,), T.bfloat16)
    packed: T.Tensor((N, WORDS), T.int32)
    scales: T.Tensor((N, GROUPS), T.bfloat16)
    residual: T.Tensor((N,), T.bfloat16)
    y = T.empty((N,), T.bfloat16)
    products.gemv(x, (packed, scales), y, residual=residual)
    return y


@tilelang.jit
def tl_norm_gemv_int4(x, gain, packed, scales, eps: float):
    N, K, WORDS, GROUPS = T.const("N, K, WORDS, GROUPS")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    packed: T.Tensor((N, WORDS), T.int32)
    scales: T.Tensor((N, GROUPS), T.bfloat16)
    y = T.empty((N,), T.bfloat16)
    products.gemv(x, (packed, scales), y, gain=gain, eps=eps)
    return y


@tilelang.jit
def tl_norm_swiglu_int4(x, gain, packed, scales, eps: float):
    N, K, WORDS, GROUPS = T.const("N, K, WORDS, GROUPS")
    x: T.Tensor((K,), T.bfloat16)
    gain: T.Tensor((K,), T.bfloat16)
    packed: T.Tensor((2, N, WORDS), T.int32)
    scales: T.Tensor((2, N, GROUPS), T.bfloat16)
    y = T.empty((N,), T.bfloat16)
    products.norm_swiglu(x, gain, (packed, scales), y, eps)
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
    products.qkv_rope(x, gain, (packed, scales), sin_table, cos_table, position, keys, values, heads, eps)
    return heads
