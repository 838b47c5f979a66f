"""Right answers that leave nearly all the work to serial loops, as a first attempt often does."""

from measuring import SOLUTIONS

from tilecamp.exercises import EXERCISES

ONE_THREAD_ADD = """
    with T.Kernel(1, threads=1):
        for i in T.serial(N):
            C[i] = A[i] + B[i]
"""
THREAD_ZERO_ADD = """
    with T.Kernel(1, threads=128):
        if T.get_thread_binding() == 0:
            for i in T.serial(N):
                C[i] = A[i] + B[i]
"""
GRID_TRANSPOSE = """
    with T.Kernel(1, threads=128):
        for i, j in T.grid(M, N):
            B[j, i] = A[i, j]
"""
SERIAL_PRODUCT = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=128) as (column, row):
        total = T.alloc_var(T.float32)
        for i, j in T.grid(BLOCK_M, BLOCK_N):
            total = 0
            for k in T.serial(K):
                total += A[row * BLOCK_M + i, k] * B[k, column * BLOCK_N + j]
            C[row * BLOCK_M + i, column * BLOCK_N + j] = total
"""
SERIAL_EMBEDDING = """
    with T.Kernel(1, threads=1):
        for row, j in T.grid(V, D):
            grad_weight[row, j] = 0
        for token, j in T.grid(N, D):
            grad_weight[indices[token], j] += grad_output[token, j]
"""
SERIAL_KL = """
    with T.Kernel(1, threads=1):
        scores = T.alloc_local((K,), T.float32)
        top, target_top = T.alloc_var(T.float32), T.alloc_var(T.float32)
        total, target_total = T.alloc_var(T.float32), T.alloc_var(T.float32)
        for row, j in T.grid(V, D):
            grad_key[row, j] = 0
        for n in T.serial(N):
            top = -T.infinity(T.float32)
            target_top = -T.infinity(T.float32)
            for k in T.serial(K):
                scores[k] = 0
                for j in T.serial(D):
                    scores[k] += query[n, j] * key[indices[n, k], j] * D**-0.5
                top = T.max(top, scores[k])
                target_top = T.max(target_top, target_logits[n, k])
            total = 0
            target_total = 0
            for k in T.serial(K):
                total += T.exp(scores[k] - top)
                target_total += T.exp(target_logits[n, k] - target_top)
            for k, j in T.grid(K, D):
                wanted = T.exp(target_logits[n, k] - target_top) / target_total
                slope = (T.exp(scores[k] - top) / total - wanted) * D**-0.5
                grad_key[indices[n, k], j] += slope * query[n, j]
"""
ONLINE_SOFTMAX = """
    with T.Kernel(1, threads=1):
        top, total = T.alloc_var(T.float32), T.alloc_var(T.float32)
        for i in T.serial(N):
            top = -T.infinity(T.float32)
            total = 0
            for j in T.serial(M):
                higher = T.max(top, A[i, j])
                total = total * T.exp(top - higher) + T.exp(A[i, j] - higher)
                top = higher
            for j in T.serial(M):
                B[i, j] = T.exp(A[i, j] - top) / total
"""
COUNTED_ADD = """
    with T.Kernel(1, threads=1):
        at = T.alloc_var(T.int32)
        at = 0
        while at < N:
            C[at] = A[at] + B[at]
            at += 1
"""
WHOLE_TILE_SOFTMAX = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=1) as block:
        T.annotate_safe_value({A: -T.infinity(T.float32)})
        tile = T.alloc_fragment((BLOCK_N, BLOCK_M), T.float32)
        top, total = T.alloc_fragment((BLOCK_N,), T.float32), T.alloc_fragment((BLOCK_N,), T.float32)
        T.fill(top, -T.infinity(T.float32))
        T.clear(total)
        for step in T.serial(T.ceildiv(M, BLOCK_M)):
            T.copy(A[block * BLOCK_N, step * BLOCK_M], tile)
            T.reduce_max(tile, top, dim=1, clear=False)
        for step in T.serial(T.ceildiv(M, BLOCK_M)):
            for i, j in T.Parallel(BLOCK_N, BLOCK_M):
                tile[i, j] = T.exp(A[block * BLOCK_N + i, step * BLOCK_M + j] - top[i])
            T.reduce_sum(tile, total, dim=1, clear=False)
        for step, i in T.grid(T.ceildiv(M, BLOCK_M), BLOCK_N):
            for j in T.Parallel(BLOCK_M):
                row, column = block * BLOCK_N + i, step * BLOCK_M + j
                B[row, column] = T.exp(A[row, column] - top[i]) / total[i]
"""
ONE_PROGRAM_ADD = """
import ninetoothed
import torch
from ninetoothed import Tensor


def arrangement(lhs, rhs, output):
    return tuple(each.tile((1,)).tile((-1,)) for each in (lhs, rhs, output))


def application(lhs, rhs, output):
    for i in range(lhs.shape[0]):
        output[i] = lhs[i] + rhs[i]


kernel = ninetoothed.make(arrangement, application, (Tensor(1), Tensor(1), Tensor(1)), num_warps=4)


def nt_add_1d(lhs, rhs):
    output = torch.empty_like(lhs)
    kernel(lhs, rhs, output)
    return output
"""
ONE_PROGRAM_ROW_MAX = """
import ninetoothed
import ninetoothed.language as ntl
import torch
from ninetoothed import Tensor


def arrangement(matrix, output):
    return matrix.tile((1, 1)).tile((-1, -1)), output.unsqueeze(1).tile((1, 1)).tile((-1, -1))


def application(matrix, output):
    for i in range(matrix.shape[0]):
        top = matrix[i, 0]
        for j in range(matrix.shape[1]):
            top = ntl.maximum(top, matrix[i, j])
        output[i, 0] = top


kernel = ninetoothed.make(arrangement, application, (Tensor(2), Tensor(1)), num_warps=4)


def nt_row_max(matrix):
    output = torch.empty(matrix.shape[0], dtype=matrix.dtype, device=matrix.device)
    kernel(matrix, output)
    return output
"""
ONE_PROGRAM_SWIGLU = """
import torch
import triton
import triton.language as tl


@triton.jit
def kernel(gate, up, output, count):
    for at in range(count):
        x = tl.load(gate + at).to(tl.float32)
        tl.store(output + at, x * tl.sigmoid(x) * tl.load(up + at).to(tl.float32))


def swiglu(gate, up):
    gate, up = gate.contiguous(), up.contiguous()
    output = torch.empty_like(gate)
    kernel[(1,)](gate, up, output, gate.numel())
    return output
"""
BODIES = {
    "one thread adds": ("tl_add", ONE_THREAD_ADD),
    "thread 0 of 128 adds": ("tl_add", THREAD_ZERO_ADD),
    "T.grid transposes": ("tl_transpose", GRID_TRANSPOSE),
    "T.grid multiplies": ("tl_gemm_shared", SERIAL_PRODUCT),
    "serial embedding": ("tl_embedding_backward_deterministic", SERIAL_EMBEDDING),
    "serial KL": ("tl_kl_backward_deterministic", SERIAL_KL),
    "one thread's online softmax": ("tl_softmax", ONLINE_SOFTMAX),
    "one thread holds a softmax's tile": ("tl_softmax", WHOLE_TILE_SOFTMAX),
    "one thread counts in a while loop": ("tl_add", COUNTED_ADD),
    "one NineToothed block adds": ("nt_add", ONE_PROGRAM_ADD),
    "one NineToothed block's row maxima": ("nt_row_max", ONE_PROGRAM_ROW_MAX),
    "one Triton program's SwiGLU": ("llama_swiglu", ONE_PROGRAM_SWIGLU),
}


def source(name: str) -> str:
    """The reference of its exercise, with this body as its solution, unless the body is a whole file."""
    if BODIES[name][1].startswith("\nimport "):
        return BODIES[name][1]
    exercise = EXERCISES[BODIES[name][0]]
    text = (SOLUTIONS / exercise.task / exercise.file).read_text(encoding="utf-8")
    before, _, rest = text.partition("    ### BEGIN SOLUTION\n")
    return before + BODIES[name][1].strip("\n") + rest.partition("### END SOLUTION")[2]
