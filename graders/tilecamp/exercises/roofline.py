"""The least time in which a device could run one case of a benchmark."""

from typing import Literal, NamedTuple

from tilecamp.exercises.cases import least_bytes
from tilecamp.exercises.spec import Case, Exercise
from tilecamp.hardware.cost_model import MEASURED_ARCH
from tilecamp.hardware.gpus import GPUS
from tilecamp.records.report import Device


class Roofline(NamedTuple):
    microseconds: float
    limit: Literal["memory", "compute"]
    rate: float
    """In GB/s for memory, and in TFLOP/s for compute."""
    card: str


def roofline(exercise: Exercise, case: Case, device: Device) -> Roofline | None:
    """The tighter of the two limits. Only some cards have a known compute roof.

    For the simulator it is that of the card which stands for the architecture.
    """
    gpu, is_real = GPUS.get(device.arch, GPUS[MEASURED_ARCH]), device.kind != "cpu"
    gbps, roofs = device.peak_gbps if is_real else gpu.peak_gbps, []
    if gbps:
        roofs.append(Roofline(least_bytes(exercise, case) / gbps / 1e3, "memory", gbps, gpu.card))
    if not (exercise.benchmark and exercise.benchmark.flops):
        return max(roofs, default=None)
    # Tensor cores multiply 8-bit floats at twice the rate of 16-bit ones.
    rate = gpu.tensor_teraflops * (2 if "fp8" in exercise.needs else 1)
    compute = Roofline(exercise.benchmark.flops(case) / rate / 1e6, "compute", rate, gpu.card)
    # The H200 has the tensor cores of the H100.
    if not is_real or gpu.name in device.name or device.arch == MEASURED_ARCH:
        return max([*roofs, compute])
    return next((each for each in roofs if each.microseconds >= compute.microseconds), None)
