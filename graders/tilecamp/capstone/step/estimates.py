"""Where a step's time would go, with no GPU: each stage's least bytes, and a fixed time for each launch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tilecamp.capstone.protocol import StageTime
from tilecamp.capstone.step.generation import CheckedStep, calls_of_a_step, operators_of
from tilecamp.hardware.cost_model import Chip
from tilecamp.records.program import Allocate, Program


class _LaunchCounter(TorchFunctionMode):
    """Counts the calls of PyTorch that fill a new tensor or change an old one. Views are free."""

    launches = 0

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result, name = function(*args, **(kwargs or {})), function.__name__
        given = {each.untyped_storage().data_ptr() for each in args if torch.is_tensor(each)}
        is_new = torch.is_tensor(result) and result.untyped_storage().data_ptr() not in given
        self.launches += is_new or name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        return result


def estimated_times(step: CheckedStep, programs: Mapping[str, Program], chip: Chip) -> dict[str, StageTime]:
    calls, times = calls_of_a_step(step.decoder, operators_of(step.stages, {})), {}
    for name, stage in step.stages.items():
        with _LaunchCounter() as stock:
            stage.stock(*calls[name][0])
        program = programs.get(name)
        ours = sum(not isinstance(each, Allocate) for each in program.steps) if program else stock.launches
        moving, launch = stage.least_bytes / chip.dram_gbps / 1000, stage.calls * chip.launch_microseconds
        times[name] = StageTime(moving + ours * launch, moving + stock.launches * launch)
    return times
