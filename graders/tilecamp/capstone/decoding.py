"""Greedy decoding of one sequence with a static cache, step by step or as a CUDA graph.

Stock PyTorch and the student's operators both run through this code, so that only the operators differ.
"""

import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LlamaForCausalLM, StaticCache

from tilecamp.capstone.protocol import Generate

CACHE_KEYWORD = (
    "cache" if "cache" in inspect.signature(LlamaForCausalLM.forward).parameters else "past_key_values"
)
"""Later versions of transformers warn of the old name."""

Step = Callable[[], Any]
"""Feeds the latest token to the model, chooses the next, and returns its logits."""


@dataclass(frozen=True)
class Decoded:
    tokens: list[int]
    """The greedy choice after the prompt, and after each later step."""
    logits: Any
    """A row for each position of the prompt, and one for each later step."""


def recorded(work: Callable[[], Any]) -> Callable[[], Any]:
    """`work` as a CUDA graph, whose result is always in the same tensor. The work is also done once now."""
    # Libraries set themselves up on a stream's first use, which a graph must not record.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = work()

    def replay() -> Any:
        graph.replay()
        return result

    return replay


class Decoder:
    """The latest token and its position stay on the device, so that a step never waits for the host."""

    def __init__(self, model: Any, prompt: Sequence[int], count: int) -> None:
        self.model = model
        self.count = count
        length = Generate(tuple(prompt), count).cache_length
        self._cache = StaticCache(model.config, length)
        self._slots = torch.arange(length, device=model.device)
        self._prompt = torch.tensor(prompt, device=model.device)
        self._token = self._prompt[:1].clone()
        self._position = self._slots[:1].clone()

    def start(self) -> Any:
        """Read the whole prompt in one pass, and return its logits."""
        self._cache.reset()
        self._position.fill_(len(self._prompt))
        return self._forward(self._prompt, self._slots[: len(self._prompt)])

    def step(self) -> Any:
        logits = self._forward(self._token, self._position)
        self._position.add_(1)
        return logits

    def recorded_step(self) -> Step:
        """`step` as a CUDA graph, with the operators that the model has now."""
        self.start()
        return recorded(self.step)

    def feed(self, token: int) -> None:
        """Have the next step read this token, in place of the one that was chosen."""
        self._token.fill_(token)

    def decode(self, forced: Sequence[int] | None = None, step: Step | None = None) -> Decoded:
        """With `forced`, the model is fed those tokens, whatever it would choose."""
        rows = [self.start()]
        tokens = [int(self._token)]
        for number in range(self.count - 1):
            if forced is not None:
                self.feed(forced[number])
            rows.append((step or self.step)().clone())
            tokens.append(int(self._token))
        return Decoded(tokens, torch.cat(rows))

    def tokens_per_second(self, step: Step) -> float:
        """The steps after the prompt, by the wall clock, so that the host's share counts."""
        self.start()
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(self.count - 1):
            step()
        torch.cuda.synchronize()
        return (self.count - 1) / (time.perf_counter() - started)

    def _forward(self, tokens: Any, positions: Any) -> Any:
        later = self._slots > positions[:, None]
        mask = torch.zeros_like(later, dtype=self.model.dtype).masked_fill_(later, -torch.inf)
        logits = self.model(
            input_ids=tokens[None],
            position_ids=positions[None],
            attention_mask=mask[None, None],
            use_cache=True,
            **{CACHE_KEYWORD: self._cache},
        ).logits[0]
        self._token.copy_(logits[-1:].argmax(-1))
        return logits
