"""Kernels that move data: copies, transposes, views, gathers, and accesses out of range."""

import numpy as np
import tilelang
import tilelang.language as T
import torch

from corpus.entries import right, wrong
from corpus.problems import COPY, COPY_2D, REVERSE, TRANSPOSE, problem, unary

UNGUARDED = {tilelang.PassConfigKey.TL_DISABLE_SAFE_MEMORY_ACCESS: True}


@right(COPY_2D.also(N=70))
@tilelang.jit
def copy_through_every_scope(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 16), threads=128) as (bx, by):
        first = T.alloc_shared((16, 32), T.float32)
        held = T.alloc_fragment((16, 32), T.float32)
        second = T.alloc_shared((16, 32), T.float32)
        T.copy(A[by * 16, bx * 32], first)
        T.copy(first, held)
        T.copy(held, second)
        T.copy(second, B[by * 16 : (by + 1) * 16, bx * 32 : (bx + 1) * 32])
    return B


@right(COPY)
@tilelang.jit
def copy_scalars(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(N, threads=1) as i:
        T.copy(A[i], B[i])
    return B


@right(COPY.at(N=1003))
@tilelang.jit
def copy_vectorized(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 256), threads=64) as bx:
        start = bx * 256 + T.get_thread_binding() * 4
        registers = T.alloc_local((4,), T.float32)
        for k in T.vectorized(4):
            registers[k] = A[start + k]
        for k in T.unroll(4):
            B[start + k] = registers[k]
    return B


@tilelang.jit
def copy_halves(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, 1024), threads=128) as bx:
        T.copy(A[bx * 1024 : (bx + 1) * 1024], B[bx * 1024 : (bx + 1) * 1024])
    return B


@right(problem("float16[N] -> float16[M]", lambda a: a[8:], N=1032, M=1024))
def copy_aligned_slice(A):
    return copy_halves(A[8:])


@wrong(problem("float16[N] -> float16[M]", lambda a: a[1:], N=1025, M=1024), "misaligned", may_fault=True)
def copy_misaligned_slice(A):
    return copy_halves(A[1:])


@right(problem("float16[N] -> float16[M]", lambda a: a[1:], N=1025, M=1024))
def copy_cloned_slice(A):
    return copy_halves(A[1:].clone())


@right(TRANSPOSE)
@tilelang.jit
def transpose_padded_shared(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 32), threads=128) as (bx, by):
        tile = T.alloc_shared((32, 33), T.float32)
        for i, j in T.Parallel(32, 32):
            tile[i, j] = A[by * 32 + i, bx * 32 + j]
        for j, i in T.Parallel(32, 32):
            B[bx * 32 + j, by * 32 + i] = tile[i, j]
    return B


@wrong(TRANSPOSE.at(M=64, N=64), "wrong_values")
@tilelang.jit
def transpose_moves_tiles_only(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 32), threads=128) as (bx, by):
        tile = T.alloc_shared((32, 32), T.float32)
        T.copy(A[by * 32, bx * 32], tile)
        T.copy(tile, B[bx * 32, by * 32])  # fault
    return B


@right(problem("float16[L,M,N] -> float16[M,L,N]", lambda a: a.swapaxes(0, 1), L=3, M=5, N=100))
@tilelang.jit
def permute_on_3d_grid(A):
    L, M, N = T.const("L, M, N")
    A: T.Tensor((L, M, N), T.float16)
    B = T.empty((M, L, N), T.float16)
    with T.Kernel(T.ceildiv(N, 64), M, L, threads=64) as (bx, by, bz):
        row = T.alloc_fragment((64,), T.float16)
        T.copy(A[bz, by, bx * 64 : (bx + 1) * 64], row)
        T.copy(row, B[by, bz, bx * 64 : (bx + 1) * 64])
    return B


@right(unary(lambda a: a.reshape(8, 16).T.reshape(-1), N=128))
@tilelang.jit
def reshape_shared(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        flat = T.alloc_shared((128,), T.float32)
        T.copy(A, flat)
        square = T.reshape(flat, (8, 16))
        for i, j in T.Parallel(8, 16):
            B[j * 8 + i] = square[i, j]
    return B


@right(unary(lambda a: a.astype(np.float32).view(np.int32) >> 23, result="int32", N=128))
@tilelang.jit
def view_as_integers(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.int32)
    with T.Kernel(1, threads=128):
        floats = T.alloc_shared((128,), T.float32)
        T.copy(A, floats)
        words = T.view(floats, (128,), T.int32)
        for i in T.Parallel(128):
            B[i] = words[i] >> 23
    return B


@right(problem("float16[V,D] int32[N] -> float16[N,D]", lambda a, b: a[b], values="lookup", V=16, D=48, N=21))
@tilelang.jit
def gather_rows(table, ids):
    V, D, N = T.const("V, D, N")
    table: T.Tensor((V, D), T.float16)
    ids: T.Tensor((N,), T.int32)
    rows = T.empty((N, D), T.float16)
    with T.Kernel(N, threads=32) as n:
        for d in T.Parallel(D):
            rows[n, d] = table[ids[n], d]
    return rows


@right(unary(lambda a: np.convolve(a, [0.25, 0.5, 0.25], "same")))
@tilelang.jit
def stencil_relies_on_zero_fill(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            at = bx * 128 + i
            B[at] = 0.25 * A[at - 1] + 0.5 * A[at] + 0.25 * A[at + 1]
    return B


@wrong(unary(lambda a: np.roll(a, 1)), "wrong_values")
@tilelang.jit
def negative_index_does_not_wrap(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            B[bx * 128 + i] = A[bx * 128 + i - 1]  # fault
    return B


@right(COPY)
@tilelang.jit(pass_configs=UNGUARDED)
def copy_guards_itself(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            if bx * 128 + i < N:
                B[bx * 128 + i] = A[bx * 128 + i]
    return B


@wrong(COPY, "out_of_range", may_fault=True, luck="The overrun stays inside the allocator's padding.")
@tilelang.jit(pass_configs=UNGUARDED)
def copy_unguarded(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            B[bx * 128 + i] = A[bx * 128 + i]  # fault
    return B


@wrong(REVERSE, "out_of_range", may_fault=True)
@tilelang.jit
def reverse_past_shared(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((128,), T.float32)
        T.copy(A, tile)
        for i in T.Parallel(128):
            B[i] = tile[128 - i]  # fault
    return B


@wrong(COPY.at(N=256), "unwritten_read")
@tilelang.jit
def copy_loads_half_a_tile(A):
    A: T.Tensor((256,), T.float32)
    B = T.empty((256,), T.float32)
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((256,), T.float32)
        T.copy(A[0:128], tile[0:128])
        T.copy(tile, B)  # fault
    return B


@wrong(COPY, "input_changed")
@tilelang.jit
def copy_then_clear_source(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            B[bx * 128 + i] = A[bx * 128 + i]
            A[bx * 128 + i] = 0  # fault
    return B


@wrong(unary(lambda a: a, "float16"), "unwritten")
def copy_result_dropped(A):
    B = torch.empty_like(A)
    copy_halves(A)
    return B


@right(COPY.at(N=32))
@tilelang.jit
def copy_prints_and_asserts(A):
    A: T.Tensor((32,), T.float32)
    B = T.empty((32,), T.float32)
    with T.Kernel(1, threads=32):
        lane = T.get_thread_binding()
        T.device_assert(A[lane] < 100, "the input is small")
        if lane == 0:
            T.print(A[lane], msg="first")
        B[lane] = A[lane]
    return B


@wrong(COPY.at(N=32), "assert_failed", may_fault=True)
@tilelang.jit
def copy_assertion_fails(A):
    A: T.Tensor((32,), T.float32)
    B = T.empty((32,), T.float32)
    with T.Kernel(1, threads=32):
        lane = T.get_thread_binding()
        T.device_assert(A[lane] > 0, "the input is positive")  # fault
        B[lane] = A[lane]
    return B
