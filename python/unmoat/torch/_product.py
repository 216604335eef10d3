"""The product with a packed weight: straight to C, or as an operator for autograd and tracing."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from unmoat import _dtypes, _native
from unmoat._frameworks.torch import FRAMEWORK
from unmoat._quantized import Stored, describe
from unmoat.torch._operators import (
    define,
    needs_dispatcher,
    require_one_device,
    require_tensors,
    save,
    saved,
    weight_schema,
    weight_shape,
)

__all__ = [
    "describe_weight",
    "direct_linear",
    "dispatched_linear",
    "input_gradient",
    "needs_dispatcher",
]


def describe_weight(weight: Stored) -> _native._Descriptor:
    """As `describe`, for codes that may be labelled with a quant_storage."""
    data = weight[0]
    if data.itemsize != 1:
        data = data.detach().view(torch.uint8)
    return describe((data, *weight[1:]))


def direct_linear(
    x: Tensor, bias: Tensor | None, weight: _native._Descriptor, n: int, kernel: str | None
) -> Tensor:
    """`FRAMEWORK.run`, written out: each Python call here shows in a layer's host time."""
    x_view = FRAMEWORK.view(x, "x")
    _, device, dtype, x_shape, _ = x_view
    if dtype > len(_dtypes.FLOATS):  # their codes come first
        raise _dtypes.unsupported("x", x.dtype)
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


def dispatched_linear(x: Tensor, bias: Any, weight: Stored, kernel: str | None) -> Tensor:
    require_tensors(weight, bias=bias)
    y: Tensor = _product(x, FRAMEWORK.for_autocast(bias, x), *weight, kernel, False)
    return y


def input_gradient(grad: Tensor, weight: Stored) -> Tensor:
    """grad @ w."""
    product = _product if needs_dispatcher(grad) else _compute
    grad_x: Tensor = product(grad, None, *weight, None, True)
    return grad_x


def _compute(x: Tensor, bias: Tensor | None, *arguments: Any) -> Tensor:
    *stored, kernel, backward = arguments
    weight, (n, k) = describe_weight(stored), weight_shape(stored)
    if not backward:
        return direct_linear(x, bias, weight, n, kernel)
    view = FRAMEWORK.view(x, "the gradient")
    out = x.new_empty((*x.shape[:-1], k))
    operands = (view, weight, FRAMEWORK.view(out, "the result"))
    FRAMEWORK.run(_native.linear_backward, operands, x, view[1], kernel)
    return out


def _infer(x: Tensor, bias: Tensor | None, *arguments: Any) -> Tensor:
    n, k = weight_shape(arguments)
    summed, kept = (n, k) if arguments[-1] else (k, n)
    if x.ndim == 0 or x.shape[-1] != summed:
        raise ValueError(
            f"x has shape {list(x.shape)}; for a weight of shape {[n, k]} it must end in {summed}"
        )
    require_one_device(x, {"the weight": arguments[0], "bias": bias})
    return x.new_empty((*x.shape[:-1], kept))


def _remember(ctx: Any, inputs: tuple[Any, ...], _: Tensor) -> None:
    save(ctx, inputs[2:])


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    *weight, _, backward = saved(ctx)
    grad_x = grad_bias = None
    if ctx.needs_input_grad[0]:
        # A forced kernel is not passed on: it may serve only one direction.
        grad_x = _product(grad, None, *weight, None, not backward)
    if ctx.needs_input_grad[1]:
        grad_bias = grad.sum_to_size(grad.shape[-1])
    return grad_x, grad_bias


def _tangent(ctx: Any, x: Tensor, bias: Tensor | None, *_: Any) -> Any:
    return _product(x, bias, *saved(ctx))


# x @ w.T + bias; or, if `backward`, x @ w. Each is the other's gradient.
_product = define(
    f"product(Tensor x, Tensor? bias, {weight_schema('w')}, str? kernel, bool backward) -> Tensor",
    _compute,
    _infer,
    _remember,
    _differentiate,
    _tangent,
)
