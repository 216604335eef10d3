"""A static decoder for Llama and its likes, in eight launches to a block.

With 4-bit weights, transformers' many launches would be most of a step. Projections that share an
input are one product, and grouped heads attend as rows of one query, so keys are never repeated.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import unmoat as um
from unmoat._cli.decoding import StaticDecoder
from unmoat._formats import NESTED_BLOCK
from unmoat.decoder import RotaryCache, gated_silu, rms_norm, rotate_heads
from unmoat.torch import Linear4bit


def _join_weights(layers: tuple[Any, ...]) -> Tensor:
    """The layers become views of the result, so no weight is held twice."""
    joined = torch.cat([layer.weight.data for layer in layers])
    parts = joined.split([len(layer.weight) for layer in layers])
    for layer, part in zip(layers, parts, strict=True):
        layer.weight.data = part
    return joined


def _plain_scales(q: um.Quantized) -> Tensor:
    scales: Tensor = q.scales.flatten()
    if q.nested:
        values = "signed" if q.nested_map is None else q.nested_map
        scales = um.dequantize_blockwise(scales, q.nested_scales, NESTED_BLOCK, values)
        scales += q.nested_offset
    return scales


def _as_one(*layers: Any) -> Callable[[Tensor], Tensor]:
    """Gives the layers' outputs side by side."""
    first, kinds = layers[0], {type(layer) for layer in layers}
    bias = None if first.bias is None else torch.cat([layer.bias for layer in layers])
    if kinds == {nn.Linear}:
        weight = _join_weights(layers)
        return lambda x: functional.linear(x, weight, bias)
    if kinds == {Linear4bit} and first.in_features % first.blocksize == 0:
        scales = torch.cat([_plain_scales(layer.quantized()) for layer in layers])
        shape = sum(layer.out_features for layer in layers), first.in_features
        codes = _join_weights(layers).view(torch.uint8)
        q = um.Quantized(codes, scales, shape, first.quant_type, first.blocksize)
        return lambda x: um.linear(x, q, bias)
    return lambda x: torch.cat([layer(x) for layer in layers], -1)


def _normalise(norm: Any, x: Tensor, residual: Tensor) -> Tensor:
    out: Tensor = rms_norm(x, norm.weight, norm.variance_epsilon, residual=residual)
    return out


class _Block:
    def __init__(self, layer: Any, key_heads: int, batch: int, cos: Tensor, sin: Tensor) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._layer = layer
        self._project = _as_one(attention.q_proj, attention.k_proj, attention.v_proj)
        self._gate_and_up = _as_one(mlp.gate_proj, mlp.up_proj)
        shape = 2, batch, key_heads, len(cos), attention.head_dim
        keys, values = layer.input_layernorm.weight.new_zeros(shape)
        self._cache = RotaryCache(keys, values, cos, sin)
        # As sequences of one head each, so that attention leaves its result in the heads' order.
        self._sequences = keys.flatten(0, 1)[:, None], values.flatten(0, 1)[:, None]

    def _attend(self, x: Tensor, mask: Tensor, positions: Tensor) -> Tensor:
        (batch, tokens, _), (keys, values) = x.shape, self._sequences
        heads = self._project(x).view(batch, tokens, -1, keys.shape[-1])
        queries = rotate_heads(heads, positions, self._cache)
        rows = queries.view(len(keys), 1, -1, keys.shape[-1])
        mixed = functional.scaled_dot_product_attention(rows, keys, values, mask)
        return mixed.reshape(queries.shape).transpose(1, 2).flatten(2)

    def __call__(self, update: Tensor, residual: Tensor, mask: Tensor, positions: Tensor) -> Tensor:
        """Takes what the block before has yet to add to the residual, and returns its own."""
        layer = self._layer
        x = _normalise(layer.input_layernorm, update, residual)
        update = layer.self_attn.o_proj(self._attend(x, mask, positions))
        x = _normalise(layer.post_attention_layernorm, update, residual)
        owed: Tensor = layer.mlp.down_proj(gated_silu(self._gate_and_up(x)))
        return owed


class LlamaDecoder(StaticDecoder):
    @staticmethod
    def takes(model: Any) -> bool:
        config = model.config
        return (
            config.model_type in ("llama", "mistral", "qwen2")
            and model.dtype != torch.float64
            and config.hidden_act == "silu"
            and not getattr(config, "sliding_window", None)
            # The others change their angles as the text grows.
            and config.rope_parameters["rope_type"] in ("default", "linear", "llama3", "yarn")
        )

    def _prepare(self, batch: int) -> None:
        body, key_heads = self._model.model, self._model.config.num_key_value_heads
        both_halves = body.rotary_emb(body.norm.weight.float(), self._slots[None])
        cos, sin = (part[0].chunk(2, -1)[0].contiguous() for part in both_halves)
        self._blocks = [_Block(layer, key_heads, batch, cos, sin) for layer in body.layers]

    def logits(self, tokens: Tensor) -> Tensor:
        body, config = self._model.model, self._model.config
        group = config.num_attention_heads // config.num_key_value_heads
        mask = self._mask(1, None).repeat(1, 1, group, 1)
        update = body.embed_tokens(tokens)
        residual = torch.zeros_like(update)
        for block in self._blocks:
            update = block(update, residual, mask, self._positions)
        logits: Tensor = self._model.lm_head(_normalise(body.norm, update, residual)[:, -1:])
        return logits
