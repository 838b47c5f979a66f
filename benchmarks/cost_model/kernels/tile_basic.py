"""Simple TileLang kernels, each of which leans on one part of the GPU."""

import tilelang
import tilelang.language as T


@tilelang.jit
def double(X, size: int, threads: int):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y = T.empty((N,), T.float32)
    with T.Kernel(T.ceildiv(N, size), threads=threads) as block:
        for i in T.Parallel(size):
            Y[block * size + i] = 2 * X[block * size + i]
    return Y


@tilelang.jit
def double_by_columns(X, rows: int, columns: int, threads: int):
    """Narrow tiles use only part of each sector."""
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float16)
    Y = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        for i, j in T.Parallel(rows, columns):
            Y[y * rows + i, x * columns + j] = 2 * X[y * rows + i, x * columns + j]
    return Y


@tilelang.jit
def row_sum(X, rows: int, columns: int, threads: int):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M,), T.float32)
    with T.Kernel(T.ceildiv(M, rows), threads=threads) as block:
        part = T.alloc_fragment((rows, columns), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.clear(total)
        for step in T.serial(N // columns):
            T.copy(X[block * rows, step * columns], part)
            T.reduce_sum(part, total, dim=1, clear=False)
        T.copy(total, Y[block * rows])
    return Y


@tilelang.jit
def share_of_row(X, rows: int, columns: int, threads: int):
    """exp(x) over the row's sum of magnitudes. It reads each row twice."""
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float16)
    Y = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, rows), threads=threads) as block:
        part = T.alloc_fragment((rows, columns), T.float32)
        total = T.alloc_fragment((rows,), T.float32)
        T.clear(total)
        for step in T.serial(N // columns):
            for i, j in T.Parallel(rows, columns):
                part[i, j] = T.abs(T.cast(X[block * rows + i, step * columns + j], T.float32))
            T.reduce_sum(part, total, dim=1, clear=False)
        for step in T.serial(N // columns):
            T.copy(X[block * rows, step * columns], part)
            for i, j in T.Parallel(rows, columns):
                Y[block * rows + i, step * columns + j] = T.exp(part[i, j]) / total[i]
    return Y


@tilelang.jit
def linear(X, W, rows: int, columns: int, depth: int, threads: int, stages: int):
    """X times the transpose of W, stored in float16."""
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), T.float16)
    W: T.Tensor((N, K), T.float16)
    Y = T.empty((M, N), T.float16)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        inputs = T.alloc_shared((rows, depth), T.float16)
        weights = T.alloc_shared((columns, depth), T.float16)
        total = T.alloc_fragment((rows, columns), T.float32)
        T.clear(total)
        for k in T.Pipelined(K // depth, num_stages=stages):
            T.copy(X[y * rows, k * depth], inputs)
            T.copy(W[x * columns, k * depth], weights)
            T.gemm(inputs, weights, total, transpose_B=True)
        T.copy(total, Y[y * rows, x * columns])
    return Y
