"""The product with a packed weight: straight to C, or as an operator for autograd and tracing."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _functorch,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from unmoat import _native
from unmoat._frameworks.torch import FRAMEWORK
from unmoat._quantized import PARTS, describe

_library = torch.library.Library("unmoat", "DEF")
# x @ w.T + bias; or, if `backward`, x @ w. Each is the other's gradient.
_library.define(
    "product(Tensor x, Tensor? bias, Tensor data, Tensor scales, Tensor? nested_scales, "
    "Tensor? nested_offset, Tensor? nested_map, int n, int k, str format, int block, "
    "str? kernel, bool backward) -> Tensor"
)
_product = torch.ops.unmoat.product.default


def needs_dispatcher(x: Tensor, bias: Any) -> bool:
    """Whether anything must see the product happen. The dispatcher costs more than a launch."""
    return (
        is_compiling()
        or type(x) is not Tensor
        or (is_grad_enabled() and (x.requires_grad or getattr(bias, "requires_grad", False)))
        or x.is_meta
        or x.is_neg()
        or _len_torch_dispatch_stack() > 0
        or _are_functorch_transforms_active()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def describe_weight(
    parts: tuple[Any, ...], shape: tuple[int, ...], format: str, block: int
) -> _native._Descriptor:
    """As `describe`, for codes that may be labelled with a quant_storage."""
    data = parts[0]
    if data.dtype is not torch.uint8:
        data = data.detach().view(torch.uint8)
    return describe(format, block, shape, (data, *parts[1:]))


def direct_linear(
    x: Tensor, bias: Tensor | None, weight: _native._Descriptor, n: int, kernel: str | None
) -> Tensor:
    """`FRAMEWORK.run`, written out: each Python call here shows in a layer's host time."""
    x_view = FRAMEWORK.view(x, "x")
    _, device, dtype, x_shape, _ = x_view
    # PyTorch is slow to slice a Size, and to parse sizes that come as one tuple.
    shape = (*tuple(x_shape)[:-1], n)
    y = x.new_empty(*shape)
    y_view = (y.data_ptr(), device, dtype, shape, None)
    bias_view = None if bias is None else FRAMEWORK.view(bias, "bias")
    stream = FRAMEWORK.stream(device)
    needed = _native.linear(x_view, weight, bias_view, y_view, stream, kernel, 0, 0)
    if needed:
        arguments = (x_view, weight, bias_view, y_view, stream, kernel)
        FRAMEWORK.run_with_workspace(_native.linear, arguments, x, needed)
    return y


def dispatched_linear(
    x: Tensor,
    bias: Any,
    parts: tuple[Any, ...],
    shape: tuple[int, ...],
    format: str,
    block: int,
    kernel: str | None,
) -> Tensor:
    for name, part in zip(("bias", *PARTS), (bias, *parts), strict=True):
        if part is not None and not isinstance(part, Tensor):
            raise TypeError(
                f"{name} is a {type(part).__name__}; for gradients or tracing it must be a tensor"
            )
    return _apply(x, bias, *parts, *shape, format, block, kernel, False)


def _apply(x: Tensor, *arguments: Any) -> Tensor:
    # An operator's own rule takes no part in torch.func.grad, and silently drops tangents.
    transformed = not is_compiling() and (forward_ad._current_level >= 0 or _is_under_func_grad())
    y: Tensor = (_Transformable.apply if transformed else _product)(x, *arguments)
    return y


def _is_under_func_grad() -> bool:
    transforms = _functorch.get_interpreter_stack() or ()
    return any(transform.key() == _functorch.TransformType.Grad for transform in transforms)


def _compute(x: Tensor, bias: Tensor | None, *arguments: Any) -> Tensor:
    *parts, n, k, format, block, kernel, backward = arguments
    weight = describe_weight(tuple(parts), (n, k), format, block)
    if not backward:
        return direct_linear(x, bias, weight, n, kernel)
    view = FRAMEWORK.view(x, "the gradient")
    out = x.new_empty((*x.shape[:-1], k))
    operands = (view, weight, FRAMEWORK.view(out, "the result"))
    FRAMEWORK.run(_native.linear_backward, operands, x, view[1], kernel)
    return out


def _infer(x: Tensor, bias: Tensor | None, *arguments: Any) -> Tensor:
    data, *_, n, k, _, _, _, backward = arguments
    summed, kept = (n, k) if backward else (k, n)
    if x.ndim == 0 or x.shape[-1] != summed:
        raise ValueError(
            f"x has shape {list(x.shape)}; for a weight of shape {[n, k]} it must end in {summed}"
        )
    # One meta argument brings a call here, and a real x must not get garbage back.
    for name, other in (("the weight", data), ("bias", bias)):
        if other is not None and other.device != x.device:
            raise ValueError(
                f"x is on {x.device} but {name} is on {other.device}; they must be on one device"
            )
    return x.new_empty((*x.shape[:-1], kept))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, _, *parts, n, k, format, block, _, backward = inputs
    ctx.save_for_backward(*parts)
    # A forced kernel is not passed on: it may serve only one direction.
    ctx.reverse = (n, k, format, block, None, not backward)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    grad_x = grad_bias = None
    if ctx.needs_input_grad[0]:
        grad_x = _apply(grad, None, *ctx.saved_tensors, *ctx.reverse)
    if ctx.needs_input_grad[1]:
        grad_bias = grad.sum_to_size(grad.shape[-1])
    return (grad_x, grad_bias) + (None,) * (len(PARTS) + len(ctx.reverse))


class _Transformable(torch.autograd.Function):
    generate_vmap_rule = True
    backward = staticmethod(_differentiate)

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return _product(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _remember(ctx, inputs, output)
        ctx.save_for_forward(*inputs[2 : 2 + len(PARTS)])
        ctx.settings = inputs[2 + len(PARTS) :]

    @staticmethod
    def jvp(ctx: Any, x: Tensor, bias: Tensor | None, *_: Any) -> Tensor:
        return _apply(x, bias, *ctx.saved_tensors, *ctx.settings)


_library.impl("product", _compute, "CompositeExplicitAutograd")
torch.library.register_fake("unmoat::product", _infer, lib=_library)
torch.library.register_autograd(
    "unmoat::product", _differentiate, setup_context=_remember, lib=_library
)
