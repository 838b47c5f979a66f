"""Operators in the manner of a gollamago student: cached factories, and bfloat16 wherever it will do."""

from functools import cache

import backends
import torch

from .registry import OperatorUnavailableError, register_operator


def current_target():
    active = backends.get_active_backend()
    if active.backend != "tilelang" or not active.target:
        raise OperatorUnavailableError("TileLang is not the active backend")
    return active.target


@cache
def norm_kernel(width, eps, target):
    import tilelang
    import tilelang.language as T

    tokens, piece = T.dynamic("tokens"), 256

    @T.prim_func
    def norm(
        X: T.Tensor((tokens, width), "bfloat16"),
        W: T.Tensor((width,), "bfloat16"),
        Y: T.Tensor((tokens, width), "bfloat16"),
    ):
        with T.Kernel(tokens, threads=64) as token:
            partial = T.alloc_fragment((piece,), "float32")
            total = T.alloc_fragment((1,), "float32")
            narrow = T.alloc_fragment((1,), "bfloat16")
            T.fill(partial, 0)
            for start in range(T.ceildiv(width, piece)):
                for k in T.Parallel(piece):
                    partial[k] += X[token, start * piece + k] * X[token, start * piece + k]
            T.reduce_sum(partial, total, dim=0)
            narrow[0] = total[0] / width  # 均方
            narrow[0] = T.rsqrt(narrow[0] + eps)
            for start in range(T.ceildiv(width, piece)):
                for k in T.Parallel(piece):
                    at = start * piece + k
                    if at < width:
                        Y[token, at] = T.cast(X[token, at] * narrow[0], "bfloat16") * W[at]

    return tilelang.compile(norm, out_idx=[2], target=target)


def my_norm(x, w, eps):
    assert x.is_cuda
    assert x.dtype == torch.bfloat16
    if not x.is_contiguous():
        raise ValueError("only contiguous tensors")
    return norm_kernel(len(w), eps, current_target())(x.flatten(0, -2), w).view_as(x)


def rope(input, sin_table, cos_table):
    from .torch_ops import rope as slow_rope

    return slow_rope(input, sin_table, cos_table)


register_operator("tilelang", "rms_norm", my_norm)
register_operator("tilelang", "rope", rope, fallback_to_torch=True)
