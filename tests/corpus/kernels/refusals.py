"""Fragments and their layouts, a GPU's limits, and mistakes that stop an answer before any launch."""

import numpy as np
import tilelang
import tilelang.language as T

from corpus.entries import right, wrong
from corpus.problems import COPY, SUM, problem, unary


@wrong(unary(lambda a: np.roll(a, 64), N=128), "gpu_refuses")
@tilelang.jit
def fragment_rotated(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        f = T.alloc_fragment((128,), T.float32)
        T.copy(A, f)
        for i in T.Parallel(128):
            B[i] = f[(i + 64) % 128]
    return B


@wrong(problem("float32[N] -> float32[M]", lambda a: a[:64] - a[64:], N=128, M=64), "gpu_refuses")
@tilelang.jit
def fragment_read_twice(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((64,), T.float32)
    with T.Kernel(1, threads=128):
        f = T.alloc_fragment((128,), T.float32)
        T.copy(A, f)
        for i in T.Parallel(64):
            B[i] = f[i] - f[i + 64]
    return B


@wrong(COPY.at(N=200), "gpu_refuses")
@tilelang.jit
def fragment_200_wide_copied(A):
    A: T.Tensor((200,), T.float32)
    B = T.empty((200,), T.float32)
    with T.Kernel(1, threads=128):
        f = T.alloc_fragment((200,), T.float32)
        T.copy(A, f)
        T.copy(f, B)
    return B


@wrong(SUM.at(N=200), "gpu_refuses")
@tilelang.jit
def fragment_200_wide_reduced(A):
    A: T.Tensor((200,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=128):
        f = T.alloc_fragment((200,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(A, f)
        T.reduce_sum(f, total, dim=0)
        T.copy(total, B)
    return B


@wrong(SUM.at(N=128), "fragment_layout", inexact="The simulator stops at the finding, and gives no values.")
@tilelang.jit
def fragment_in_serial_loop(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(1, threads=128):
        f = T.alloc_fragment((128,), T.float32)
        total = T.alloc_var(T.float32, init=0)
        T.copy(A, f)
        for i in T.serial(128):
            total += f[i]  # fault
        if T.get_thread_binding() == 0:
            B[0] = total
    return B


@tilelang.jit
def staged_copy(A, block=128, threads=128, dtype="float32"):
    N = T.const("N")
    A: T.Tensor((N,), dtype)
    B = T.empty((N,), dtype)
    with T.Kernel(T.ceildiv(N, block), threads=threads) as bx:
        tile = T.alloc_shared((block,), dtype)
        for i in T.Parallel(block):
            tile[block - 1 - i] = A[bx * block + i]
        for i in T.Parallel(block):
            B[bx * block + i] = tile[block - 1 - i]
    return B


@right(COPY)
def most_threads(A):
    return staged_copy(A, 1024, 1024)


@wrong(COPY, "gpu_refuses")
def too_many_threads(A):
    return staged_copy(A, 2048, 2048)


@right(COPY)
def most_shared_memory(A):
    return staged_copy(A, 227 * 256, 256)


@wrong(COPY, "gpu_refuses")
def too_much_shared_memory(A):
    return staged_copy(A, 228 * 256, 256)


@wrong(COPY.at(N=70000), "gpu_refuses")
@tilelang.jit
def grid_too_tall(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.Kernel(1, N, threads=1) as (_, by):  # fault
        B[by] = A[by]
    return B


@wrong(COPY, "bad_launch")
def declares_another_dtype(A):
    return staged_copy(A, dtype="float16")  # fault


@wrong(COPY, "bad_output")
def returns_another_dtype(A):
    return staged_copy(A.half(), dtype="float16")


@wrong(unary(lambda a: 2 * a), "torch_operation")
def lets_pytorch_compute(A):
    return staged_copy(A) * 2  # fault


@wrong(COPY, "value_read")
def reads_a_value(A):
    return staged_copy(A, 128 if A[0].item() > 0 else 256)  # fault


@wrong(COPY, "no_kernel")
def launches_nothing(A):
    return A.clone()


@wrong(COPY, "exception")
@tilelang.jit
def kernel_in_lower_case(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((N,), T.float32)
    with T.kernel(N, threads=1) as i:  # fault
        B[i] = A[i]
    return B


@wrong(COPY.at(N=128), "exception")
@tilelang.jit
def copy_into_smaller_tile(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((64,), T.float32)
        T.copy(A, tile)  # fault
        T.copy(tile, B)
    return B
