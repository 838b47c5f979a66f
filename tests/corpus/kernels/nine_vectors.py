"""Elementwise kernels in NineToothed."""

import ninetoothed
import ninetoothed.language as ntl
import numpy as np
import torch
from ninetoothed import Symbol, Tensor
from ninetoothed.language import libdevice

from corpus.entries import right, wrong
from corpus.problems import ADD, ADD_2D, RELU, TRANSPOSE, problem, unary


def run(application, *inputs, tiles=(256, 256, 256), dtype=None, **options):
    def two(x, output):
        return x.tile((tiles[0],)), output.tile((tiles[1],))

    def three(lhs, rhs, output):
        return lhs.tile((tiles[0],)), rhs.tile((tiles[1],)), output.tile((tiles[2],))

    tensors = tuple(Tensor(1) for _ in range(len(inputs) + 1))
    kernel = ninetoothed.make(two if len(inputs) == 1 else three, application, tensors, **options)
    output = torch.empty_like(inputs[0], dtype=dtype)
    kernel(*inputs, output)
    return output


def add(lhs, rhs, output):
    output = lhs + rhs


@right(ADD.also(N=1))
def nt_add(lhs, rhs):
    return run(add, lhs, rhs)


@right(ADD)
def nt_add_autotuned(lhs, rhs):
    size = ninetoothed.block_size(lower_bound=256, upper_bound=1024)
    return run(add, lhs, rhs, tiles=(size, size, size), num_warps=4, num_stages=1)


@right(ADD.at(N=3000))
def nt_add_tiles_of_1000(lhs, rhs):
    return run(add, lhs, rhs, tiles=(1000, 1000, 1000))


@wrong(ADD.at(N=3000), "wrong_values")
def nt_add_1024_against_1000(lhs, rhs):
    return run(add, lhs, rhs, tiles=(1024, 1024, 1000))


@wrong(ADD, "gpu_refuses")
def nt_add_256_against_512(lhs, rhs):
    return run(add, lhs, rhs, tiles=(256, 512, 256))


@wrong(ADD, "gpu_refuses")
def nt_add_too_many_warps(lhs, rhs):
    return run(add, lhs, rhs, num_warps=64)


@right(ADD_2D.at(transposed=("B",)))
def nt_add_decorated(lhs, rhs):
    BLOCK = Symbol("BLOCK", constexpr=True)

    @ninetoothed.jit
    def kernel(
        x: Tensor(2).tile((BLOCK, BLOCK)),
        y: Tensor(2).tile((BLOCK, BLOCK)),
        z: Tensor(2).tile((BLOCK, BLOCK)),
    ):
        z = x + y

    output = torch.empty_like(lhs)
    kernel(lhs, rhs, output, BLOCK=32)
    return output


def add_and_return(lhs, rhs, output):
    return lhs + rhs


@wrong(ADD, "stores_nothing")
def nt_add_returns(lhs, rhs):
    return run(add_and_return, lhs, rhs)


def add_to_another_name(lhs, rhs, output):
    result = lhs + rhs


@wrong(ADD, "stores_nothing")
def nt_add_never_stores(lhs, rhs):
    return run(add_to_another_name, lhs, rhs)


def add_in_place(lhs, rhs, output):
    lhs = lhs + rhs  # fault
    output = lhs


@wrong(ADD, "input_changed")
def nt_add_assigns_to_input(lhs, rhs):
    return run(add_in_place, lhs, rhs)


def add_to_output(lhs, rhs, output):
    output = output + lhs + rhs  # fault


@wrong(ADD, "unwritten_read")
def nt_add_reads_empty_output(lhs, rhs):
    return run(add_to_output, lhs, rhs)


def silu(x, output):
    wide = ntl.cast(x, ntl.float32)
    output = wide * ntl.sigmoid(wide)


@right(unary(lambda a: a / (1 + np.exp(-a)), "bfloat16"))
def nt_silu_bfloat16(x):
    return run(silu, x)


def square(x, output):
    output = x * x


@right(unary(np.square, "bfloat16", values="mixed"))
def nt_square_bfloat16(x):
    return run(square, x)


def library_calls(x, output):
    output = libdevice.tanh(x) + libdevice.pow(x, 1.5) + libdevice.log1p(x)


@right(unary(lambda a: np.tanh(a) + a**1.5 + np.log1p(a), values="positive"))
def nt_libdevice(x):
    return run(library_calls, x)


def exponential(x, output):
    output = ntl.exp(x)  # fault


@wrong(unary(np.exp, "float16"), "gpu_refuses")
def nt_exp_of_float16(x):
    return run(exponential, x)


def select(x, output):
    output = ntl.where(x > 0, x, 0)


@right(RELU)
def nt_relu(x):
    return run(select, x)


def branch(x, output):
    if x > 0:  # noqa: SIM108  # fault
        output = x
    else:
        output = x * 0


@wrong(RELU, "gpu_refuses")
def nt_relu_branches_on_tile(x):
    return run(branch, x)


def divide(x, output):
    output = x // 7


@wrong(unary(lambda a: a // 7, "int32", values="integers"), "wrong_values")
def nt_division_truncates(x):
    return run(divide, x)


def root(x, output):
    output = ntl.sqrt(x)  # fault


@wrong(unary(lambda a: np.sqrt(np.abs(a))), "nan")
def nt_root_of_negative(x):
    return run(root, x)


def scale(x, factor, output):
    output = x * factor


@right(unary(lambda a: 0.3 * a))
def nt_scalar_argument(x):
    def arrangement(x, factor, output):
        return x.tile((128,)), factor, output.tile((128,))

    output = torch.empty_like(x)
    ninetoothed.make(arrangement, scale, (Tensor(1), Tensor(0), Tensor(1)))(x, 0.3, output)
    return output


def move(x, output):
    output = x


@right(TRANSPOSE)
def nt_transpose_by_permuting(x):
    def arrangement(x, output):
        return x.permute((1, 0)).tile((32, 32)), output.tile((32, 32))

    output = x.new_empty(x.shape[::-1])
    ninetoothed.make(arrangement, move, (Tensor(2), Tensor(2)))(x, output)
    return output


@right(problem("float16[N] -> float16[M]", lambda a: a[1:], N=1025, M=1024))
def nt_copy_misaligned_slice(x):
    return run(move, x[1:], tiles=(1024, 1024))
