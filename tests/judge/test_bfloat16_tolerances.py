"""RMSNorm and RoPE pass in each usual order of rounding, whatever their leading axes."""

import pytest
import torch

from support import spec
from tilecamp.exercises.cases import cases_for, input_values, scalar_values
from tilecamp.judge.compare import Expectation


def scale(values, eps):
    return torch.rsqrt(values.float().square().mean(-1, keepdim=True) + eps)


WAYS = {
    "rounded once": ("tl_rms_norm", lambda x, weight, eps: (x * scale(x, eps) * weight).bfloat16()),
    "rounded before the weight": ("tl_rms_norm", lambda x, w, eps: (x * scale(x, eps)).bfloat16() * w),
    "scale rounded too": ("tl_rms_norm", lambda x, weight, eps: x * scale(x, eps).bfloat16() * weight),
    "the norm's peer": ("tl_rms_norm", spec("tl_rms_norm").benchmark.peer),
    "each product rounded": ("tl_rope", spec("tl_rope").benchmark.peer),
    "rotated in float32": ("tl_rope", lambda x, *t: spec("tl_rope").benchmark.peer(x.float(), *t).bfloat16()),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_right_way_passes(way):
    exercise, function = spec(WAYS[way][0]), WAYS[way][1]
    for case in (case for seed in range(3) for case in cases_for(exercise, seed)):
        first, *others = input_values(exercise, case)
        inputs, scalars = [first[None], *others], scalar_values(case)
        output = function(*(torch.from_numpy(each.astype("float32")).bfloat16() for each in inputs), *scalars)
        assert output.dtype == torch.bfloat16
        assert Expectation(exercise, inputs, scalars).compare(output.float().numpy()).right, case
