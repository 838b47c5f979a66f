"""Reductions, scans and normalisations over tiles."""

import numpy as np
import tilelang
import tilelang.language as T

from corpus.entries import right, wrong
from corpus.problems import MAX, ROW_MAX, ROW_SUM, SCAN, SUM, problem, rms_norm, summed


@wrong(MAX, "zero_padding")
@tilelang.jit
def max_of_three_padded(A):
    A: T.Tensor((3,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((4,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        T.copy(A[0:4], tile)  # fault
        T.reduce_max(tile, top, dim=0)
        T.copy(top, B)
    return B


@right(MAX)
@tilelang.jit
def max_of_three_safe_value(A):
    A: T.Tensor((3,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=32):
        tile = T.alloc_fragment((4,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        T.annotate_safe_value({A: -T.infinity(T.float32)})
        T.copy(A[0:4], tile)
        T.reduce_max(tile, top, dim=0)
        T.copy(top, B)
    return B


@right(ROW_SUM)
@tilelang.jit
def row_sum_accumulating(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(T.ceildiv(M, 8), threads=128) as bx:
        tile = T.alloc_fragment((8, 64), T.float32)
        total = T.alloc_fragment((8,), T.float32)
        T.clear(total)
        for k in T.Serial(T.ceildiv(N, 64)):
            T.copy(A[bx * 8, k * 64], tile)
            T.reduce_sum(tile, total, dim=1, clear=False)
        T.copy(total, B[bx * 8])
    return B


@wrong(ROW_SUM, "wrong_values")
@tilelang.jit
def row_sum_keeps_last_tile(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(T.ceildiv(M, 8), threads=128) as bx:
        tile = T.alloc_fragment((8, 64), T.float32)
        total = T.alloc_fragment((8,), T.float32)
        T.clear(total)
        for k in T.serial(T.ceildiv(N, 64)):
            T.copy(A[bx * 8, k * 64], tile)
            T.reduce_sum(tile, total, dim=1)
        T.copy(total, B[bx * 8])
    return B


@wrong(ROW_SUM, "unwritten_read", luck="Fresh registers may happen to hold zeros.")
@tilelang.jit
def row_sum_never_cleared(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(T.ceildiv(M, 8), threads=128) as bx:
        tile = T.alloc_fragment((8, 64), T.float32)
        total = T.alloc_fragment((8,), T.float32)
        for k in range(T.ceildiv(N, 64)):
            T.copy(A[bx * 8, k * 64], tile)
            T.reduce_sum(tile, total, dim=1, clear=False)  # fault
        T.copy(total, B[bx * 8])
    return B


@right(summed("float32[M,N] -> float32[N]", lambda a: a.sum(0), M=29, N=100))
@tilelang.jit
def column_sum_over_shared(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 32), threads=128) as bx:
        tile = T.alloc_shared((32, 32), T.float32)
        total = T.alloc_shared((32,), T.float32)
        T.copy(A[0, bx * 32], tile)
        T.reduce_sum(tile, total, dim=0)
        T.copy(total, B[bx * 32])
    return B


@right(summed("float32[M,N] -> float32[M]", lambda a: np.abs(a).sum(1) + np.abs(a).max(1), M=9, N=50))
@tilelang.jit
def row_norms(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(T.ceildiv(M, 4), threads=64) as bx:
        tile = T.alloc_fragment((4, 64), T.float32)
        total = T.alloc_fragment((4,), T.float32)
        peak = T.alloc_fragment((4,), T.float32)
        T.copy(A[bx * 4, 0], tile)
        T.reduce_abssum(tile, total, dim=1)
        T.reduce_absmax(tile, peak, dim=1)
        for i in T.Parallel(4):
            B[bx * 4 + i] = total[i] + peak[i]
    return B


@right(problem("int32[M,N] -> int32[M]", lambda a: np.bitwise_xor.reduce(a, 1), values="integers", M=6, N=50))
@tilelang.jit
def row_parity(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.int32)
    B = T.empty((M,), T.int32)
    with T.Kernel(T.ceildiv(M, 4), threads=64) as bx:
        tile = T.alloc_fragment((4, 64), T.int32)
        parity = T.alloc_fragment((4,), T.int32)
        T.copy(A[bx * 4, 0], tile)
        T.reduce_bitxor(tile, parity, dim=1)
        T.copy(parity, B[bx * 4])
    return B


@wrong(
    problem("float16[M,N] -> float16[M]", lambda a: a.min(1), values="positive", M=6, N=50), "zero_padding"
)
@tilelang.jit
def row_min_padded(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float16)
    B = T.empty((M,), T.float16)
    with T.Kernel(T.ceildiv(M, 4), threads=64) as bx:
        tile = T.alloc_fragment((4, 64), T.float16)
        least = T.alloc_fragment((4,), T.float16)
        T.copy(A[bx * 4, 0], tile)  # fault
        T.reduce_min(tile, least, dim=1)
        T.copy(least, B[bx * 4])
    return B


@wrong(ROW_MAX.at(N=128), "wrong_values")
@tilelang.jit
def row_max_starts_at_zero(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(M, threads=64) as row:
        tile = T.alloc_fragment((64,), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        T.fill(top, 0)
        for k in T.serial(N // 64):
            T.copy(A[row, k * 64 : (k + 1) * 64], tile)
            T.reduce_max(tile, top, dim=0, clear=False)
        B[row] = top[0]
    return B


@right(problem("float32[M,N] -> int32[M]", lambda a: a.argmax(1), M=40, N=37))
@tilelang.jit
def argmax_with_while(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.int32)
    with T.Kernel(T.ceildiv(M, 32), threads=32) as bx:
        row = bx * 32 + T.get_thread_binding()
        best = T.alloc_var(T.int32, init=0)
        k = T.alloc_var(T.int32, init=1)
        while k < N:
            if A[row, k] > A[row, best]:
                best = k
            k += 1
        B[row] = best
    return B


@right(
    problem("float32[M,N] -> int32[M]", lambda a: np.where((a > 1).any(1), (a > 1).argmax(1), -1), M=32, N=9)
)
@tilelang.jit
def first_above_one(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.int32)
    with T.Kernel(1, threads=M):
        row = T.get_thread_binding()
        B[row] = -1
        for k in T.serial(N):
            if A[row, k] > 1:
                B[row] = k
                break
    return B


@wrong(SUM.at(N=16), "immutable_variable")
@tilelang.jit
def sum_in_plain_variable(A):
    A: T.Tensor((16,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=1):
        s = 0.0
        for i in T.serial(16):
            s = s + A[i]  # fault
        B[0] = s  # fault
    return B


@tilelang.jit
def block_sums(A, width: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((T.ceildiv(N, width),), T.float32)
    with T.Kernel(T.ceildiv(N, width), threads=32) as bx:
        tile = T.alloc_fragment((width,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(A[bx * width], tile)
        T.reduce_sum(tile, total, dim=0)
        B[bx] = total[0]
    return B


@right(SUM)
def sum_in_two_launches(A):
    return block_sums(block_sums(A, 128), 32)


@right(SCAN)
@tilelang.jit
def cumsum_with_carry(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=64) as row:
        tile = T.alloc_shared((64,), T.float32)
        carry = T.alloc_var(T.float32, init=0)
        for k in T.serial(T.ceildiv(N, 64)):
            for j in T.Parallel(64):
                tile[j] = A[row, k * 64 + j]
            T.cumsum(tile, dim=0)
            for j in T.Parallel(64):
                B[row, k * 64 + j] = tile[j] + carry
            carry += tile[63]
    return B


@right(summed("float32[M,N] -> float32[M,N]", lambda a: a[:, ::-1].cumsum(1)[:, ::-1], M=5, N=50))
@tilelang.jit
def cumsum_reversed_fragment(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 4), threads=128) as bx:
        tile = T.alloc_fragment((4, 64), T.float32)
        T.copy(A[bx * 4, 0], tile)
        T.cumsum(tile, dim=1, reverse=True)
        T.copy(tile, B[bx * 4, 0])
    return B


@wrong(SCAN, "wrong_values")
@tilelang.jit
def cumsum_restarts_each_block(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 64), threads=128) as bx:
        tile = T.alloc_shared((8, 64), T.float32)
        T.copy(A[0, bx * 64], tile)
        T.cumsum(tile, dim=1)
        T.copy(tile, B[0, bx * 64])
    return B


@right(rms_norm("bfloat16").also(values="large"))
@tilelang.jit
def rms_norm_in_float32(A, W):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.bfloat16)
    W: T.Tensor((N,), T.bfloat16)
    B = T.empty((M, N), T.bfloat16)
    with T.Kernel(T.ceildiv(M, 2), threads=128) as bx:
        x = T.alloc_fragment((2, 256), T.float32)
        squares = T.alloc_fragment((2, 256), T.float32)
        total = T.alloc_fragment((2,), T.float32)
        T.copy(A[bx * 2, 0], x)
        for i, j in T.Parallel(2, 256):
            squares[i, j] = x[i, j] * x[i, j]
        T.reduce_sum(squares, total, dim=1)
        for i, j in T.Parallel(2, 256):
            B[bx * 2 + i, j] = x[i, j] * T.rsqrt(total[i] / N + 1e-6) * W[j]
    return B


@wrong(rms_norm("float16").at(values="large"), "overflow")
@tilelang.jit
def rms_norm_squares_in_float16(A, W):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float16)
    W: T.Tensor((N,), T.float16)
    B = T.empty((M, N), T.float16)
    with T.Kernel(M, threads=128) as row:
        squares = T.alloc_fragment((256,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(256):
            squares[j] = A[row, j] * A[row, j]  # fault
        T.reduce_sum(squares, total, dim=0)
        for j in T.Parallel(256):
            B[row, j] = A[row, j] * T.rsqrt(total[0] / N + 1e-6) * W[j]
    return B


@wrong(rms_norm("float32"), "wrong_values")
@tilelang.jit
def rms_norm_divides_by_tile(A, W):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    W: T.Tensor((N,), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=128) as row:
        squares = T.alloc_fragment((256,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(256):
            squares[j] = A[row, j] * A[row, j]
        T.reduce_sum(squares, total, dim=0)
        for j in T.Parallel(256):
            B[row, j] = A[row, j] / T.sqrt(total[0] / 256 + 1e-6) * W[j]
    return B
