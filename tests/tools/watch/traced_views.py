"""Saves views of traces, and their inputs, in a folder. Tracing takes over a process, so this is a script."""

import sys
from pathlib import Path

import numpy as np
import tilelang
import tilelang.language as T
import torch
import triton
import triton.language as tl

import tilecamp


@tilelang.jit
def product(A, B):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (column, row):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        sums = T.alloc_fragment((64, 64), T.float32)
        peaks = T.alloc_fragment((64,), T.float32)
        T.clear(sums)
        for k in T.serial(T.ceildiv(K, 32)):
            T.copy(A[row * 64, k * 32], a)
            T.copy(B[k * 32, column * 64], b)
            T.gemm(a, b, sums, policy=T.GemmWarpPolicy.FullRow)
        T.reduce_max(sums, peaks, dim=1)
        T.copy(sums, C[row * 64, column * 64])
    return C


@tilelang.jit
def column_sums(A, repeats: int):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, threads=32):
        thread = T.get_thread_binding()
        total = T.alloc_var(T.float32)
        total = 0.0
        for row in T.serial(M * repeats):
            total += A[row % M, thread]
        T.sync_threads()
        if thread < N:
            B[thread] = total
    return B


@triton.jit
def squares(X, Y, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    places = X + at
    x = tl.load(places, mask=at < size, other=0.0)
    tl.store(Y + at, x * x, mask=at < size)


@triton.jit
def add_up(Y, Z, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    part = tl.sum(tl.load(Y + at, mask=at < size, other=0.0))
    tl.atomic_add(Z, part)


def sum_of_squares(x):
    y, z = torch.empty_like(x), torch.zeros(1)
    squares[(4,)](x, y, len(x), 32)
    add_up[(2,)](y, z, len(x), 64)
    return z


def main(folder):
    torch.manual_seed(0)
    a, b, x = torch.randn(70, 40).half(), torch.randn(40, 70).half(), torch.randn(100)
    rows, long_a, long_b = torch.randn(3, 32), torch.randn(64, 2560).half(), torch.randn(2560, 64).half()
    a[9], b[:, 9] = 200, 200
    np.savez(folder / "inputs.npz", a=a, b=b, x=x, rows=rows, long=long_a.double() @ long_b.double())
    two = tilecamp.trace(sum_of_squares, x)
    x.zero_()  # A view shows the values that the trace had.
    views = {
        "product": tilecamp.trace(product, a, b).steps(),
        "large": tilecamp.trace(product, long_a, long_b).steps(),
        "threads": tilecamp.trace(column_sums, rows, 1).steps(),
        "long": tilecamp.trace(column_sums, rows, 700).steps(),
        "squares": two.steps(block=3),
        "add_up": two.steps(launch=1),
    }
    for name, view in views.items():
        view.save(folder / f"{name}.html")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
