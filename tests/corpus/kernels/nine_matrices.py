"""Softmax, normalisation and matrix products in NineToothed."""

import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Symbol, Tensor

from corpus.entries import right, wrong
from corpus.problems import SCAN, SOFTMAX, gemm, rms_norm

WIDTH = Symbol("WIDTH", constexpr=True)


def by_rows(application, x, other=None, width=None):
    def arrangement(x, output, WIDTH=WIDTH):
        return x.tile((1, WIDTH)), output.tile((1, WIDTH))

    output = torch.empty_like(x)
    kernel = ninetoothed.make(arrangement, application, (Tensor(2, other=other), Tensor(2)))
    kernel(x, output, WIDTH=width or x.shape[1])
    return output


def stable(x, output):
    powers = ntl.exp(x - ntl.max(x))
    output = powers / ntl.sum(powers)


@right(SOFTMAX.at(M=5, N=781).also(M=1, N=4, values="extremes"))
def nt_softmax(x):
    return by_rows(stable, x, float("-inf"))


@right(SOFTMAX.at(M=3, N=7, values="negative"))
def nt_softmax_large_negative_padding(x):
    return by_rows(stable, x, -1e30)


@wrong(SOFTMAX.at(M=5, N=781), "zero_padding")
def nt_softmax_padded_with_zero(x):
    return by_rows(stable, x)


@wrong(SOFTMAX.at(M=3), "wrong_values")
def nt_softmax_of_each_tile(x):
    return by_rows(stable, x, float("-inf"), 256)


def unstable(x, output):
    powers = ntl.exp(x)  # fault
    output = powers / ntl.sum(powers)


@wrong(SOFTMAX.at(M=3, N=64, values="large"), "overflow")
def nt_softmax_without_max(x):
    return by_rows(unstable, x, float("-inf"))


def scan(x, output):
    output = ntl.cumsum(x, 1)


@right(SCAN)
def nt_cumsum(x):
    return by_rows(scan, x)


def normalise(application, x, weight):
    def arrangement(x, weight, output):
        return x.tile((1, 256)), weight.tile((1, 256)), output.tile((1, 256))

    output = torch.empty_like(x)
    kernel = ninetoothed.make(arrangement, application, (Tensor(2), Tensor(2), Tensor(2)))
    kernel(x, weight.expand_as(x), output)
    return output


def wide_squares(x, weight, output):
    wide = ntl.cast(x, ntl.float32)
    output = wide * ntl.rsqrt(ntl.sum(wide * wide) / x.source.shape[-1] + 1e-6) * weight


@right(rms_norm("bfloat16").also(values="large"))
def nt_rms_norm(x, weight):
    return normalise(wide_squares, x, weight)


def narrow_squares(x, weight, output):
    squares = ntl.cast(x * x, ntl.float32)  # fault
    output = x * ntl.rsqrt(ntl.sum(squares) / x.source.shape[-1] + 1e-6) * weight


@wrong(rms_norm("float16").at(values="large"), "overflow")
def nt_rms_norm_squares_in_float16(x, weight):
    return normalise(narrow_squares, x, weight)


def multiply(application, a, b, m=64, n=64, k=32, stages=2):
    def arrangement(a, b, c):
        c = c.tile((m, n))
        a = a.tile((m, k)).tile((1, -1)).expand((-1, c.shape[1]))
        b = b.tile((k, n)).tile((-1, 1)).expand((c.shape[0], -1))
        a.dtype = a.dtype.squeeze(0)
        b.dtype = b.dtype.squeeze(1)
        return a, b, c

    tensors = (Tensor(2), Tensor(2), Tensor(2))
    c = a.new_empty((a.shape[0], b.shape[1]))
    ninetoothed.make(arrangement, application, tensors, num_warps=4, num_stages=stages)(a, b, c)
    return c


def product(a, b, c):
    total = ntl.zeros(c.shape, dtype=ntl.float32)
    for k in range(a.shape[0]):
        total += ntl.dot(a[k], b[k])
    c = total


@right(gemm(result="float16").at(M=65, N=129, K=73).also(transposed=("A", "B")))
def nt_gemm(a, b):
    return multiply(product, a, b)


@right(gemm("bfloat16", "bfloat16").at(M=16, N=16, K=16, values="ones").also(K=40, values="normal"))
def nt_gemm_bfloat16(a, b):
    return multiply(product, a, b, 16, 16, 16)


@wrong(gemm("float32").at(K=32), "wrong_values", inexact="Tensor cores cut float32 down to TF32.")
def nt_gemm_float32_on_tensor_cores(a, b):
    return multiply(product, a, b)


@wrong(gemm(result="float16"), "gpu_refuses")
def nt_gemm_tile_too_shallow(a, b):
    return multiply(product, a, b, k=4)


@wrong(gemm(result="float16").at(M=128, N=128, K=1024), "gpu_refuses")
def nt_gemm_too_many_stages(a, b):
    return multiply(product, a, b, 64, 64, 128, stages=10)


def exact_product(a, b, c):
    total = ntl.zeros(c.shape, dtype=ntl.float32)
    for k in range(a.shape[0]):
        total = ntl.dot(a[k], b[k], total, input_precision="ieee")
    c = total


@right(gemm("float32"))
def nt_gemm_float32(a, b):
    return multiply(exact_product, a, b, 32, 32, 16)


def narrow_product(a, b, c):
    total = ntl.zeros(c.shape, dtype=ntl.float16)
    for k in range(a.shape[0]):
        total += ntl.dot(a[k], b[k]).to(ntl.float16)
    c = total


@wrong(gemm(result="float16").at(M=32, N=32, K=2048, values="positive"), "wrong_values")
def nt_gemm_float16_accumulator(a, b):
    return multiply(narrow_product, a, b, 32, 32, 16)


def changing_product(a, b, c):
    total = ntl.zeros(c.shape, dtype=ntl.float16)
    for k in range(a.shape[0]):  # fault
        total += ntl.dot(a[k], b[k])  # fault
    c = total


@wrong(gemm(result="float16"), "gpu_refuses")
def nt_gemm_accumulator_changes_type(a, b):
    return multiply(changing_product, a, b)


def last_product(a, b, c):
    total = ntl.zeros(c.shape, dtype=ntl.float32)
    for k in range(a.shape[0]):
        total = ntl.dot(a[k], b[k])
    c = total


@wrong(gemm(result="float16"), "wrong_values")
def nt_gemm_keeps_last_product(a, b):
    return multiply(last_product, a, b)
