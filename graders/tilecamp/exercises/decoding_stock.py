"""The operators of a decoding step in stock PyTorch: the exercises' peers, and the capstone's stand-ins.

Each takes what its exercise takes, never reads a value on the host, and so fits in a CUDA graph. `product`
multiplies a vector by a matrix. Only the callers import torch before a call.
"""

from collections.abc import Callable
from typing import Any

from tilecamp.exercises.rms_norm import rms_norm

Product = Callable[[Any, Any], Any]


def gemv(x: Any, weights: Any) -> Any:
    """As a model's linear layer calls cuBLAS."""
    return (x[None] @ weights.T)[0]


def gemv_residual(x: Any, weights: Any, residual: Any, product: Product = gemv) -> Any:
    return residual + product(x, weights)


def norm_gemv(x: Any, gain: Any, weights: Any, eps: float, product: Product = gemv) -> Any:
    return product(rms_norm(x, gain, eps), weights.flatten(0, -2)).view(weights.shape[:-1])


def norm_swiglu(x: Any, gain: Any, weights: Any, eps: float, product: Product = gemv) -> Any:
    from torch.nn.functional import silu

    gate, up = norm_gemv(x, gain, weights, eps, product)
    return silu(gate) * up


def qkv_rope(
    x: Any,
    gain: Any,
    weights: Any,
    sin_table: Any,
    cos_table: Any,
    position: Any,
    keys: Any,
    values: Any,
    eps: float,
    product: Product = gemv,
) -> Any:
    import torch

    heads, groups, now = norm_gemv(x, gain, weights, eps, product), len(keys), position.long()
    sin, cos = sin_table.index_select(0, now), cos_table.index_select(0, now)
    low, high = heads[:-groups].chunk(2, -1)
    heads[:-groups] = torch.cat((low * cos - high * sin, low * sin + high * cos), -1)
    keys.index_copy_(1, now, heads[-2 * groups : -groups, None])
    values.index_copy_(1, now, heads[-groups:, None])
    return heads


def decode_attention(queries: Any, keys: Any, values: Any, positions: Any) -> Any:
    import torch

    seen = torch.arange(keys.shape[2], device=keys.device) <= positions[:, None, None, None]
    return torch.nn.functional.scaled_dot_product_attention(queries, keys, values, seen)


def next_token(logits: Any, embeddings: Any, x: Any, position: Any) -> Any:
    token = logits.argmax(0, keepdim=True)
    x.copy_(embeddings.index_select(0, token)[0])
    position.add_(1)
    return token.int()


def _over_full_caches(backend: str, queries: Any, keys: Any, values: Any) -> Any:
    """A full cache needs no mask, which lets PyTorch use its fastest kernels."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.functional import scaled_dot_product_attention

    with sdpa_kernel(getattr(SDPBackend, backend)):
        one_each = queries.flatten(1, 2)[:, :, None]
        return scaled_dot_product_attention(one_each, keys, values, enable_gqa=True).reshape(queries.shape)


def flash(queries: Any, keys: Any, values: Any, positions: Any) -> Any:
    return _over_full_caches("FLASH_ATTENTION", queries, keys, values)


def cudnn(queries: Any, keys: Any, values: Any, positions: Any) -> Any:
    return _over_full_caches("CUDNN_ATTENTION", queries, keys, values)
