"""bitsandbytes, as a peer in benchmarks. It is given our bytes, which are also its own."""

from typing import Any

import torch
from torch import nn

from unmoat import _bitsandbytes
from unmoat.torch import Linear4bit


def library() -> Any:
    """With our plug-in off from here on, or we would be our own peer."""
    import bitsandbytes

    _bitsandbytes.disable()
    return bitsandbytes


def twin(layer: Linear4bit) -> nn.Module:
    """Its Linear4bit, in eval mode, sharing the memory of `layer`."""
    layers = library().nn
    state = layer.state_dict()
    theirs: nn.Module = layers.Linear4bit(
        layer.in_features,
        layer.out_features,
        bias=False,
        compute_dtype=torch.bfloat16,
        compress_statistics=layer.compress_statistics,
        quant_type=layer.quant_type,
        device="meta",
    )
    statistics = {
        key.removeprefix("weight."): value
        for key, value in state.items()
        if key.startswith("weight.")
    }
    theirs.weight = layers.Params4bit.from_prequantized(
        state["weight"], statistics, device=layer.weight.device, module=theirs
    )
    if layer.bias is not None:
        theirs.bias = layer.bias
    return theirs.eval()


def packings(layer: Linear4bit) -> dict[str, tuple[torch.Tensor, Any]]:
    """The codes and state for each path of `matmul_4bit` that it has for this layer."""
    stored: Any = twin(layer)
    found = {"default": (stored.weight.data.t(), stored.weight.quant_state)}
    fits = layer.out_features % 32 == 0 and layer.in_features % layer.blocksize == 0
    if layer.weight.is_cpu and fits and getattr(stored, "support_avx512bf16_for_cpu", False):
        repacked: Any = twin(layer)
        repacked(torch.zeros(1, layer.in_features, dtype=torch.bfloat16))  # repacks the weight
        found["repacked"] = (repacked.weight.data, repacked.weight.quant_state)
    return found
