"""Task 15: the choice of the next token.  任务 15：选出下一个词元。"""

import tilelang
import tilelang.language as T


@tilelang.jit
def best_of_parts(logits):
    """Return the best logit of each part of the vocabulary, and its token.

    把词表分成若干段，返回每一段里最大的 logit 和它对应的词元。
    """
    V = T.const("V")
    logits: T.Tensor((V,), T.bfloat16)

    # Step 1. Give each block a part, and find its largest logit. What must the cells past the end hold?
    #         每个线程块负责一段，找出其中最大的 logit。超出末尾的位置应该填什么？
    # Step 2. Find the first token that has this logit.
    #         找出取到这个值的第一个词元。
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


@tilelang.jit
def begin_next_step(best_logits, best_tokens, embeddings, x, position):
    """Choose among the parts, and prepare the next step. You may change the inputs.

    在各段之间做出选择，并为下一步做好准备。这个内核的参数可以随意改。
    """
    # Step 3. In one block, choose among the parts by the same rule. Pad their number to a power of two.
    #         用一个线程块，按同样的规则在各段之间选择。段数要补齐到 2 的幂。
    # Step 4. Copy the token's embedding to x, and add 1 to the position. How many threads should add?
    #         把这个词元的嵌入向量拷进 x，再把位置加 1。应该由几个线程来加？
    # YOUR CODE HERE  在这里写你的代码
    raise NotImplementedError


def tl_next_token(logits, embeddings, x, position):
    """Return the first token with the largest logit, as int32 (1,). Set x to its embedding, and advance.

    返回 logit 最大的第一个词元，形状为 (1,) 的 int32；把 x 设为它的嵌入向量，并把 position 加 1。
    """
    return begin_next_step(*best_of_parts(logits), embeddings, x, position)


# Budget: two launches at most, and at most 2.5 times the least traffic. At least 4 blocks share a
# vocabulary of over 32,000 tokens. None of them moves over 60% of their bytes, and their threads share the
# work.
# 预算：最多启动两次内核，访存量不超过最小访存量的 2.5 倍。词表超过 32000 个词元时，至少要由 4 个线程块分
# 担，其中任何一个的访存量都不得超过它们总量的 60%，块内的线程也必须分工。
