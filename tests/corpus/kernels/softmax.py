"""Softmax over the last axis, in TileLang."""

from functools import lru_cache

import tilelang
import tilelang.language as T

from corpus.entries import right, wrong
from corpus.problems import SOFTMAX

LOG2_E = 1.4426950408889634


@right(SOFTMAX.at(BLOCK_N=16, BLOCK_M=256).also(M=1, N=4, values="extremes", BLOCK_N=1, BLOCK_M=4))
@tilelang.jit
def softmax_online(A, BLOCK_N: int, BLOCK_M: int):
    N, M = T.const("N, M")
    A: T.Tensor((N, M), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as bx:
        x = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        top = T.alloc_fragment((BLOCK_N,), T.float32)
        before = T.alloc_fragment((BLOCK_N,), T.float32)
        part = T.alloc_fragment((BLOCK_N,), T.float32)
        total = T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(top, -T.infinity(T.float32))
        T.clear(total)
        for k in T.serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[bx * BLOCK_N, k * BLOCK_M], x)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.if_then_else(k * BLOCK_M + j < M, x[i, j], -T.infinity(T.float32))
            T.copy(top, before)
            T.reduce_max(x, top, dim=1, clear=False)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp2((x[i, j] - top[i]) * LOG2_E)
            T.reduce_sum(x, part, dim=1)
            for i in T.Parallel(BLOCK_N):
                total[i] = total[i] * T.exp2((before[i] - top[i]) * LOG2_E) + part[i]
        for k in T.serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[bx * BLOCK_N, k * BLOCK_M], x)
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                x[i, j] = T.exp2((x[i, j] - top[i]) * LOG2_E) / total[i]
            T.copy(x, B[bx * BLOCK_N, k * BLOCK_M])
    return B


@lru_cache
@tilelang.jit(out_idx=[1], pass_configs={"tl.disable_warp_specialized": True, "tl.enable_fast_math": True})
def three_passes(n, m, rows=4, width=128):
    @T.prim_func
    def main(A: T.Tensor((n, m), "float32"), B: T.Tensor((n, m), "float32")):
        with T.Kernel(T.ceildiv(n, rows), threads=128) as bx:
            x = T.alloc_fragment((rows, width), "float32")
            top = T.alloc_fragment((rows,), "float32")
            total = T.alloc_fragment((rows,), "float32")
            T.fill(top, -1e30)
            T.fill(total, 0)
            # 第一遍：求每一行的最大值
            for k in range(T.ceildiv(m, width)):
                for i, j in T.Parallel(rows, width):
                    x[i, j] = T.if_then_else(k * width + j < m, A[bx * rows + i, k * width + j], -1e30)
                T.reduce_max(x, top, dim=1, clear=False)
            # 第二遍：指数先写进输出，同时求和
            for k in range(T.ceildiv(m, width)):
                for i, j in T.Parallel(rows, width):
                    if k * width + j < m:
                        x[i, j] = T.exp(A[bx * rows + i, k * width + j] - top[i])
                    else:
                        x[i, j] = 0
                T.copy(x, B[bx * rows, k * width])
                T.reduce_sum(x, total, dim=1, clear=False)
            # 第三遍：读回输出并归一化
            for k in range(T.ceildiv(m, width)):
                T.copy(B[bx * rows, k * width], x)
                for i, j in T.Parallel(rows, width):
                    x[i, j] /= total[i]
                T.copy(x, B[bx * rows, k * width])

    return main


@right(SOFTMAX.also(M=3, N=7, values="negative"))
def softmax_rereads_output(A):
    return three_passes(*A.shape)(A)


@right(SOFTMAX.at(M=5, N=781, values="negative"))
@tilelang.jit
def softmax_safe_value(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    width = 1024
    with T.Kernel(M, threads=256) as row:
        T.annotate_safe_value({A: float("-inf")})
        x = T.alloc_fragment((1, width), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(A[row, 0], x)
        T.reduce_max(x, top)
        for i, j in T.Parallel(1, width):
            x[i, j] = T.exp(x[i, j] - top[i])
        T.reduce_sum(x, total)
        for i, j in T.Parallel(1, width):
            B[row, j] = x[i, j] / total[i]
    return B


@right(SOFTMAX.at(M=6, N=100))
@tilelang.jit
def softmax_in_shared(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 4), threads=128) as bx:
        x = T.alloc_shared((4, 128), T.float32)
        top = T.alloc_shared((4,), T.float32)
        total = T.alloc_shared((4,), T.float32)
        for i, j in T.Parallel(4, 128):
            x[i, j] = T.if_then_else(j < N, A[bx * 4 + i, j], T.min_value(T.float32))
        T.reduce_max(x, top, dim=1)
        for i, j in T.Parallel(4, 128):
            x[i, j] = T.exp(x[i, j] - top[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(4, 128):
            B[bx * 4 + i, j] = x[i, j] / total[i]
    return B


@right(SOFTMAX.at(values="large"))
@tilelang.jit
def softmax_warp_per_row(A):
    M, N = T.dynamic("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=32) as row:
        lane = T.get_thread_binding()
        top = T.alloc_var(T.float32, init=-1e30)
        total = T.alloc_var(T.float32, init=0.0)
        for j in T.serial(lane, N, 32):
            top = T.max(top, A[row, j])
        top = T.warp_reduce_max(top)
        for j in T.serial(lane, N, 32):
            total += T.exp(A[row, j] - top)
        total = T.warp_reduce_sum(total)
        for j in T.serial(lane, N, 32):
            B[row, j] = T.exp(A[row, j] - top) / total
    return B


@wrong(SOFTMAX.at(M=5, N=781), "zero_padding")
@tilelang.jit
def softmax_padded_with_zero(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=128) as row:
        x = T.alloc_fragment((1, 1024), T.float32)
        top = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(A[row, 0], x)  # fault
        T.reduce_max(x, top, dim=1)
        for i, j in T.Parallel(1, 1024):
            x[i, j] = T.exp(x[i, j] - top[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(1, 1024):
            B[row, j] = x[i, j] / total[i]
    return B


@wrong(SOFTMAX.at(M=1, N=4, values="extremes"), "overflow")
@tilelang.jit
def softmax_without_max(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=32) as row:
        x = T.alloc_fragment((N,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        for j in T.Parallel(N):
            x[j] = T.exp(A[row, j])  # fault
        T.reduce_sum(x, total, dim=0)
        for j in T.Parallel(N):
            B[row, j] = x[j] / total[0]
    return B


@wrong(SOFTMAX.at(M=4, N=512), "wrong_values")
@tilelang.jit
def softmax_of_each_tile(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(N // 256, threads=128) as bx:
        x = T.alloc_fragment((M, 256), T.float32)
        total = T.alloc_fragment((M,), T.float32)
        for i, j in T.Parallel(M, 256):
            x[i, j] = T.exp(A[i, bx * 256 + j])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(M, 256):
            B[i, bx * 256 + j] = x[i, j] / total[i]
    return B


@wrong(SOFTMAX.at(M=32, N=50), "wrong_values")
@tilelang.jit
def softmax_never_rescales(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(1, threads=M):
        row = T.get_thread_binding()
        state = T.alloc_local((2,), T.float32)
        state[0] = -1e30
        state[1] = 0
        for j in range(N):
            state[0] = T.max(state[0], A[row, j])
            state[1] += T.exp(A[row, j] - state[0])
        for j in range(N):
            B[row, j] = T.exp(A[row, j] - state[0]) / state[1]
    return B


@wrong(SOFTMAX.at(M=2, N=4096), "wrong_values")
@tilelang.jit
def softmax_constant(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=128) as row:
        T.fill(B[row, :], 1 / N)
    return B


@wrong(SOFTMAX.at(M=4, N=100), "nan")
@tilelang.jit
def softmax_subtracts_infinities(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=128) as row:
        x = T.alloc_fragment((2, 128), T.float32)
        top = T.alloc_fragment((2,), T.float32)
        part = T.alloc_fragment((2,), T.float32)
        sums = T.alloc_shared((2, 2), T.float32)
        for i, j in T.Parallel(2, 128):
            x[i, j] = T.if_then_else(i * 128 + j < N, A[row, i * 128 + j], -T.infinity(T.float32))
        T.reduce_max(x, top, dim=1)
        for i, j in T.Parallel(2, 128):
            x[i, j] = T.exp(x[i, j] - top[i])  # fault
        T.reduce_sum(x, part, dim=1)
        for i in T.Parallel(2):
            sums[i, 0] = top[i]
            sums[i, 1] = part[i]
        for j in T.Parallel(128):
            total = sums[0, 1] + sums[1, 1] * T.exp(sums[1, 0] - sums[0, 0])
            B[row, j] = T.exp(A[row, j] - sums[0, 0]) / total
    return B
