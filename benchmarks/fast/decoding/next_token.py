"""The clear answer, with each launch free to start before the one ahead of it has ended."""

import tilelang
import tilelang.language as T


@tilelang.jit
def best_of_parts(logits):
    """Return the best logit of each part of the vocabulary, and its token."""
    V = T.const("V")
    logits: T.Tensor((V,), T.bfloat16)

    WIDTH = 1024
    best_logits = T.empty((T.ceildiv(V, WIDTH),), T.float32)
    best_tokens = T.empty((T.ceildiv(V, WIDTH),), T.int32)

    with T.Kernel(T.ceildiv(V, WIDTH), threads=128) as part:
        T.pdl_trigger()
        T.pdl_sync()
        scores = T.alloc_fragment((WIDTH,), T.float32)
        tokens = T.alloc_fragment((WIDTH,), T.int32)
        best = T.alloc_fragment((1,), T.float32)
        first = T.alloc_fragment((1,), T.int32)
        for j in T.Parallel(WIDTH):
            token = part * WIDTH + j
            scores[j] = T.if_then_else(token < V, T.cast(logits[token], T.float32), -T.infinity(T.float32))
        T.reduce_max(scores, best, dim=0)

        # An argmax is two reductions: the largest value, and then the smallest index that has it.
        for j in T.Parallel(WIDTH):
            tokens[j] = T.if_then_else(scores[j] == best[0], part * WIDTH + j, V)
        T.reduce_min(tokens, first, dim=0)
        T.copy(best, best_logits[part])
        T.copy(first, best_tokens[part])

    return best_logits, best_tokens


@tilelang.jit
def begin_next_step(best_logits, best_tokens, embeddings, x, position):
    """Choose among the parts, and prepare the next step."""
    PARTS, V, K = T.const("PARTS, V, K")
    best_logits: T.Tensor((PARTS,), T.float32)
    best_tokens: T.Tensor((PARTS,), T.int32)
    embeddings: T.Tensor((V, K), T.bfloat16)
    x: T.Tensor((K,), T.bfloat16)
    position: T.Tensor((1,), T.int32)
    token = T.empty((1,), T.int32)

    with T.Kernel(1, threads=128):
        T.pdl_trigger()
        T.pdl_sync()
        WIDTH = max(tilelang.next_power_of_2(PARTS), 128)
        scores = T.alloc_fragment((WIDTH,), T.float32)
        tokens = T.alloc_fragment((WIDTH,), T.int32)
        best = T.alloc_fragment((1,), T.float32)
        chosen = T.alloc_fragment((1,), T.int32)
        for j in T.Parallel(WIDTH):
            scores[j] = T.if_then_else(j < PARTS, best_logits[j], -T.infinity(T.float32))
        T.reduce_max(scores, best, dim=0)
        for j in T.Parallel(WIDTH):
            tokens[j] = T.if_then_else(scores[j] == best[0], best_tokens[j], V)
        T.reduce_min(tokens, chosen, dim=0)

        # The next step finds its inputs where this one found its own, so the host has nothing to do.
        row = chosen[0]
        T.copy(embeddings[row, :], x)
        for only in T.Parallel(1):
            token[only] = row
            position[only] += 1

    return token


def tl_next_token(logits, embeddings, x, position):
    """Return the first token with the largest logit, as int32 (1,). Set x to its embedding, and advance."""
    return begin_next_step(*best_of_parts(logits), embeddings, x, position)
