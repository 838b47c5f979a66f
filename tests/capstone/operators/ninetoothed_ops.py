"""A gollamago student's NineToothed file: thin wrappers, which import their kernels when first called."""

import importlib

import backends
import torch

from .registry import register_operator


def kernel(name):
    assert backends.get_active_backend().backend == "ninetoothed"
    return importlib.import_module(f".nine_kernels.{name}", __package__).kernel


def rope(input, sin_table, cos_table):
    if not input.is_contiguous():
        raise ValueError("only contiguous tensors")
    output = torch.empty_like(input)
    left, right = input.chunk(2, -1)
    sin, cos = (table[None, :, None].expand_as(left) for table in (sin_table, cos_table))
    kernel("turn")(left, right, sin, cos, *output.chunk(2, -1))
    return output


def gated(gate, up):
    output = torch.empty_like(gate)
    kernel("gate")(gate.view(-1), up.view(-1), output.view(-1))
    return output


register_operator("ninetoothed", "rope", rope, fallback_to_torch=False)
register_operator("ninetoothed", "swiglu", gated)
