"""Matrix products and attention, in TileLang."""

import numpy as np
import tilelang
import tilelang.language as T
import torch
from tilelang.layout import make_swizzled_layout

from corpus.entries import right, wrong
from corpus.problems import ATTENTION, GEMM, gemm, summed


@tilelang.jit
def matmul(A, B, bm=64, bn=64, bk=32, threads=128, stages=2, given="float16", kept="float32", out="float32"):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), given)
    B: T.Tensor((K, N), given)
    C = T.empty((M, N), out)
    with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), threads=threads) as (bx, by):
        a = T.alloc_shared((bm, bk), given)
        b = T.alloc_shared((bk, bn), given)
        c = T.alloc_fragment((bm, bn), kept)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, bk), num_stages=stages):
            T.copy(A[by * bm, k * bk], a)
            T.copy(B[k * bk, bx * bn], b)
            T.gemm(a, b, c)
        T.copy(c, C[by * bm, bx * bn])
    return C


@right(GEMM.also(M=65, N=129, K=73))
def gemm_pipelined(A, B):
    return matmul(A, B)


@right(GEMM.at(M=65, N=129, K=73, values="mixed"))
def gemm_one_stage_two_warp_groups(A, B):
    return matmul(A, B, threads=256, stages=1)


@right(gemm("bfloat16", "bfloat16"))
def gemm_bfloat16(A, B):
    return matmul(A, B, 32, 32, 16, threads=64, given="bfloat16", out="bfloat16")


@right(gemm(result="float16", accumulator="float16").at(M=32, N=32, K=32))
def gemm_float16_accumulator_allowed(A, B):
    return matmul(A, B, kept="float16", out="float16")


@wrong(
    GEMM.at(M=64, N=64, K=512, values="positive"),
    "wrong_values",
    inexact="A float16 sum depends on its order.",
)
def gemm_float16_accumulator(A, B):
    return matmul(A, B, kept="float16")


@wrong(gemm("float32").at(K=32), "wrong_values", inexact="Tensor cores cut float32 down to TF32.")
def gemm_float32_on_tensor_cores(A, B):
    return matmul(A, B, 32, 32, given="float32")


@right(GEMM.at(transposed=("B",)))
def gemm_makes_contiguous(A, B):
    return matmul(A.contiguous(), B.contiguous(), stages=0)


@wrong(GEMM.at(transposed=("B",)), "bad_launch")
def gemm_given_transposed(A, B):
    return matmul(A, B)


@wrong(GEMM, "gpu_refuses")
def gemm_tile_too_shallow(A, B):
    return matmul(A, B, bk=8)


@wrong(GEMM, "gpu_refuses")
def gemm_too_many_warps_for_tile(A, B):
    return matmul(A, B, 16, 16, 16, threads=256)


@wrong(GEMM.at(K=1024), "gpu_refuses")
def gemm_too_many_stages(A, B):
    return matmul(A, B, 128, 128, 128, stages=4)


@right(gemm(reference=lambda a, b: a.T @ b.T, axes=("K,M", "N,K")))
@tilelang.jit
def gemm_both_transposed_with_hints(A, B):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((K, M), T.float16)
    B: T.Tensor((N, K), T.float16)
    C = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (bx, by):
        a = T.alloc_shared((32, 64), T.float16)
        b = T.alloc_shared((64, 32), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        staged = T.alloc_shared((64, 64), T.float32)
        T.use_swizzle(panel_size=4)
        T.annotate_layout({staged: make_swizzled_layout(staged)})
        for k in T.serial(T.ceildiv(K, 32)):
            T.copy(A[k * 32, by * 64], a)
            T.copy(B[bx * 64, k * 32], b)
            T.gemm(a, b, c, transpose_A=True, transpose_B=True, clear_accum=k == 0)
        T.copy(c, staged)
        T.copy(staged, C[by * 64, bx * 64])
    return C


@right(
    summed(
        "int8[M,K] int8[N,K] -> int32[M,N]",
        lambda a, b: a.astype(int) @ b.T,
        values="indices",
        M=64,
        N=64,
        K=64,
    )
)
@tilelang.jit
def gemm_int8(A, B):
    A: T.Tensor((64, 64), T.int8)
    B: T.Tensor((64, 64), T.int8)
    C = T.empty((64, 64), T.int32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.int8)
        b = T.alloc_shared((64, 64), T.int8)
        c = T.alloc_fragment((64, 64), T.int32)
        T.copy(A, a)
        T.copy(B, b)
        T.gemm(a, b, c, transpose_B=True, clear_accum=True)
        T.copy(c, C)
    return C


@wrong(
    GEMM.at(M=64, N=64, K=64, values="ones"),
    "unwritten_read",
    luck="Fresh registers may happen to hold zeros.",
)
@tilelang.jit
def gemm_never_cleared(A, B):
    A: T.Tensor((64, 64), T.float16)
    B: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.gemm(a, b, c)  # fault
        T.copy(c, C)
    return C


@wrong(GEMM.at(M=64, N=64, K=64), "wrong_values")
@tilelang.jit
def gemm_stray_transpose(A, B):
    A: T.Tensor((64, 64), T.float16)
    B: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.gemm(b, a, c, transpose_A=True, transpose_B=True, clear_accum=True)
        T.copy(c, C)
    return C


@wrong(GEMM.at(M=64, N=64), "wrong_values")
@tilelang.jit
def gemm_drops_tail_of_k(A, B):
    K = T.const("K")
    A: T.Tensor((64, K), T.float16)
    B: T.Tensor((K, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(K // 32, num_stages=2):
            T.copy(A[0, k * 32], a)
            T.copy(B[k * 32, 0], b)
            T.gemm(a, b, c)
        T.copy(c, C)
    return C


@tilelang.jit
def split_k(A, B, C, atomic: bool):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C: T.Tensor((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), T.ceildiv(K, 32), threads=128) as (bx, by, bz):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.copy(A[by * 64, bz * 32], a)
        T.copy(B[bz * 32, bx * 64], b)
        T.gemm(a, b, c, clear_accum=True)
        for i, j in T.Parallel(64, 64):
            if atomic:
                T.atomic_add(C[by * 64 + i, bx * 64 + j], c[i, j])
            else:
                C[by * 64 + i, bx * 64 + j] += c[i, j]


@right(GEMM)
def gemm_split_k(A, B):
    C = torch.zeros(A.shape[0], B.shape[1], device=A.device)
    split_k(A, B, C, True)
    return C


@wrong(GEMM, "race")
def gemm_split_k_without_atomics(A, B):
    C = torch.zeros(A.shape[0], B.shape[1], device=A.device)
    split_k(A, B, C, False)
    return C


@wrong(GEMM, "unwritten_read")
def gemm_split_k_into_empty(A, B):
    C = torch.empty(A.shape[0], B.shape[1], device=A.device)
    split_k(A, B, C, True)
    return C


@right(summed("float32[L,M,K] float32[L,K,N] -> float32[L,M,N]", np.matmul, L=3, M=20, N=18, K=25))
@tilelang.jit
def gemm_batched_by_hand(A, B):
    L, M, N, K = T.const("L, M, N, K")
    A: T.Tensor((L, M, K), T.float32)
    B: T.Tensor((L, K, N), T.float32)
    C = T.empty((L, M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 16), T.ceildiv(M, 16), L, threads=128) as (bx, by, batch):
        c = T.alloc_fragment((16, 16), T.float32)
        T.clear(c)
        for k in T.serial(K):
            for i, j in T.Parallel(16, 16):
                c[i, j] += A[batch, by * 16 + i, k] * B[batch, k, bx * 16 + j]
        T.copy(c, C[batch, by * 16 : (by + 1) * 16, bx * 16 : (bx + 1) * 16])
    return C


@tilelang.jit
def flash(Q, K, V, rescale: bool):
    S, D = T.const("S, D")
    Q: T.Tensor((S, D), T.float16)
    K: T.Tensor((S, D), T.float16)
    V: T.Tensor((S, D), T.float16)
    Out = T.empty((S, D), T.float16)
    with T.Kernel(T.ceildiv(S, 64), threads=128) as bx:
        q = T.alloc_shared((64, D), T.float16)
        keys = T.alloc_shared((64, D), T.float16)
        values = T.alloc_shared((64, D), T.float16)
        scores = T.alloc_fragment((64, 64), T.float32)
        weights = T.alloc_fragment((64, 64), T.float16)
        mixed = T.alloc_fragment((64, D), T.float32)
        top = T.alloc_fragment((64,), T.float32)
        before = T.alloc_fragment((64,), T.float32)
        total = T.alloc_fragment((64,), T.float32)
        T.copy(Q[bx * 64, 0], q)
        T.clear(mixed)
        T.clear(total)
        T.fill(top, -T.infinity(T.float32))
        for k in T.Pipelined(bx + 1, num_stages=1):
            T.copy(K[k * 64, 0], keys)
            T.gemm(q, keys, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            for i, j in T.Parallel(64, 64):
                scores[i, j] = T.if_then_else(k * 64 + j <= bx * 64 + i, scores[i, j] * D**-0.5, -1e30)
            T.copy(top, before)
            T.reduce_max(scores, top, dim=1, clear=False)
            for i, j in T.Parallel(64, 64):
                scores[i, j] = T.exp(scores[i, j] - top[i])
            for i in T.Parallel(64):
                total[i] *= T.exp(before[i] - top[i])
            T.reduce_sum(scores, total, dim=1, clear=False)
            if rescale:
                for i, j in T.Parallel(64, D):
                    mixed[i, j] *= T.exp(before[i] - top[i])
            T.copy(scores, weights)
            T.copy(V[k * 64, 0], values)
            T.gemm(weights, values, mixed, policy=T.GemmWarpPolicy.FullRow)
        for i, j in T.Parallel(64, D):
            Out[bx * 64 + i, j] = mixed[i, j] / total[i]
    return Out


@right(ATTENTION)
def attention_causal(Q, K, V):
    return flash(Q, K, V, True)


@wrong(ATTENTION, "wrong_values")
def attention_never_rescales(Q, K, V):
    return flash(Q, K, V, False)
