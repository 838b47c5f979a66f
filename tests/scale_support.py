"""Answers to task2 that are equal but for names and lines."""

TILELANG = """{comment}import tilelang
import tilelang.language as T


@tilelang.jit
def tl_add_1d(A, B, BLOCK_N: int):
    N = T.const("N")
    A: T.Tensor((N,), T.float16)
    B: T.Tensor((N,), T.float16)
    {out} = T.empty((N,), T.float16)
    {comment}
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=128) as block:
        for {lane} in T.Parallel(BLOCK_N):
            at = block * BLOCK_N + {lane}
            {out}[at] {assign} A[at] + B[at]
    return {out}
"""

NINETOOTHED = """{comment}import ninetoothed
import torch


def arrangement(lhs, rhs, {out}):
    return lhs.tile((1024,)), rhs.tile((1024,)), {out}.tile((1024,))


def application(lhs, rhs, {out}):
    {doc}
    {lane} = lhs + rhs
    {out} = {value}


kernel = ninetoothed.make(arrangement, application, tuple(ninetoothed.Tensor(1) for _ in range(3)))


def nt_add_1d(lhs, rhs):
    output = torch.empty_like(lhs)
    kernel(lhs, rhs, output)
    return output
"""


def answer(exercise, author, right=True):
    """The wrong one reads its output before anything has written it."""
    out, lane = f"out_{author}", f"lane_{author}"
    return {"tl_add": TILELANG, "nt_add": NINETOOTHED}[exercise].format(
        comment=f"# {author}\n" * len(author),
        doc=f'"""By {author}."""' if len(author) % 2 else "",
        out=out,
        lane=lane,
        assign="=" if right else "+=",
        value=lane if right else f"{out} + {lane}",
    )
