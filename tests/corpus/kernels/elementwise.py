"""Elementwise kernels: the ways to declare and launch one, the math functions, and casts."""

from functools import lru_cache

import numpy as np
import tilelang
import tilelang as tl
import tilelang.language as T
import torch
from tilelang import language as lang

from corpus.entries import right, wrong
from corpus.problems import ADD, ADD_2D, RELU, problem, unary


@right(ADD.at(BLOCK_N=256).also(N=1))
@tilelang.jit
def add_eager(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    # 每个线程块处理 BLOCK_N 个元素，越界的部分由编译器保护
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as bx:
        for i in T.Parallel(BLOCK_N):
            C[bx * BLOCK_N + i] = A[bx * BLOCK_N + i] + B[bx * BLOCK_N + i]
    return C


@lru_cache
def make_add(n, dtype="float16"):
    @lang.prim_func
    def main(x: lang.Tensor((n,), dtype), y: lang.Tensor((n,), dtype), z: lang.Tensor((n,), dtype)):
        with lang.Kernel(lang.ceildiv(n, 512), threads=64) as block:
            left = lang.alloc_shared((512,), dtype)
            total = lang.alloc_fragment((512,), dtype)
            lang.copy(x[block * 512 : (block + 1) * 512], left)
            lang.copy(y[block * 512], total)
            for i in lang.Parallel(512):
                total[i] += left[i]
            lang.copy(total, z[block * 512])

    return tl.compile(main, out_idx=[2], target="cuda")


@right(ADD)
def add_cached_factory(A, B):
    assert A.is_cuda
    return make_add(A.numel())(A, B)


@tilelang.jit
def dynamic_add(block):
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n,), "float16"), B: T.Tensor((n,), "float16"), C: T.Tensor((n,), "float16")):
        with T.Kernel(T.ceildiv(n, block), threads=block) as bx:
            index = bx * block + T.get_thread_binding()
            if index < n:
                C[index] = A[index] + B[index]

    return main


@right(ADD.also(N=127))
def add_dynamic(A, B):
    C = torch.empty_like(A)
    dynamic_add(128)(A, B, C)
    return C


@wrong(ADD, "input_changed")
def add_into_input(A, B):
    C = torch.empty_like(A)
    dynamic_add(128)(A, B, C)
    dynamic_add(128)(A, C, B)
    return C


@tilelang.autotune(configs=[{"block": 128, "threads": 64}, {"block": 512, "threads": 128}])
@tilelang.jit(out_idx=[-1])
def tuned_add(n, block=128, threads=128):
    @T.prim_func
    def main(A: T.Tensor((n,), "float16"), B: T.Tensor((n,), "float16"), C: T.Tensor((n,), "float16")):
        with T.Kernel(T.ceildiv(n, block), threads=threads) as bx:
            for i in T.Parallel(block):
                C[bx * block + i] = A[bx * block + i] + B[bx * block + i]

    return main


@right(ADD)
def add_autotuned(A, B):
    return tuned_add(A.shape[0])(A, B)


@tilelang.autotune(configs=[{"block": 128}, {"block": 256}])
@tilelang.jit(out_idx=[-1])
def half_tuned_add(n, block=128):
    @T.prim_func
    def main(A: T.Tensor((n,), "float16"), B: T.Tensor((n,), "float16"), C: T.Tensor((n,), "float16")):
        with T.Kernel(T.ceildiv(n, block), threads=128) as bx:
            for i in T.Parallel(128):
                C[bx * block + i] = A[bx * block + i] + B[bx * block + i]

    return main


@wrong(ADD, "unwritten")
def add_second_candidate_wrong(A, B):
    return half_tuned_add(A.shape[0])(A, B)


@wrong(ADD, "unwritten")
@tilelang.jit
def add_floor_grid(A, B):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(N // 256, threads=128) as bx:  # fault
        for i in T.Parallel(256):
            C[bx * 256 + i] = A[bx * 256 + i] + B[bx * 256 + i]
    return C


@wrong(ADD, "wrong_values")
@tilelang.jit
def add_forgets_offset(A, B):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    C = T.empty((N,), T.float16)
    with T.Kernel(T.ceildiv(N, 256), threads=128) as bx:
        for i in T.Parallel(256):
            C[bx * 256 + i] = A[bx * 256 + i] + B[i]  # fault
    return C


@right(ADD_2D.also(transposed=("A",)))
@tilelang.jit
def add_strided(A, B):
    M, N, down, across = T.const("M, N, down, across")
    A: T.StridedTensor((M, N), (down, across), T.float32)
    B: T.Tensor((M, N), T.float32)
    C = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 16), threads=128) as (bx, by):
        for i, j in T.Parallel(16, 32):
            row, column = by * 16 + i, bx * 32 + j
            C[row, column] = A[row, column] + B[row, column]
    return C


@wrong(ADD_2D, "unwritten")
@tilelang.jit
def add_grid_axes_swapped(A, B):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B: T.Tensor((M, N), T.float32)
    C = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, 32), T.ceildiv(N, 32), threads=128) as (bx, by):
        for i, j in T.Parallel(32, 32):
            C[by * 32 + i, bx * 32 + j] = A[by * 32 + i, bx * 32 + j] + B[by * 32 + i, bx * 32 + j]
    return C


@tilelang.jit(out_idx=[1])
def affine(n):
    @T.prim_func
    def main(A: T.Tensor((n,), "float32"), B: T.Tensor((n,), "float32"), scale: T.float32, shift: T.int32):
        with T.Kernel(T.ceildiv(n, 128), threads=128) as bx:
            for i in T.Parallel(128):
                B[bx * 128 + i] = A[bx * 128 + i] * scale + shift

    return main


@right(unary(lambda a: 0.3 * a - 2))
def scalar_arguments(A):
    return affine(len(A))(A, 0.3, -2)


@right(unary(lambda a: 0.5 * a * (1 + np.tanh(0.79788456 * (a + 0.044715 * a**3))), "bfloat16"))
@tilelang.jit
def gelu_bfloat16(A):
    N = T.const("N")
    A: T.Tensor((N,), T.bfloat16)
    B = T.empty((N,), T.bfloat16)
    with T.Kernel(T.ceildiv(N, 256), threads=128) as bx:
        for i in T.Parallel(256):
            x = A[bx * 256 + i].astype(T.float32)
            B[bx * 256 + i] = 0.5 * x * (1 + T.tanh(0.79788456 * (x + 0.044715 * x * x * x)))
    return B


@right(unary(lambda a: a**-0.5, "bfloat16", values="positive"))
@tilelang.jit
def rsqrt_bfloat16(A):
    N = T.const("N")
    A: T.Tensor((N,), T.bfloat16)
    B = T.empty((N,), T.bfloat16)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            B[bx * 128 + i] = T.rsqrt(A[bx * 128 + i])
    return B


@right(unary(lambda a: np.log2(a) + 2**a + np.sin(a) + a**1.5 + np.arctan(a), values="positive"))
@tilelang.jit
def math_functions(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            x = A[bx * 128 + i]
            B[bx * 128 + i] = T.log2(x) + T.exp2(x) + T.sin(x) + T.pow(x, 1.5) + T.atan(x)
    return B


@right(unary(lambda a: np.floor(a) + 3 * np.ceil(a) + 9 * np.trunc(a), result="int32", values="mixed"))
@tilelang.jit
def float_to_integer(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.int32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            x = A[bx * 128 + i]
            B[bx * 128 + i] = T.cast(T.floor(x) + 3 * T.ceil(x), T.int32) + 9 * T.cast(x, T.int32)
    return B


@right(
    unary(lambda a: ((a >> 2) ^ (a << 3) | ~a & 5) + np.bitwise_count(a & 255), "int32", values="integers")
)
@tilelang.jit
def bit_functions(A):
    N = T.const("N")
    A: T.Tensor((N,), T.int32)
    B = T.empty((N,), T.int32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            x = A[bx * 128 + i]
            ones = T.popcount(T.cast(x & 255, T.uint32))
            B[bx * 128 + i] = ((x >> 2) ^ (x << 3) | ~x & 5) + T.cast(ones, T.int32)
    return B


@right(unary(lambda a: a // 7 + 1000 * (a % 7) + np.fmod(a, 5), "int32", "int64", values="integers"))
@tilelang.jit
def negative_division(A):
    N = T.const("N")
    A: T.Tensor((N,), T.int32)
    B = T.empty((N,), T.int64)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            x = A[bx * 128 + i]
            B[bx * 128 + i] = x // 7 + 1000 * (x % 7) + T.truncmod(x, 5)
    return B


@wrong(
    unary(lambda a: a.astype(np.int64) ** 4, "int32", "int64", values="integers"),
    "overflow",
    inexact="Signed overflow is undefined in CUDA.",
)
@tilelang.jit
def widened_too_late(A):
    N = T.const("N")
    A: T.Tensor((N,), T.int32)
    B = T.empty((N,), T.int64)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            square = A[bx * 128 + i] * A[bx * 128 + i]
            B[bx * 128 + i] = square * square  # fault
    return B


@wrong(unary(lambda a: np.sqrt(np.abs(a))), "nan")
@tilelang.jit
def root_of_negative(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            B[bx * 128 + i] = T.abs(T.sqrt(A[bx * 128 + i]))  # fault
    return B


@wrong(problem("float32[N] float32[N] -> float32[N]", np.add, N=300), "wrong_values")
@tilelang.jit
def add_through_bfloat16(A, B):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B: T.Tensor((N,), T.float32)
    C = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        total = T.alloc_fragment((128,), T.bfloat16)
        for i in T.Parallel(128):
            total[i] = A[bx * 128 + i] + B[bx * 128 + i]
        T.copy(total, C[bx * 128])
    return C


@right(RELU)
@tilelang.jit
def relu_with_variable(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            v = T.alloc_var(T.float32)
            v = A[bx * 128 + i]
            if v < 0:
                v = 0.0
            B[bx * 128 + i] = v
    return B


@wrong(RELU, "immutable_variable")
@tilelang.jit
def relu_rebinds_in_branch(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        for i in T.Parallel(128):
            v = A[bx * 128 + i]
            if v < 0:  # fault
                v = 0.0  # fault
            B[bx * 128 + i] = v  # fault
    return B
