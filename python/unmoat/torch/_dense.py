"""Packed layers as the dense ones that they stand for."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from unmoat import _dtypes, int8
from unmoat._operations import dequantize
from unmoat.torch import _fused
from unmoat.torch._experts import PROJECTIONS, PackedExperts
from unmoat.torch._int8_linear import Linear8bitLt
from unmoat.torch._linear import Linear4bit

PACKED_LINEAR = (Linear4bit, Linear8bitLt)
PACKED = (*PACKED_LINEAR, PackedExperts)


def holds_packed(model: nn.Module) -> bool:
    return any(isinstance(module, PACKED) for module in model.modules())


def decoded_weight(layer: Any, dtype: torch.dtype | None = None) -> Tensor:
    """As [out, in]."""
    weight: Tensor
    if not isinstance(layer, Linear8bitLt):
        weight = dequantize(layer.quantized(), dtype)
    elif layer.has_fp16_weights:
        name = _dtypes.float_name(dtype or layer.weight.dtype, "dtype")  # configs give strings
        weight = layer.weight.detach().to(getattr(torch, name))
    else:
        weight = int8.dequantize(layer.quantized(), dtype or torch.float32)
    return weight


def weight_counts(model: nn.Module) -> dict[int, int]:
    """By a parameter's id, how many weights it holds, where that is not its size."""
    counts = {}
    for module in model.modules():
        if isinstance(module, PACKED_LINEAR):
            counts[id(module.weight)] = module.in_features * module.out_features
        elif isinstance(module, PackedExperts):
            for projection in PROJECTIONS:
                codes, *scales = map(module._tensor, module._part_names[projection])
                counts[id(codes)] = math.prod(module.weight_shape(projection))
                counts.update(dict.fromkeys(map(id, scales), 0))
    return counts


def dense_dtype(model: nn.Module) -> torch.dtype | None:
    """That of the first parameter that is neither packed nor an adapter's."""
    packed = weight_counts(model)
    for name, parameter in model.named_parameters():
        if parameter.is_floating_point() and id(parameter) not in packed and "lora_" not in name:
            return parameter.dtype
    return None


@contextlib.contextmanager
def decoding(model: nn.Module, dtype: torch.dtype | None) -> Iterator[None]:
    """Replaces every packed layer, for good.

    What was a Conv1D is an nn.Linear until the end, since that is what its adapter was made for.
    """
    made: dict[int, nn.Module] = {}  # a module may have several names
    transposed = set()
    modules = model.named_modules(remove_duplicate=False)
    places = [(name, id(module)) for name, module in modules if isinstance(module, PACKED)]
    for name, identity in places:  # each packed weight is freed as soon as it is replaced
        if identity not in made:
            layer: Any = model.get_submodule(name)
            is_experts = isinstance(layer, PackedExperts)
            made[identity] = (_fused.dense_replacement if is_experts else _linear)(layer, dtype)
            if not is_experts and layer._replaces_conv1d:
                transposed.add(made[identity])
        model.set_submodule(name, made[identity])
    try:
        yield
    finally:
        made.clear()
        _restore_conv1d(model, transposed)


def _linear(layer: Any, dtype: torch.dtype | None) -> nn.Module:
    dense = nn.Linear(layer.in_features, layer.out_features, device="meta")
    dense.weight, dense.bias = nn.Parameter(decoded_weight(layer, dtype)), layer.bias
    return dense.train(layer.training)


def _restore_conv1d(model: nn.Module, layers: set[Any]) -> None:
    if not layers:
        return
    from transformers.pytorch_utils import Conv1D

    made = {}
    for layer in layers:
        with torch.device("meta"):
            made[layer] = conv = Conv1D(layer.out_features, layer.in_features)
        layer.weight.data = layer.weight.data.T.contiguous()
        conv.weight, conv.bias = layer.weight, layer.bias
    for name, module in list(model.named_modules(remove_duplicate=False)):
        if module in made:
            model.set_submodule(name, made[module].train(module.training))
