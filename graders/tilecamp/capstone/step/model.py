"""A Llama's decoding step, written as calls of the seven stages and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tilecamp.capstone.decoding import Decoder, Step
from tilecamp.capstone.llama_hooks import Operators
from tilecamp.capstone.protocol import Generate, Weights
from tilecamp.exercises import int4
from tilecamp.exercises.decoding import GROUP

Matrix = tuple[Any, ...]
"""The arguments that stand for one matrix: itself, or its packed words and its scales."""


@dataclass(frozen=True)
class _Layer:
    attention_gain: Any
    qkv: Matrix
    out: Matrix
    mlp_gain: Any
    gate_up: Matrix
    down: Matrix
    keys: Any
    values: Any


def _matrix(weights: Weights, linears: Sequence[Any], *leading: int) -> Matrix:
    """The rows of these linear layers, in turn, with `leading` for their axes.

    With int4, the layers get the values that are left, so that stock PyTorch runs the same model.
    """
    stored: list[Matrix] = []
    for linear in linears:
        if weights == "int4":
            packed, scales = int4.quantise(linear.weight.data, torch, group=GROUP)
            # A new parameter, since the last matrix may be the embeddings too, and those stay as they are.
            linear.weight = torch.nn.Parameter(int4.dequantise(packed, scales, torch), requires_grad=False)
            stored.append((packed, scales))
        else:
            stored.append((linear.weight.data,))
    joined = (torch.cat(parts) for parts in zip(*stored, strict=True))
    return tuple(each.view(*leading, -1, each.shape[-1]) for each in joined)


class StageDecoder(Decoder):
    """Stock PyTorch reads the prompt, all but its last token. Every token is then chosen by a step."""

    operators: Operators
    """By stage."""

    def __init__(self, model: Any, request: Generate) -> None:
        super().__init__(model, request.prompt, request.count)
        body, weights, self._eps = model.model, request.weights, float(model.config.rms_norm_eps)
        self._embeddings, self._last_gain = body.embed_tokens.weight.data, body.norm.weight.data
        self._layers = [self._layer(each, weights) for each in body.layers]
        self._head = _matrix(weights, [model.lm_head])
        cos, sin = body.rotary_emb(self._last_gain.float(), self._slots[None])
        self._tables = [table[0, :, : table.shape[-1] // 2].contiguous() for table in (sin, cos)]
        self._x = torch.empty_like(self._last_gain)
        self._now = torch.zeros(1, dtype=torch.int32, device=model.device)
        self._prompt_logits = super().start()[:-1]

    def start(self) -> Any:
        last = len(self._prompt) - 1
        for layer, read in zip(self._layers, self._cache.layers, strict=True):
            for cache, of_prompt in ((layer.keys, read.keys), (layer.values, read.values)):
                cache.zero_()[:, :last] = of_prompt[0, :, :last]
        self._now.fill_(last)
        self.feed(int(self._prompt[last]))
        return torch.cat((self._prompt_logits, self.step()))

    def feed(self, token: int) -> None:
        self._x.copy_(self._embeddings[token])

    def step(self) -> Any:
        run, x, now, eps = self.operators, self._x, self._now, self._eps
        for layer in self._layers:
            keys, values = layer.keys, layer.values
            heads = run["qkv"](x, layer.attention_gain, *layer.qkv, *self._tables, now, keys, values, eps)
            queries = heads[: -2 * len(keys)].view(1, len(keys), -1, heads.shape[-1])
            mixed = run["attention"](queries, keys[None], values[None], now)
            x = run["out"](mixed.reshape(-1), *layer.out, x)
            x = run["down"](run["swiglu"](x, layer.mlp_gain, *layer.gate_up, eps), *layer.down, x)
        logits = run["logits"](x, self._last_gain, *self._head, eps)
        self._token = run["token"](logits, self._embeddings, self._x, now)
        return logits[None]

    def recorded_step(self) -> Step:
        replay = super().recorded_step()
        token = self._token

        def step() -> Any:
            self._token = token
            return replay()

        return step

    def _layer(self, layer: Any, weights: Weights) -> _Layer:
        attention, mlp, config = layer.self_attn, layer.mlp, self.model.config
        groups = config.num_key_value_heads
        heads = config.num_attention_heads + 2 * groups
        cache = self._embeddings.new_zeros(groups, len(self._slots), attention.head_dim)
        return _Layer(
            attention_gain=layer.input_layernorm.weight.data,
            qkv=_matrix(weights, [attention.q_proj, attention.k_proj, attention.v_proj], heads),
            out=_matrix(weights, [attention.o_proj]),
            mlp_gain=layer.post_attention_layernorm.weight.data,
            gate_up=_matrix(weights, [mlp.gate_proj, mlp.up_proj], 2),
            down=_matrix(weights, [mlp.down_proj]),
            keys=cache,
            values=cache.clone(),
        )
