"""NineToothed kernels."""

# NineToothed stores a tile by assigning to its name.
# ruff: noqa: F841

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor


def _launch(arrangement, application, tensors, warps, stages=1):
    symbols = tuple(Tensor(tensor.ndim) for tensor in tensors)
    ninetoothed.make(arrangement, application, symbols, num_warps=warps, num_stages=stages)(*tensors)
    return tensors[-1]


def _double(x, y):
    y = 2 * x


def double(x, size, warps):
    def arrangement(x, y):
        return x.tile((size,)), y.tile((size,))

    return _launch(arrangement, _double, (x, torch.empty_like(x)), warps)


def _add(a, b, c):
    c = a + b


def add(a, b, size, warps):
    def arrangement(a, b, c):
        return a.tile((size,)), b.tile((size,)), c.tile((size,))

    return _launch(arrangement, _add, (a, b, torch.empty_like(a)), warps)


def _swiglu(a, b, c):
    gate = ntl.cast(a, ntl.float32)
    c = gate / (1 + ntl.exp(-gate)) * b


def swiglu(a, b, rows, columns, warps):
    def arrangement(a, b, c):
        return a.tile((rows, columns)), b.tile((rows, columns)), c.tile((rows, columns))

    return _launch(arrangement, _swiglu, (a, b, torch.empty_like(a)), warps)


def _product(a, b, c):
    total = ntl.zeros(c.shape, dtype=ntl.float32)
    for k in range(a.shape[0]):
        total += ntl.dot(a[k], b[k])
    c = total.to(ntl.float16)


def gemm(a, b, rows, columns, depth, warps, stages):
    def arrangement(a, b, c):
        tiles = c.tile((rows, columns))
        left = a.tile((rows, depth)).tile((1, -1)).expand((-1, tiles.shape[1]))
        right = b.tile((depth, columns)).tile((-1, 1)).expand((tiles.shape[0], -1))
        left.dtype, right.dtype = left.dtype.squeeze(0), right.dtype.squeeze(1)
        return left, right, tiles

    c = torch.empty((a.shape[0], b.shape[1]), dtype=a.dtype, device=a.device)
    return _launch(arrangement, _product, (a, b, c), warps, stages)


def linear(x, w, rows, columns, depth, warps, stages):
    return gemm(x, w.T, rows, columns, depth, warps, stages)


def _centre(a, b):
    x = a
    b = x - ntl.sum(x, 1)[:, None] / 256


def centre(a, rows, warps):
    """For rows of 256 elements."""

    def arrangement(a, b):
        return a.tile((rows, 256)), b.tile((rows, 256))

    return _launch(arrangement, _centre, (a, torch.empty_like(a)), warps)
