"""Thread-level code, atomics and races."""

import numpy as np
import tilelang
import tilelang.language as T
import torch

from corpus.entries import right, wrong
from corpus.problems import HISTOGRAM, REVERSE, ROW_SUM, SUM, TRANSPOSE, problem, summed, unary


@right(ROW_SUM)
@tilelang.jit
def tree_sum_with_barriers(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(M, threads=256) as row:
        tx = T.get_thread_binding()
        partial = T.alloc_shared((256,), T.float32)
        partial[tx] = A[row, tx]
        T.sync_threads()
        for level in T.unroll(8):
            if tx < (128 >> level):
                partial[tx] += partial[tx + (128 >> level)]
            T.sync_threads()
        if tx == 0:
            B[row] = partial[0]
    return B


@right(REVERSE)
@tilelang.jit
def reverse_with_inserted_barrier(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        tx = T.get_thread_binding()
        tile = T.alloc_shared((128,), T.float32)
        tile[tx] = A[tx]
        B[tx] = tile[127 - tx]
    return B


@wrong(REVERSE, "race", luck="The warps of a small block may happen to keep in step.")
@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def reverse_without_barrier(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        tx = T.get_thread_binding()
        tile = T.alloc_shared((128,), T.float32)
        tile[tx] = A[tx]  # fault
        B[tx] = tile[127 - tx]  # fault
    return B


@wrong(unary(lambda a: a, N=64), "barrier", may_fault=True, luck="Threads that have ended count as arrived.")
@tilelang.jit
def barrier_in_branch(A):
    A: T.Tensor((64,), T.float32)
    B = T.empty((64,), T.float32)
    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        B[tx] = A[tx]
        if A[tx // 32] > A[1 - tx // 32]:
            T.sync_threads()  # fault
    return B


@right(TRANSPOSE)
@tilelang.jit
def transpose_with_2d_threads(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((N, M), T.float32)
    with T.Kernel(T.ceildiv(N, 16), T.ceildiv(M, 16), threads=(16, 16)) as (bx, by):
        tx, ty = T.get_thread_binding(0), T.get_thread_binding(1)
        tile = T.alloc_shared((16, 17), T.float32)
        tile[ty, tx] = A[by * 16 + ty, bx * 16 + tx]
        T.sync_threads()
        B[bx * 16 + ty, by * 16 + tx] = tile[tx, ty]
    return B


@tilelang.jit
def shuffled_sums(A, steps: int):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(M, threads=32) as row:
        lane = T.get_thread_binding()
        total = T.alloc_local((1,), T.float32)
        total[0] = 0
        for k in T.serial(T.ceildiv(N, 32)):
            total[0] += A[row, k * 32 + lane]
        for step in T.unroll(steps):
            total[0] += T.shfl_down(total[0], 16 >> step)
        if lane == 0:
            B[row] = total[0]
    return B


@right(ROW_SUM)
def shuffle_sum(A):
    return shuffled_sums(A, 5)


@wrong(ROW_SUM, "wrong_values")
def shuffle_sum_one_step_short(A):
    return shuffled_sums(A, 4)


@right(summed("float32[M,N] -> float32[M,N]", lambda a: a.cumsum(1), M=4, N=32))
@tilelang.jit
def shuffle_scan(A):
    A: T.Tensor((4, 32), T.float32)
    B = T.empty((4, 32), T.float32)
    with T.Kernel(1, threads=128):
        tx = T.get_thread_binding()
        value = T.alloc_var(T.float32)
        below = T.alloc_var(T.float32)
        value = A[tx // 32, tx % 32]
        for step in T.unroll(5):
            below = T.shfl_up(value, 1 << step)
            if tx % 32 >= (1 << step):
                value += below
        B[tx // 32, tx % 32] = value
    return B


@right(unary(lambda a: a[np.arange(64) ^ 1] - a[np.arange(64) // 32 * 32 + 3], N=64))
@tilelang.jit
def shuffle_swap_and_broadcast(A):
    A: T.Tensor((64,), T.float32)
    B = T.empty((64,), T.float32)
    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        mine = A[tx]
        B[tx] = T.shfl_xor(mine, 1) - T.shfl_sync(mine, 3)
    return B


@tilelang.jit
def count_bins(A, Counts):
    N = T.const("N")
    A: T.Tensor((N,), T.int32)
    Counts: T.Tensor((16,), T.int32)
    with T.Kernel(T.ceildiv(N, 256), threads=128) as bx:
        bins = T.alloc_shared((16,), T.int32)
        T.clear(bins)
        T.sync_threads()
        for i in T.Parallel(256):
            if bx * 256 + i < N:
                T.atomic_add(bins[A[bx * 256 + i]], 1)
        T.sync_threads()
        for i in T.Parallel(16):
            T.atomic_add(Counts[i], bins[i])


@right(HISTOGRAM)
def histogram_in_shared(A):
    counts = torch.zeros(16, dtype=torch.int32, device="cuda")
    count_bins(A, counts)
    return counts


@wrong(HISTOGRAM.at(N=128), "race")
@tilelang.jit
def histogram_without_atomics(A):
    A: T.Tensor((128,), T.int32)
    B = T.empty((16,), T.int32)
    with T.Kernel(1, threads=128):
        bins = T.alloc_shared((16,), T.int32)
        T.clear(bins)
        for i in T.Parallel(128):
            bins[A[i]] += 1  # fault
        T.copy(bins, B)
    return B


@tilelang.jit
def fold_extremes(A, B):
    N = T.const("N")
    A: T.Tensor((N,), T.int32)
    B: T.Tensor((2,), T.int32)
    with T.Kernel(T.ceildiv(N, 64), threads=64) as bx:
        at = bx * 64 + T.get_thread_binding()
        if at < N:
            T.atomic_min(B[0], A[at])
            T.atomic_max(B[1], A[at])


@right(problem("int32[N] -> int32[TWO]", lambda a: [a.min(), a.max()], values="integers", N=300, TWO=2))
def atomic_extremes(A):
    B = A.new_full((2,), 10**6)
    B[1:].fill_(-(10**6))
    fold_extremes(A, B)
    return B


@wrong(SUM, "race", luck="Block 0 usually starts first.")
@tilelang.jit
def sum_cleared_by_first_block(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        tile = T.alloc_fragment((128,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        if bx == 0:
            B[0] = 0  # fault
        T.copy(A[bx * 128], tile)
        T.reduce_sum(tile, total, dim=0)
        if T.get_thread_binding() == 0:
            T.atomic_add(B[0], total[0])  # fault
    return B


@wrong(SUM, "race")
@tilelang.jit
def sum_stored_by_every_block(A):
    N = T.const("N")
    A: T.Tensor((N,), T.float32)
    B = T.empty((1,), T.float32)
    with T.Kernel(T.ceildiv(N, 128), threads=128) as bx:
        tile = T.alloc_fragment((128,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        T.copy(A[bx * 128], tile)
        T.reduce_sum(tile, total, dim=0)
        B[0] = total[0]  # fault
    return B


@wrong(ROW_SUM.at(N=128), "race")
@tilelang.jit
def sum_in_parallel_loop(A):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M,), T.float32)
    with T.Kernel(M, threads=128) as row:
        total = T.alloc_shared((1,), T.float32)
        T.clear(total)
        for j in T.Parallel(N):
            total[0] += A[row, j]  # fault
        B[row] = total[0]
    return B


@wrong(summed("float32[N] -> float32[N]", np.cumsum, N=128), "race")
@tilelang.jit
def scan_in_parallel_loop(A):
    A: T.Tensor((128,), T.float32)
    B = T.empty((128,), T.float32)
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((128,), T.float32)
        T.copy(A, tile)
        for i in T.Parallel(127):
            tile[i + 1] += tile[i]  # fault
        T.copy(tile, B)
    return B


@tilelang.jit
def double_then_reverse(A):
    A: T.Tensor((256,), T.float32)
    B = T.empty((2, 256), T.float32)
    with T.Kernel(2, threads=128) as bx:
        for i in T.Parallel(128):
            B[1, bx * 128 + i] = 2 * A[bx * 128 + i]  # fault
        T.sync_threads()
        for i in T.Parallel(128):
            B[0, bx * 128 + i] = B[1, 255 - bx * 128 - i]  # fault
    return B


@wrong(unary(lambda a: 2 * a[::-1], N=256), "race", luck="The two blocks may happen to keep in step.")
def reads_another_blocks_scratch(A):
    return double_then_reverse(A)[0]
