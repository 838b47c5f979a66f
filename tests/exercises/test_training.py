"""The backward passes' references against PyTorch's autograd, and the inputs that a forward pass saves."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from support import capture, edited, judge, reference
from tilecamp.exercises import EXERCISES, attention_backward, layer_norm
from tilecamp.exercises.cases import cases_for, input_values, label, scalar_values
from tilecamp.exercises.results import for_reference
from tilecamp.gpu.client import Cuda
from tilecamp.gpu.peers import saved_of
from tilecamp.judge.compare import Expectation
from tilecamp.judge.conditions import conditions_for
from tilecamp.judge.timing import time_case
from tilecamp.records.requests import Time
from tilecamp.records.settings import Settings

NORM, LOSS, ATTENTION = (
    EXERCISES[f"tl_{name}"] for name in ("layer_norm_backward", "cross_entropy", "attention_backward")
)


def ids(value):
    return getattr(value, "id", None) or label(value)


def small_cases(*exercises):
    return [(each, case) for each in exercises for case in cases_for(each, 0) if not case.budget]


def exact_inputs(exercise, case):
    """In float64, with no rounding of what the forward pass saved."""
    inputs = for_reference(exercise, input_values(exercise, case))
    saved = exercise.saved(*inputs) if exercise.saved else ()
    return [*inputs[: len(inputs) - len(saved)], *saved]


def as_tensors(exercise, inputs):
    pairs = zip(inputs, exercise.inputs, strict=True)
    return [torch.tensor(values.astype(float)).to(getattr(torch, each.dtype)) for values, each in pairs]


def norm_by_autograd(values, weight, grads, mean, rstd):
    inputs = [each.requires_grad_() for each in (values, weight, torch.zeros_like(weight))]
    output = functional.layer_norm(values, weight.shape, *inputs[1:], layer_norm.EPS)
    return torch.autograd.grad(output, inputs, grads)


def loss_by_autograd(logits, targets, scale):
    targets = targets.long().masked_fill(targets < 0, -100)
    losses = functional.cross_entropy(logits.requires_grad_(), targets, reduction="none")
    return losses.detach(), *torch.autograd.grad(scale * losses.sum(), logits)


def attention_by_autograd(queries, keys, values, grads, output, logsumexp):
    inputs = [each.requires_grad_() for each in (queries, keys, values)]
    return torch.autograd.grad(functional.scaled_dot_product_attention(*inputs), inputs, grads)


BY_AUTOGRAD = {NORM: norm_by_autograd, LOSS: loss_by_autograd, ATTENTION: attention_by_autograd}


@pytest.mark.parametrize(("exercise", "case"), small_cases(*BY_AUTOGRAD), ids=ids)
def test_a_reference_is_what_autograd_gives(exercise, case):
    inputs, scalars = exact_inputs(exercise, case), scalar_values(case)
    wanted = BY_AUTOGRAD[exercise](*map(torch.tensor, inputs), *scalars)
    for ours, theirs in zip(exercise.reference(*inputs, *scalars), wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-10 * (1 + np.abs(ours).max()))


@pytest.mark.parametrize(("exercise", "case"), small_cases(*BY_AUTOGRAD), ids=ids)
def test_the_peer_does_the_same_work_within_the_tolerance(exercise, case):
    inputs, scalars = input_values(exercise, case), scalar_values(case)
    results = exercise.benchmark.peer(*as_tensors(exercise, inputs), *scalars)
    assert [each.dtype for each in results] == [getattr(torch, each.dtype) for each in exercise.outputs]
    assert Expectation(exercise, inputs, scalars).compare(*(each.double().numpy() for each in results)).right


@pytest.mark.parametrize("exercise", BY_AUTOGRAD, ids=ids)
def test_the_tolerance_refuses_an_error_of_three_per_cent_in_each_result(exercise):
    case = cases_for(exercise, 0)[0]
    expectation = Expectation(exercise, input_values(exercise, case), scalar_values(case))
    for result in expectation.compare(*(1.03 * each for each in expectation.values)):
        assert result.wrong.mean() > 0.25, result.operand.name


@pytest.mark.parametrize(("exercise", "axis"), [(NORM, -1), (ATTENTION, -2)], ids=["columns", "positions"])
def test_a_timed_run_is_checked_at_some_places_as_it_would_be_whole(exercise, axis):
    inputs, at = exact_inputs(exercise, exercise.listed[0]), np.array([63, 0, 7, 7])
    whole, part = exercise.reference(*inputs), exercise.reference(*inputs, at=at)
    wholes = [*whole, *exercise.tolerance(whole, *inputs)]
    for values, some in zip(wholes, [*part, *exercise.tolerance(part, *inputs, at=at)], strict=True):
        np.testing.assert_allclose(some, values.take(at, axis), rtol=1e-9)


@pytest.mark.parametrize("exercise", [NORM, ATTENTION], ids=ids)
def test_a_check_and_a_timed_run_get_the_same_saved_inputs(exercise):
    inputs, function = input_values(exercise, exercise.listed[0]), exercise.benchmark.saved
    tensors = as_tensors(exercise, inputs)
    request = Time("", 1, 0, (), saved=f"{function.__module__}:{function.__name__}")
    saved = saved_of(request)([*tensors[:-2], *map(torch.zeros_like, tensors[-2:])])
    torch.testing.assert_close(list(saved), tensors[-2:], rtol=2e-3, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("peer", [attention_backward.flash, attention_backward.cudnn])
def test_saved_inputs_are_timed_beside_each_back_end(pool, peer):
    case, card = ATTENTION.benchmark.rows[0], conditions_for(Settings(speed=True), "cuda").card
    program = capture(pool, ATTENTION, reference(ATTENTION), case).program
    with Cuda(pool, card) as gpu:
        timing = time_case(gpu, ATTENTION, replace(ATTENTION.benchmark, peer=peer), case, program)
    assert timing.max_error < 0.01


@pytest.mark.slow
def test_a_loss_whose_loops_every_thread_repeats_is_over_its_budget(pool):
    """With no T.Parallel left, each thread holds the whole fragment, so the result is still right."""
    small = replace(LOSS.listed[0], sizes={"M": 2, "V": 1024}, options={"BLOCK_V": 512}, budget="fused")
    right, repeated = reference(LOSS.id), edited(reference(LOSS.id), "T.Parallel", "T.serial")
    assert judge(pool, LOSS.id, right, [small]).verdict == "pass"
    (found,) = judge(pool, LOSS.id, repeated, [small]).findings
    assert (found.kind, "operations for each" in found.message) == ("over_budget", True)
