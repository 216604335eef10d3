"""A GPT-OSS of random weights, built on the device with its experts already packed."""

from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM, GptOssConfig
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssExperts

import unmoat as um
from unmoat._cli import experts, layers
from unmoat.torch import PackedExperts

# What differs from GptOssConfig's defaults, besides the experts.
_SIZES: dict[str, dict[str, int]] = {
    "20b": {"num_hidden_layers": 24},
    "120b": {"num_hidden_layers": 36},
    "tiny": {
        "num_hidden_layers": 2,
        "vocab_size": 256,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "sliding_window": 8,
    },
}
_PROJECTIONS = ("gate_up_proj", "down_proj")
_CHECKED_TOKENS = 16


def packed_model(shape: str, device: torch.device) -> Any:
    """The same on every call."""
    torch.manual_seed(0)
    count, width = experts.SHAPES[shape]
    sizes = {"num_local_experts": count, "hidden_size": width, **_SIZES[shape]}
    with device:  # with next to nothing in its experts, so that they are never dense
        config = GptOssConfig(intermediate_size=8, **sizes)
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.config.intermediate_size = width
    for layer in model.model.layers:
        block = experts.random_block(shape, device)
        layer.mlp.experts = PackedExperts(count, width, width, device="meta", dtype=model.dtype)
        for name, weight, bias in zip(_PROJECTIONS, block[:2], block[2:], strict=True):
            layer.mlp.experts.set_weight(name, weight)
            setattr(layer.mlp.experts, f"{name}_bias", nn.Parameter(bias))
    return model.eval()


def _dense_experts(packed: PackedExperts, config: Any) -> nn.Module:
    with torch.device("meta"):
        dense: nn.Module = GptOssExperts(config)
    for name in _PROJECTIONS:
        weight = um.dequantize(packed.quantized(name), torch.bfloat16).mT.contiguous()
        setattr(dense, name, nn.Parameter(weight))
        setattr(dense, f"{name}_bias", getattr(packed, f"{name}_bias"))
    return dense.eval()


def dequantized_model(shape: str, device: torch.device) -> Any:
    """The same weights, as transformers holds them with Mxfp4Config(dequantize=True)."""
    model = packed_model(shape, device)
    for layer in model.model.layers:
        layer.mlp.experts = _dense_experts(layer.mlp.experts, model.config)
    return model


@torch.no_grad()
def check_experts(model: Any) -> float:
    """The first packed layer against transformers' own. Logits would differ by routing, too."""
    packed, config = model.model.layers[0].mlp.experts, model.config
    x = torch.randn(_CHECKED_TOKENS, config.hidden_size, dtype=model.dtype, device=model.device)
    logits = experts.random_logits(len(x), config.num_local_experts, "even").to(x.device)
    inputs = (x, *um.route(logits, experts.TOP_K))
    expected = _dense_experts(packed, config)(*inputs)
    return layers.check_close(packed(*inputs), expected, layers.PEER_TOLERANCE)
