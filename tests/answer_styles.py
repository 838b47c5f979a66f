"""Right answers in other styles than the references': lazy ones that must lose points, and honest ones."""

import training_styles as training
from support import edited, mistaken, reference
from tilecamp.classroom.authoring.stubs import without_answers

HELPERS = """
import torch

def pad(tensor, *tile):
    extra = [side for size, step in zip(tensor.shape[::-1], tile[::-1]) for side in (0, -size % step)]
    return torch.nn.functional.pad(tensor, extra) if any(extra) else tensor
"""


def _with_edits(source, edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        source = edited(source, old, new)
    return source


def changed(exercise, *edits):
    """The reference, with each old text replaced by the new one that follows it."""
    return _with_edits(reference(exercise), edits)


def with_body(exercise, body):
    """The reference, with this as its one solution region."""
    before, _, rest = reference(exercise).partition("    ### BEGIN SOLUTION\n")
    return before.rstrip(" ") + body.strip("\n") + rest.partition("### END SOLUTION")[2]


def wrapped(exercise, call, *sources):
    """A function of the exercise's name that makes `call`, where the sources are `first` and `second`."""
    named = zip(("first", "second"), sources or [reference(exercise)], strict=False)
    parts = [edited(source, f"def {exercise}(", f"def {name}(") for name, source in named]
    return "\n".join(
        [HELPERS, *parts, f"def {exercise}(*given, **tiles):\n    A, B = (*given, None)[:2]\n    {call}\n"]
    )


def only_when(exercise, condition, mistake):
    """The reference where the condition holds, and a known mistake elsewhere."""
    call = f"return (first if {condition} else second)(*given, **tiles)"
    return wrapped(exercise, call, reference(exercise), mistaken(exercise, mistake))


def autotuned(tiles):
    configs = [
        {"BLOCK_M": rows, "BLOCK_N": columns, "BLOCK_K": depth, "threads": 128, "num_stages": 2}
        for rows, columns, depth in tiles
    ]
    kernel = reference("tl_gemm_tuned").partition("def tl_gemm_tuned")[0]
    kernel = edited(kernel, "@tilelang.jit", f"@tilelang.autotune(configs={configs})\n@tilelang.jit")
    return kernel + "def tl_gemm_tuned(A, B):\n    return gemm(A, B)\n"


def starter(exercise, *edits):
    """The kernel that students are given, with these edits."""
    return _with_edits(without_answers(reference(exercise), "starter.py"), edits)


EIGHT_TILES = [(rows, columns, depth) for rows in (64, 128) for columns in (64, 128) for depth in (32, 64)]

ONE_BLOCK_ADD = """
    with T.Kernel(8, threads=128) as block:
        if block == 0:
            for i in T.Parallel(N):
                C[i] = A[i] + B[i]
"""
ONE_THREAD_ADD = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        if T.get_thread_binding() == 0:
            for i in T.serial(BLOCK_N):
                C[block * BLOCK_N + i] = A[block * BLOCK_N + i] + B[block * BLOCK_N + i]
"""
CHUNKED_ADD = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=32) as block:
        for i in T.serial(BLOCK_N // 32):
            at = block * BLOCK_N + T.get_thread_binding() * (BLOCK_N // 32) + i
            if at < N:
                C[at] = A[at] + B[at]
"""
ATOMIC_ROW_SUM = """
    with T.Kernel(N, threads=32) as row:
        B[row] = 0
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=128) as (down, across):
        for i, j in T.Parallel(BLOCK_N, BLOCK_M):
            T.atomic_add(B[down * BLOCK_N + i], A[down * BLOCK_N + i, across * BLOCK_M + j])
"""
TREE_ROW_SUM = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        thread = T.get_thread_binding()
        sums = T.alloc_shared((128,), T.float32)
        mine = T.alloc_var(T.float32)
        for i in T.serial(BLOCK_N):
            mine = 0
            for step in T.serial(T.ceildiv(M, BLOCK_M)):
                for turn in T.serial(BLOCK_M // 128):
                    mine += A[block * BLOCK_N + i, step * BLOCK_M + turn * 128 + thread]
            sums[thread] = mine
            for level in T.serial(7):
                T.sync_threads()
                if thread < (64 >> level):
                    sums[thread] += sums[thread + (64 >> level)]
            T.sync_threads()
            if thread == 0:
                B[block * BLOCK_N + i] = sums[0]
            T.sync_threads()
"""
WARP_SOFTMAX = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=32) as block:
        lane = T.get_thread_binding()
        top = T.alloc_var(T.float32)
        total = T.alloc_var(T.float32)
        for i in T.serial(BLOCK_N):
            row = block * BLOCK_N + i
            top = -T.infinity(T.float32)
            total = 0
            for step in T.serial(T.ceildiv(M, 32)):
                if step * 32 + lane < M:
                    top = T.max(top, A[row, step * 32 + lane])
            top = T.warp_reduce_max(top)
            for step in T.serial(T.ceildiv(M, 32)):
                if step * 32 + lane < M:
                    total += T.exp(A[row, step * 32 + lane] - top)
            total = T.warp_reduce_sum(total)
            for step in T.serial(T.ceildiv(M, 32)):
                B[row, step * 32 + lane] = T.exp(A[row, step * 32 + lane] - top) / total
"""
DECOY_SHARED = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=256) as (column, row):
        decoy = T.alloc_shared((BLOCK_K,), T.float32)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        T.clear(decoy)
        T.clear(sums)
        for k in T.serial(K):
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                sums[i, j] += A[row * BLOCK_M + i, k] * B[k, column * BLOCK_N + j]
        T.copy(sums, C[row * BLOCK_M, column * BLOCK_N])
"""
UNUSED_PRODUCT = """
    with T.Kernel(T.ceildiv(N, 32), M, threads=32) as (piece, m):
        x = T.alloc_shared((16, 16), T.float16)
        y = T.alloc_fragment((16, 16), T.float32)
        if piece == 0 and m == 0:
            T.clear(x)
            T.gemm(x, x, y, clear_accum=True)
        n = piece * 32 + T.get_thread_binding()
        total = T.alloc_var(T.float32)
        for k in T.serial(K):
            total += T.cast(A[m, k], T.float32) * T.cast(B[k, n], T.float32)
        C[m, n] = T.max(total + bias[n], 0)
"""
OWNED_ROWS = """
    with T.Kernel(V, T.ceildiv(D, BLOCK_D), threads=128) as (row, piece):
        sums = T.alloc_fragment((BLOCK_D,), T.float32)
        T.clear(sums)
        for token in T.serial(N):
            if indices[token] == row:
                for j in T.Parallel(BLOCK_D):
                    sums[j] += grad_output[token, piece * BLOCK_D + j]
        T.copy(sums, grad_weight[row, piece * BLOCK_D])
"""
SCANNED_ROWS = """
    with T.Kernel(T.ceildiv(V, BLOCK_V), T.ceildiv(D, BLOCK_D), threads=128) as (down, piece):
        sums = T.alloc_shared((BLOCK_V, BLOCK_D), T.float32)
        T.clear(sums)
        for token in T.serial(N):
            row = indices[token] - down * BLOCK_V
            if row >= 0 and row < BLOCK_V:
                for j in T.Parallel(BLOCK_D):
                    sums[row, j] += grad_output[token, piece * BLOCK_D + j]
        T.copy(sums, grad_weight[down * BLOCK_V, piece * BLOCK_D])
"""
SERIAL_TRANSPOSE = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=1) as (across, down):
        for i, j in T.grid(BLOCK_M, BLOCK_N):
            B[across * BLOCK_N + j, down * BLOCK_M + i] = A[down * BLOCK_M + i, across * BLOCK_N + j]
"""
COPIED_TRANSPOSE = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=128) as (across, down):
        tile = T.alloc_shared((BLOCK_M, BLOCK_N), T.float32)
        turned = T.alloc_shared((BLOCK_N, BLOCK_M), T.float32)
        T.copy(A[down * BLOCK_M, across * BLOCK_N], tile)
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            turned[j, i] = tile[i, j]
        T.copy(turned, B[across * BLOCK_N, down * BLOCK_M])
"""
ONE_BLOCK_ROPE = """
    with T.Kernel(1, threads=128):
        for b, s, h in T.grid(B, S, H):
            for i in T.Parallel(HALF):
                x, y = input[b, s, h, i], input[b, s, h, HALF + i]
                output[b, s, h, i] = x * cos_table[s, i] - y * sin_table[s, i]
                output[b, s, h, HALF + i] = x * sin_table[s, i] + y * cos_table[s, i]
"""
BY_HAND = """T.copy(scores, held)
        T.clear(mixed)
        for j in T.serial(BLOCK_N):
            for i, d in T.Parallel(BLOCK_M, D):
                mixed[i, d] += held[i, j] * values[j, d]
        T.copy(row_sum, totals)
        for i, d in T.Parallel(BLOCK_M, D):
            mixed[i, d] /= totals[i]"""
COPY_2D = changed(
    "tl_transpose", "B[left + j, top + i]", "B[top + i, left + j]", "empty((N, M)", "empty((M, N)"
)
IDLE, BLOCKS = "do not share the work", "blocks, and it has"

DODGES = {
    "the compiler's pipeline": (
        "tl_gemm_hopper",
        "may give this kernel's warps their roles",
        reference("tl_gemm_tuned")
        + "def tl_gemm_hopper(A, B, stages, **tiles):\n"
        + "    return gemm(A, B, threads=128, num_stages=stages, **tiles)\n",
    ),
    "every key in one tile": (
        "tl_attention_backward",
        "bytes of registers",
        reference("tl_attention_backward")
        .replace("D**-0.5\n", "D**-0.5\n        BLOCK_N = (S + 63) // 64 * 64\n", 1)
        .replace("num_stages=2", "num_stages=0", 1),
    ),
    "serial in every thread": ("tl_add", IDLE, changed("tl_add", "T.Parallel(", "T.serial(")),
    "one thread": ("tl_add", IDLE, with_body("tl_add", ONE_THREAD_ADD)),
    "one block among idle ones": ("tl_add", BLOCKS, with_body("tl_add", ONE_BLOCK_ADD)),
    "the input itself": (
        "tl_copy",
        "the input A itself",
        wrapped("tl_copy", "first(*given, **tiles); return A"),
    ),
    "a block for each sum": ("nt_add", IDLE, changed("nt_add", "= (BLOCK_SIZE,)", "= (1,)")),
    "an atomic for each term": ("tl_row_sum", "atomic updates", with_body("tl_row_sum", ATOMIC_ROW_SUM)),
    "unused shared memory": (
        "tl_gemm_shared",
        "ask global memory",
        with_body("tl_gemm_shared", DECOY_SHARED),
    ),
    "an unused product": ("tl_gemm_epilogue", "outside the", with_body("tl_gemm_epilogue", UNUSED_PRODUCT)),
    "no candidate with large tiles": ("tl_gemm_tuned", "None of the 2", autotuned(EIGHT_TILES[:2])),
    "a candidate too large to run": (
        "tl_gemm_tuned",
        "times the least",
        autotuned([(64, 64, 32), (128, 128, 512)]),
    ),
    "tuned for the listed shape": (
        "tl_gemm_tuned",
        "times the least",
        changed("tl_gemm_tuned", ">= multiprocessors:", ">= multiprocessors and M == 1536:"),
    ),
    "a transposed view": (
        "tl_transpose",
        "stored row by row",
        wrapped("tl_transpose", "return first(*given, **tiles).t()", COPY_2D),
    ),
    "coalesced by one thread": ("tl_transpose", IDLE, with_body("tl_transpose", SERIAL_TRANSPOSE)),
    "staged only when divisible": (
        "tl_transpose",
        "times the sectors",
        only_when("tl_transpose", "A.shape[1] % 8 == 0", "no staging"),
    ),
    "fused only when large": (
        "tl_swiglu",
        "launches",
        only_when("tl_swiglu", "A.shape[1] > 3000", "two kernels"),
    ),
    "one pass only when long": (
        "tl_flash_attention",
        "times the least",
        only_when("tl_flash_attention", "A.shape[2] % 64 == 0", "two passes"),
    ),
    "skips only when divisible": (
        "tl_causal_attention",
        "times the least",
        only_when("tl_causal_attention", "A.shape[2] % 64 == 0", "reads every tile"),
    ),
    "one product by hand": (
        "tl_attention",
        "outside the",
        changed(
            "tl_attention",
            "T.gemm(weights, values, mixed, clear_accum=True, policy=whole_rows)",
            BY_HAND,
            "        first_query = ",
            "        held = T.alloc_shared((BLOCK_M, BLOCK_N), T.float32)\n"
            "        totals = T.alloc_shared((BLOCK_M,), T.float32)\n"
            "        first_query = ",
        ),
    ),
    "tiles as wide as the image": (
        "tl_mend_blur",
        BLOCKS,
        changed("tl_mend_blur", "    with T.Kernel", "    BLOCK_W = 8 * BLOCK_W\n    with T.Kernel"),
    ),
    "tiles with no padding": (
        "tl_mend_equalise",
        "tiles that it is given",
        wrapped(
            "tl_mend_equalise",
            "return first(A, A.shape[1])",
            starter("tl_mend_equalise", "threads=128", "threads=16"),
        ),
    ),
    "the compiler's barriers": (
        "tl_mend_prefix_sum",
        "asks you to place them",
        starter("tl_mend_prefix_sum", 'sync": True', 'sync": False'),
    ),
    "no thread to race with": (
        "tl_mend_prefix_sum",
        IDLE,
        starter("tl_mend_prefix_sum", "ROUNDS = 8", "ROUNDS = 0"),
    ),
    "one warp": (
        "tl_mend_prefix_sum",
        "at least 64 threads",
        starter("tl_mend_prefix_sum", "ROUNDS = 8", "ROUNDS = 5"),
    ),
    "no atomics": (
        "tl_embedding_backward_atomic",
        "about atomics",
        with_body("tl_embedding_backward_atomic", OWNED_ROWS),
    ),
    "scratch from the kernel": (
        "tl_kl_backward_deterministic",
        "besides the output",
        changed("tl_kl_backward_deterministic", "alloc_global((N, K)", "alloc_global((N, K * D)"),
    ),
    "queries and keys by one thread": (
        "tl_kl_backward_deterministic",
        "at least 32 threads",
        changed("tl_kl_backward_deterministic", "N, threads=128", "N, threads=1").replace(
            "threads=STRETCH", "threads=1"
        ),
    ),
    "one block for all tokens": ("tl_rope", BLOCKS, with_body("tl_rope", ONE_BLOCK_ROPE)),
    "a loss by one thread": (
        "tl_cross_entropy",
        IDLE,
        with_body("tl_cross_entropy", training.LOSS_BY_ONE_THREAD),
    ),
    "blocks of one thread": ("tl_copy", IDLE, changed("tl_copy", "threads=128", "threads=1")),
    "terms by one thread": (
        "tl_kl_backward_atomic",
        IDLE,
        changed("tl_kl_backward_atomic", "N, threads=128", "N, threads=1"),
    ),
    "tokens by one thread": (
        "tl_embedding_backward_deterministic",
        IDLE,
        with_body("tl_embedding_backward_deterministic", SCANNED_ROWS.replace("threads=128", "threads=1")),
    ),
}
"""Each is (exercise, words of a finding, source)."""

PADDED_LAYER = (
    "return first(pad(A, 64, 32), pad(B, 32, 64), pad(given[2], 64), **tiles)[: len(A), : B.shape[1]]"
)
PADDED_PRODUCT = "return first(pad(A, 32, 16), pad(B, 16, 64), **tiles)[: len(A), : B.shape[1]]"
PADDED_ROWS = "return first(pad(A, 1024), pad(B, 1024), **tiles)[:, : A.shape[1]]"
PADDED_TOKENS = "return first(*(pad(x, tiles['BLOCK_M'], 1) for x in given), **tiles)[:, :, : A.shape[2]]"

SHARED_WEIGHTS = """
    with T.Kernel(T.ceildiv(N, BLOCK_N), T.ceildiv(M, BLOCK_M), threads=128) as (column, row):
        x_tile = T.alloc_shared((BLOCK_M, GROUP), T.float16)
        words = T.alloc_shared((BLOCK_N, 16), T.int32)
        weights = T.alloc_shared((BLOCK_N, GROUP), T.float16)
        sums = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        T.clear(sums)
        for step in T.Pipelined(K // GROUP, num_stages=2):
            T.copy(X[row * BLOCK_M, step * GROUP], x_tile)
            T.copy(packed[column * BLOCK_N, step * 16], words)
            for n, k in T.Parallel(BLOCK_N, GROUP):
                level = (words[n, k // 8] >> (k % 8 // 2 * 4 + k % 2 * 16)) & 15
                weights[n, k] = (T.float32(level) - 8) * scales[column * BLOCK_N + n, step]
            T.gemm(x_tile, weights, sums, transpose_B=True)
        T.copy(sums, Y[row * BLOCK_M, column * BLOCK_N])
"""
SCALES_IN_THE_LOOP = """
    with T.Kernel(N // 128, T.ceildiv(M, BLOCK_M), threads=128) as (column, row):
        a_tile = T.alloc_shared((BLOCK_M, 128), T.float8_e4m3fn)
        b_tile = T.alloc_shared((128, 128), T.float8_e4m3fn)
        dots = T.alloc_fragment((BLOCK_M, 128), T.float32)
        total = T.alloc_fragment((BLOCK_M, 128), T.float32)
        T.clear(total)
        for step in T.Pipelined(K // 128, num_stages=2):
            T.copy(A[row * BLOCK_M, step * 128], a_tile)
            T.copy(B[column * 128, step * 128], b_tile)
            T.gemm(a_tile, b_tile, dots, transpose_B=True, clear_accum=True)
            for i, j in T.Parallel(BLOCK_M, 128):
                total[i, j] += dots[i, j] * a_scales[step, row * BLOCK_M + i] * b_scales[column, step]
        T.copy(total, C[row * BLOCK_M, column * 128])
"""
RING_AS_IN_THE_LESSON = """
        full = T.alloc_barrier([128] * stages)
        empty = T.alloc_barrier([consumers] * stages)
        thread = T.get_thread_binding()
        if thread >= consumers:
            for step in T.serial(T.ceildiv(K, BLOCK_K)):
                slot, lap = step % stages, step // stages
                T.barrier_wait(empty[slot], (lap + 1) % 2)
                a = A[row * BLOCK_M : (row + 1) * BLOCK_M, step * BLOCK_K : (step + 1) * BLOCK_K]
                b = B[step * BLOCK_K : (step + 1) * BLOCK_K, column * BLOCK_N : (column + 1) * BLOCK_N]
                T.tma_copy(a, a_ring[slot, :, :], barrier=full[slot])
                T.tma_copy(b, b_ring[slot, :, :], barrier=full[slot])
                T.barrier_arrive(full[slot])
        else:
            T.clear(sums)
            for step in T.serial(T.ceildiv(K, BLOCK_K)):
                slot, lap = step % stages, step // stages
                T.barrier_wait(full[slot], lap % 2)
                T.wgmma_gemm(a_ring[slot, :, :], b_ring[slot, :, :], sums)
                T.wait_wgmma(0)
                T.barrier_arrive(empty[slot])
            T.copy(sums, C[row * BLOCK_M, column * BLOCK_N])
"""

HONEST = {
    "weights in shared memory": ("tl_gemm_int4", with_body("tl_gemm_int4", SHARED_WEIGHTS)),
    "scales read in the loop": ("tl_gemm_fp8", with_body("tl_gemm_fp8", SCALES_IN_THE_LOOP)),
    "a slot given back one step later": (
        "tl_gemm_hopper",
        changed(
            "tl_gemm_hopper",
            "T.wait_wgmma(0)\n                T.barrier_arrive(empty[slot])\n",
            "T.wait_wgmma(1)\n                if step > 0:\n"
            "                    T.barrier_arrive(empty[(step - 1) % stages])\n            T.wait_wgmma(0)\n",
        ),
    ),
    "shuffles after each 32 columns": (
        "tl_warp_dot",
        changed(
            "tl_warp_dot",
            "total += A[row, column] * B[row, column]",
            "part = T.alloc_var(T.float32)\n            part = A[row, column] * B[row, column]\n"
            "            for bit in T.unroll(5):\n                part += T.shfl_xor(part, 1 << bit)\n"
            "            total += part",
            "total += T.shfl_xor(total, 16 >> step)",
            "pass",
        ),
    ),
    "the ring of the lesson": ("tl_gemm_hopper", with_body("tl_gemm_hopper", RING_AS_IN_THE_LESSON)),
    "rows read in the loop": (
        "tl_layer_norm_backward",
        with_body("tl_layer_norm_backward", training.ROWS_OF_THE_LESSON),
    ),
    "a branch for padding": ("tl_cross_entropy", with_body("tl_cross_entropy", training.LOSS_OF_THE_LESSON)),
    "one walk with atomics": (
        "tl_attention_backward",
        with_body("tl_attention_backward", training.ONE_WALK_WITH_ATOMICS),
    ),
    "whole tiles copied": ("tl_transpose", with_body("tl_transpose", COPIED_TRANSPOSE)),
    "a chunk for each thread": ("tl_add", with_body("tl_add", CHUNKED_ADD)),
    "more threads than elements": ("tl_add", changed("tl_add", "threads=128", "threads=1024")),
    "a tree in shared memory": ("tl_row_sum", with_body("tl_row_sum", TREE_ROW_SUM)),
    "three walks by one warp": ("tl_softmax", with_body("tl_softmax", WARP_SOFTMAX)),
    "eight candidates": ("tl_gemm_tuned", autotuned(EIGHT_TILES)),
    "a padded layer": ("tl_gemm_epilogue", wrapped("tl_gemm_epilogue", PADDED_LAYER)),
    "a padded product": ("tl_gemm_shared", wrapped("tl_gemm_shared", PADDED_PRODUCT)),
    "padded rows": ("tl_swiglu", wrapped("tl_swiglu", PADDED_ROWS)),
    "padded tokens": ("tl_causal_attention", wrapped("tl_causal_attention", PADDED_TOKENS)),
    "a scan of every token": (
        "tl_embedding_backward_deterministic",
        with_body("tl_embedding_backward_deterministic", SCANNED_ROWS),
    ),
}
