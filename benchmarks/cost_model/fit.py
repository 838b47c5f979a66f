"""Fit the model's constants to the fitted pairs alone, and print them for cost_model.py. Needs no GPU.

python benchmarks/cost_model/fit.py
"""

import math
from dataclasses import replace

from validate import measured_pairs

from tilecamp.hardware.cost_model import H100, Chip, Estimate

GUESSES = {
    "launch_microseconds": 5,
    "dram_gbps": 3000,
    "l2_megabytes": 30,
    "l2_rate": 40,
    "unrolling": 4,
    "store_line_cycles": 4,
    "load_line_cycles": 2,
    "tensor_flops": 3400,
    "small_tensor_share": 0.6,
    "dispatch_cycles": 150,
    "block_latency": 300,
    "dram_latency": 400,
    "l2_latency": 280,
    "next_request_latency": 60,
    "barrier_latency": 60,
    "shuffle_latency": 25,
    "product_latency": 100,
    "instruction_latency": 3,
    "warp_instructions": 20,
    "barrier_instructions": 10,
    "special_instructions": 10,
    "shuffle_instructions": 4,
    "buffer_request_instructions": 4,
    "pointer_request_instructions": 10,
    "unit_sharpness": 8,
    "sharpness": 3,
}
CEILINGS = {"dram_gbps": 3350, "tensor_flops": 4096, "l2_megabytes": 50}
"""The data sheet's figures, which no fit may pass."""
STIFFNESS = 0.03
"""The price of leaving a guess. It keeps a constant plausible where the pairs say little about it."""


def main() -> None:
    pairs = [(pair.counted.launches[0], pair.measured) for pair in measured_pairs(fitted=True)]
    totals = [launch.totals() for launch, _ in pairs]

    def loss(chip: Chip) -> float:
        errors = (
            math.log(Estimate(launch, chip, summed).microseconds / measured)
            for (launch, measured), summed in zip(pairs, totals, strict=True)
        )
        drift = (math.log(getattr(chip, name) / guess) for name, guess in GUESSES.items())
        return sum(error**2 for error in errors) + STIFFNESS * sum(each**2 for each in drift)

    chip = replace(H100, **GUESSES)
    least = loss(chip)
    for step in (1.4, 1.4, 1.2, 1.2, 1.2, 1.2, 1.1, 1.1, 1.1, 1.1, 1.04, 1.04, 1.04, 1.02):
        for name in GUESSES:
            for factor in (step, 1 / step):
                value = min(float(f"{getattr(chip, name) * factor:.3g}"), CEILINGS.get(name, math.inf))
                if (tried := loss(other := replace(chip, **{name: value}))) < least:
                    chip, least = other, tried
                    break
    for name in GUESSES:
        print(f"    {name}: float = {getattr(chip, name):g}")


if __name__ == "__main__":
    main()
