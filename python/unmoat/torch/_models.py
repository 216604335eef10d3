"""Whole models. transformers is imported only by the functions that need it."""

import os
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from unmoat import _dtypes, _native
from unmoat._formats import BITSANDBYTES_FORMATS, check_encoding
from unmoat._frameworks.torch import from_torch_device
from unmoat._operations import quantize
from unmoat.torch._linear import Linear4bit

Model = TypeVar("Model", bound=nn.Module)


def install() -> None:
    """Makes transformers use Linear4bit wherever it would use bitsandbytes' 4-bit layers."""
    from unmoat.torch._quantizer import register

    register()


def load(
    name_or_folder: str | os.PathLike[str],
    device: torch.device | str | int = "cpu",
    dtype: torch.dtype = torch.bfloat16,
    *,
    format: str = "nf4",
    nested: bool = False,
    **options: Any,
) -> Any:
    """Opens a causal language model with 4-bit layers that compute in `dtype`.

    A checkpoint that is not quantised yet is encoded as `format` and `nested` say, one layer at a
    time. `options` go to `from_pretrained`.
    """
    check_encoding(format, 64, BITSANDBYTES_FORMATS)
    dtype = getattr(torch, _dtypes.float_name(dtype, "dtype"))
    place = from_torch_device(f"cuda:{device}" if isinstance(device, int) else device)
    _native.device_count(place[0])  # raises, with the reason, before any download
    # Anything else may be a hub name.
    path = os.fspath(name_or_folder)
    if path.startswith(("/", ".")) and not os.path.exists(path):
        raise FileNotFoundError(f"there is no folder {path}")
    from unmoat.torch._quantizer import load_causal_model

    # PyTorch has a "hip" device type too, but no build of it puts tensors there.
    target = torch.device(device.replace("hip", "cuda") if isinstance(device, str) else device)
    model = load_causal_model(name_or_folder, target, dtype, format, nested, options)
    _warn_if_dense(model)
    return model


def quantize_model(
    model: Model,
    format: str = "nf4",
    block: int = 64,
    nested: bool = False,
    *,
    skip: Iterable[str] = (),
) -> Model:
    """Replaces the linear layers of `model` with Linear4bit, in place, and returns it.

    It leaves the layers with tied weights, the output head of a transformers model, and the
    modules named in `skip`. If any layer fails, none is replaced.
    """
    check_encoding(format, block, BITSANDBYTES_FORMATS)
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}; it must be a torch.nn.Module")
    if is_linear(model):
        raise ValueError("a lone layer cannot be replaced in place; wrap it in nn.Sequential")
    skip = [skip] if isinstance(skip, str) else list(skip)
    kept = set(skip)
    is_transformers = isinstance(model, _loaded_class("modeling_utils", "PreTrainedModel"))
    if is_transformers:
        from unmoat.torch._quantizer import default_skips

        kept |= default_skips(model)

    targets = find_targets(model, kept)
    layers: dict[nn.Module, Linear4bit] = {}
    for name, module in targets.items():
        if module not in layers:
            try:
                with torch.inference_mode(False):  # or no backward pass could use the layer
                    q = quantize(dense_weight(module, module.weight), format, block, nested)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{name}: {error}") from None
            layers[module] = empty_replacement(module)
            layers[module]._adopt(q, torch.uint8)
    if is_transformers and targets:
        from unmoat.torch._quantizer import record_quantization

        record_quantization(model, format, nested, sorted(kept) if skip else None)
    for name, module in targets.items():
        model.set_submodule(name, layers[module])
    _avoid_fused_encoders(model)
    _warn_if_dense(model)
    return model


def _holds_4bit(model: nn.Module) -> bool:
    return any(isinstance(module, Linear4bit) for module in model.modules())


def _warn_if_dense(model: nn.Module) -> None:
    if not _holds_4bit(model):
        warnings.warn(
            f"no layer of this {type(model).__name__} was quantised; only nn.Linear itself and "
            "Conv1D are, unless they are tied or skipped",
            stacklevel=3,
        )


def _avoid_fused_encoders(model: nn.Module) -> None:
    """In inference PyTorch's encoder bypasses its layers, and would read our codes as weights."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoderLayer) and _holds_4bit(module):
            module.activation_relu_or_gelu = 0
        elif isinstance(module, nn.TransformerEncoder) and _holds_4bit(module):
            module.use_nested_tensor = False


def _loaded_class(module: str, name: str) -> Any:
    """A class of transformers; or, if that is not imported, something with no instances."""
    return getattr(sys.modules.get(f"transformers.{module}"), name, ())


def is_linear(module: nn.Module) -> bool:
    # A subclass of nn.Linear has its own forward, or an owner that reads its weight.
    return type(module) is nn.Linear or isinstance(module, _loaded_class("pytorch_utils", "Conv1D"))


def dense_weight(module: nn.Module, weight: Any) -> Tensor:
    """As [out, in]. Conv1D keeps it transposed."""
    oriented: Tensor = weight if isinstance(module, nn.Linear) else weight.T
    return oriented


def find_targets(model: nn.Module, skip: Iterable[str]) -> dict[str, nn.Module]:
    """The layers to quantise, under each of their names."""
    owners = Counter(id(p) for module in model.modules() for p in module.parameters(recurse=False))
    skipped = [re.compile(rf"(^|\.){re.escape(name)}(\.|$)") for name in skip]
    return {
        name: module
        for name, module in model.named_modules(remove_duplicate=False)
        if is_linear(module)
        and owners[id(module.weight)] == 1
        and not any(pattern.search(name) for pattern in skipped)
    }


def empty_replacement(module: Any) -> Linear4bit:
    """A Linear4bit with the shape, bias and mode of `module`, and no weight yet."""
    n, k = dense_weight(module, module.weight).shape
    layer = Linear4bit(k, n, bias=False, device="meta")
    layer.bias = module.bias
    return layer.train(module.training)
