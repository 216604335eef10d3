"""Between transformers' fused experts and PackedExperts."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from unmoat._experts import describe_gating
from unmoat._operations import dequantize
from unmoat.torch._activation import activate
from unmoat.torch._experts import PROJECTIONS, Encoding, PackedExperts

_BIASES = tuple(f"{projection}_bias" for projection in PROJECTIONS)


def is_fused(module: nn.Module) -> bool:
    """Whether it holds dense experts in three-dimensional parameters, in any layout."""
    return (
        (hasattr(module, "is_transposed") or "Experts" in type(module).__name__)
        and not isinstance(module, PackedExperts)
        and any(parameter.ndim == 3 for parameter in module.parameters(recurse=False))
    )


def empty_replacements(
    model: nn.Module, encoding: Encoding, wanted: Callable[[str], bool]
) -> dict[str, PackedExperts]:
    """For the fused experts that we can express, by name. It warns of the others."""
    found: dict[nn.Module, PackedExperts] = {}
    replacements, reasons = {}, set()
    for name, module in model.named_modules(remove_duplicate=False):
        if is_fused(module) and wanted(name):
            try:
                replacements[name] = found.setdefault(module, empty_replacement(module, encoding))
            except ValueError as error:
                reasons.add(f"the experts of {type(module).__name__} stay dense: {error}")
    for reason in sorted(reasons):
        warnings.warn(reason, stacklevel=3)
    return replacements


def empty_replacement(module: Any, encoding: Encoding) -> PackedExperts:
    """With the biases and mode of `module`, and no weights yet. ValueError says why not."""
    names = {name for name, _ in (*module.named_parameters(), *module.named_buffers())}
    if not hasattr(module, "_apply_gate") or names not in (
        {*PROJECTIONS},
        {*PROJECTIONS, *_BIASES},
    ):
        raise ValueError(f"their layout, with {', '.join(sorted(names))}, is not one that we know")
    if getattr(module, "has_post_expert_norm", False):
        raise ValueError("a norm follows each expert")
    gate_up, (count, hidden, inner) = (
        oriented(module, getattr(module, p)).shape for p in PROJECTIONS
    )
    if gate_up != (count, 2 * inner, hidden):
        raise ValueError(
            f"gate_up_proj has shape {list(gate_up)}, and down_proj does not mirror it"
        )
    gating = _find_activation(module, inner)
    layer = PackedExperts(
        count, hidden, inner, *encoding, device="meta", dtype=module.down_proj.dtype, **gating
    )
    for name in _BIASES:
        setattr(layer, name, getattr(module, name) if name in names else None)
    layer.is_transposed = module.is_transposed
    layer._dense_class, layer.config = type(module), module.config
    return layer.train(module.training)


def oriented(module: Any, weight: Tensor) -> Tensor:
    """Between the module's dense layout and [experts, out, in]."""
    return weight.mT if module.is_transposed else weight


def dense_replacement(layer: PackedExperts, dtype: torch.dtype | None) -> nn.Module:
    if layer._dense_class is None:
        raise ValueError("these PackedExperts did not replace a module of transformers")
    with torch.device("meta"):
        module: nn.Module = layer._dense_class(layer.config)
    for projection, bias in zip(PROJECTIONS, _BIASES, strict=True):
        weight = oriented(layer, dequantize(layer.quantized(projection), dtype))
        setattr(module, projection, nn.Parameter(weight.contiguous()))
        if getattr(layer, bias) is not None:
            setattr(module, bias, getattr(layer, bias))
    return module.train(layer.training)


def _find_activation(module: Any, inner: int) -> dict[str, Any]:
    """By what it computes: the models name theirs in many ways, and some add a clamp."""
    generator = torch.Generator().manual_seed(0)
    h = torch.randn(8, 2 * inner, generator=generator, device="cpu", dtype=torch.float64)
    h *= torch.logspace(-1, 6, len(h), device="cpu", dtype=h.dtype).unsqueeze(1)
    with torch.device("cpu"):
        z = module._apply_gate(h.clone())
    clamp = {
        name: getattr(module, name, getattr(module, f"swiglu_{name}", None))
        for name in ("alpha", "limit")
    }
    for activation, options in (("gated_silu", dict.fromkeys(clamp)), ("clamped_swiglu", clamp)):
        ours = activate(h, describe_gating(activation, **options))
        if z.shape == ours.shape and torch.allclose(z.double(), ours, 1e-5, 1e-6):
            return {"activation": activation, **options}
    raise ValueError("their activation is neither a gated SiLU nor GPT-OSS's clamped SwiGLU")
