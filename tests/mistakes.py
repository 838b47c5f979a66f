"""Plausible mistakes in each exercise, as edits to its reference, with words that a finding must have."""

from support import edited, reference

SUM = "C[index] = A[index] + B[index]"
SAFE = "        T.annotate_safe_value({A: -T.infinity(T.float32)})\n"
RESCALE = "row_sum[i] * T.exp(old_max[i] - row_max[i])"

MISTAKES = {
    ("tl_add", "grid rounds down"): ("never written", ("T.ceildiv(N, BLOCK_N)", "N // BLOCK_N")),
    ("tl_add", "no block offset"): ("never written", ("block * BLOCK_N + i", "i")),
    ("tl_add", "reads only the first block"): ("first block is right", (SUM, "C[index] = A[i] + B[i]")),
    ("tl_add", "copies"): ("copy of A", (SUM, "C[index] = A[index]")),
    ("tl_add", "constant"): ("is the same", (SUM, "C[index] = 1")),
    ("tl_add", "accumulates"): ("before anything has written", (SUM, SUM.replace("=", "+="))),
    ("tl_add", "bfloat16"): (
        "though close",
        (SUM, 'C[index] = T.cast(T.cast(A[index], "float32") + B[index], "bfloat16")'),
    ),
    ("nt_add", "returns"): ("stores nothing", ("output = lhs + rhs", "return lhs + rhs")),
    ("nt_add", "stores into an input"): (
        "input",
        ("output = lhs + rhs", "lhs = lhs + rhs\n    output = rhs"),
    ),
    ("nt_add", "tiles differ"): ("differ in size", ("rhs.tile(tile_shape)", "rhs.tile((1000,))")),
    ("nt_add", "twice"): ("2 times", ("output = lhs + rhs", "output = 2 * (lhs + rhs)")),
    ("tl_softmax", "zero padding"): ("Those zeros", (SAFE, "")),
    ("tl_softmax", "no rescaling"): ("factor of its own", (RESCALE, "row_sum[i]")),
    ("tl_softmax", "no maximum"): (
        "first overflow",
        (RESCALE, "row_sum[i]"),
        ("tile[i, j] - row_max[i]", "tile[i, j]"),
    ),
    ("tl_softmax", "sum not cleared"): ("before anything has written", ("        T.clear(row_sum)\n", "")),
    ("tl_softmax", "constant"): ("is the same", ("tile[i, j] /= row_sum[i]", "tile[i, j] = 1 / M")),
    ("tl_softmax", "float16"): (
        "though close",
        ("tile[i, j] /= row_sum[i]", 'tile[i, j] = T.cast(tile[i, j] / row_sum[i], "float16")'),
    ),
    ("nt_gemm", "float16 accumulator"): (
        "though close",
        ("dtype=ntl.float32", "dtype=ntl.float16"),
        ("ntl.dot(lhs[k], rhs[k])", "ntl.dot(lhs[k], rhs[k]).to(ntl.float16)"),
    ),
    ("nt_gemm", "overwrites"): ("only the terms", ("accumulator += ", "accumulator = ")),
    ("nt_gemm", "operands swapped"): ("elements are wrong", ("lhs[k], rhs[k]", "rhs[k], lhs[k]")),
    ("nt_gemm", "no expand"): ("never written", (".expand((-1, grid_columns))", "")),
    ("tl_gemm", "not cleared"): ("before anything has written", ("        T.clear(sums)\n", "")),
    ("tl_gemm", "float16 accumulator"): (
        "infinite in float16",
        ("BLOCK_N), T.float32)", "BLOCK_N), T.float16)"),
    ),
    ("tl_gemm", "last step dropped"): ("only the terms [0:32]", ("T.ceildiv(K, BLOCK_K)", "K // BLOCK_K")),
    ("tl_gemm", "grid axes swapped"): ("never written", ("as (column, row)", "as (row, column)")),
    ("tl_gemm", "tiles too large"): ("shared memory", ("    M, N, K =", "    BLOCK_K = 1024\n    M, N, K =")),
}


def mistaken(key):
    source = reference(key[0])
    for old, new in MISTAKES[key][1:]:
        source = edited(source, old, new)
    return source
