"""A whole decoding step at Llama-3.2-1B's sizes, beside tuned `torch.compile`. Needs a GPU.

Every side decodes the same 64 tokens under a CUDA graph. The exit status is 1 if a target is missed.
"""

import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from measuring import FAST_DECODING, SOLUTIONS

import tilecamp
from tilecamp.capstone.agreement import Stock
from tilecamp.capstone.decoding import Decoder
from tilecamp.capstone.gpu_job import ROUNDS
from tilecamp.capstone.models import find_llama, random_model
from tilecamp.capstone.step.result import DecodeRun
from tilecamp.exercises.llama import DEFAULT_PROMPT
from tilecamp.gpu.discovery import find_gpu
from tilecamp.gpu.lock import turn
from tilecamp.tools.common import shared_pool

MODEL, TOKENS = "random-1b", 64
ANSWERS = {"clear": SOLUTIONS / "task15", "fast": FAST_DECODING}
TARGETS = {"bfloat16": 1.25, "int4": 1.5}
"""As multiples of tuned `torch.compile`, and of the same answers in bfloat16."""


def decode(kind: str, weights: str) -> DecodeRun:
    quiet = {"device": "cuda", "show": False, "save": False}
    return tilecamp.decode(ANSWERS[kind], model=MODEL, tokens=TOKENS, weights=weights, **quiet)


@torch.no_grad()
def compiled_tokens_per_second() -> float:
    """The step that the capstone gives stock PyTorch, compiled whole: its mask and choice of token too."""
    llama = find_llama(MODEL)
    model = random_model(llama.config, "cuda")
    decoder = Decoder(model, llama.encode(DEFAULT_PROMPT), TOKENS)
    tokens = decoder.decode().tokens
    stock = Stock(decoder, tokens)
    tuned = {"coordinate_descent_tuning": True}
    decoder.step = torch.compile(decoder.step, fullgraph=True, dynamic=False, options=tuned)
    step = decoder.recorded_step()
    if not stock.agreement(decoder.decode(tokens, step)).holds:
        raise RuntimeError("the compiled model disagrees with stock PyTorch")
    return statistics.median(decoder.tokens_per_second(step) for _ in range(ROUNDS))


def main() -> int:
    card = find_gpu()
    if isinstance(card, str):
        sys.exit(f"this needs a GPU: {card}")
    sides = [(kind, weights) for weights in TARGETS for kind in ANSWERS]
    shared_pool()
    # All compile side by side, and take turns on the GPU. The peer tunes by timing, so that is in its turn.
    with ThreadPoolExecutor(len(sides)) as threads:
        started = threads.map(lambda side: decode(*side), sides)
        with turn(card.uuid):
            compiled = compiled_tokens_per_second()
        print(f"{card.name}: tuned torch.compile decodes {compiled:.0f} tokens/s\n", flush=True)
        runs = dict(zip(sides, started, strict=True))
    for (kind, weights), run in runs.items():
        print(f"== The {kind} answers, in {weights}\n{run.text(details=True)}\n", flush=True)
    if not all(run.passed for run in runs.values()):
        return 1
    speeds = {side: run.report.speed.tokens_per_second for side, run in runs.items()}
    missed = set(TARGETS)
    for (kind, weights), run in runs.items():
        peer, name = (compiled, "that") if weights == "bfloat16" else (speeds[kind, "bfloat16"], "bfloat16")
        ratio, share = speeds[kind, weights] / peer, run.report.gbps / run.report.copy_gbps
        print(
            f"{kind + ', ' + weights:20}{speeds[kind, weights]:6.0f} tokens/s, {ratio:.2f} times {name}",
            f"(target {TARGETS[weights]}), {share:.0%} of a copy's bandwidth",
        )
        missed -= {weights} if ratio >= TARGETS[weights] else set()
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
