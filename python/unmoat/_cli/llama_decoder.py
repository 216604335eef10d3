"""A static decoder for Llama and its likes, in a third of transformers' launches.

With 4-bit weights those launches would be most of a step. Projections that share an input are one
product, and grouped heads attend as rows of one query, so keys are never repeated.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import unmoat as um
from unmoat._cli.decoding import StaticDecoder
from unmoat._formats import NESTED_BLOCK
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


def _normalise(norm: Any, x: Tensor) -> Tensor:
    return functional.rms_norm(x, norm.weight.shape, norm.weight, norm.variance_epsilon)


class _Block:
    def __init__(self, layer: Any, config: Any, batch: int, length: int) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._layer, self._heads = layer, config.num_attention_heads
        self._project = _as_one(attention.q_proj, attention.k_proj, attention.v_proj)
        self._gate_and_up = _as_one(mlp.gate_proj, mlp.up_proj)
        shape = batch, 2 * config.num_key_value_heads, length, attention.head_dim
        self._cache = layer.input_layernorm.weight.new_zeros(shape)  # keys, then values

    def _attend(self, x: Tensor, turns: Tensor, mask: Tensor, positions: Tensor) -> Tensor:
        (batch, tokens, _), width = x.shape, self._cache.shape[-1]
        heads = self._project(x).view(batch, tokens, -1, width)
        heads = torch.addcmul(heads * turns[0], heads.roll(width // 2, -1), turns[1]).transpose(
            1, 2
        )
        self._cache.index_copy_(2, positions, heads[:, self._heads :])
        keys, values = self._cache.chunk(2, 1)
        queries = heads[:, : self._heads].reshape(batch, keys.shape[1], -1, width)
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask)
        grouped: Tensor = mixed.unflatten(2, (-1, tokens))
        return grouped.permute(0, 3, 1, 2, 4).flatten(2)

    def __call__(self, x: Tensor, *context: Tensor) -> Tensor:
        layer = self._layer
        x = x + layer.self_attn.o_proj(self._attend(_normalise(layer.input_layernorm, x), *context))
        gate, up = self._gate_and_up(_normalise(layer.post_attention_layernorm, x)).chunk(2, -1)
        y: Tensor = x + layer.mlp.down_proj(functional.silu(gate) * up)
        return y


class LlamaDecoder(StaticDecoder):
    @staticmethod
    def takes(model: Any) -> bool:
        config = model.config
        return (
            config.model_type in ("llama", "mistral", "qwen2")
            and config.hidden_act == "silu"
            and not getattr(config, "sliding_window", None)
            # The others change their angles as the text grows.
            and config.rope_parameters["rope_type"] in ("default", "linear", "llama3", "yarn")
        )

    def _prepare(self, batch: int) -> None:
        body, config = self._model.model, self._model.config
        self._blocks = [_Block(layer, config, batch, len(self._slots)) for layer in body.layers]
        cos, sin = body.rotary_emb(body.norm.weight, self._slots[None])
        sin[..., : sin.shape[-1] // 2] *= -1
        self._turns = torch.cat([cos, sin])[:, :, None]
        # Values turn by no angle, so that a token's heads stay one dense array.
        self._no_turn = cos.new_tensor([1, 0]).view(2, 1, 1, 1)
        turning = config.num_attention_heads + config.num_key_value_heads
        heads = torch.arange(turning + config.num_key_value_heads, device=cos.device)
        self._turning = heads[:, None] < turning

    def logits(self, tokens: Tensor) -> Tensor:
        body, config = self._model.model, self._model.config
        turns = torch.where(self._turning, self._turns[:, self._positions], self._no_turn)
        group = config.num_attention_heads // config.num_key_value_heads
        mask = self._mask(1, None).repeat(1, 1, group, 1)
        x = body.embed_tokens(tokens)
        for block in self._blocks:
            x = block(x, turns, mask, self._positions)
        logits: Tensor = self._model.lm_head(_normalise(body.norm, x[:, -1:]))
        return logits
