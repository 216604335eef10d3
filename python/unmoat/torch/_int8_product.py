"""The product of LLM.int8: straight to C, or as an operator for autograd and tracing."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from unmoat import _dtypes, _native, int8
from unmoat._frameworks.torch import FRAMEWORK
from unmoat.torch._operators import (
    define,
    needs_dispatcher,
    require_one_device,
    require_tensors,
    save,
    saved,
)

__all__ = ["direct_linear", "dispatched_linear", "needs_dispatcher", "trainable_linear"]


def direct_linear(
    x: Tensor,
    bias: Tensor | None,
    codes: Tensor,
    scales: Tensor,
    threshold: float,
    kernel: str | None = None,
    outlier_columns: Tensor | None = None,
) -> Tensor:
    """`FRAMEWORK.run`, written out: each Python call here shows in a layer's host time."""
    view = FRAMEWORK.view
    x_view, codes_view = view(x, "x"), view(codes, "the weight")
    _, device, dtype, x_shape, _ = x_view
    if dtype > len(_dtypes.FLOATS):  # their codes come first
        raise _dtypes.unsupported("x", x.dtype)
    shape = (*tuple(x_shape)[:-1], codes_view[3][0] if codes_view[3] else 0)
    y = x.new_empty(*shape)
    arguments = (
        x_view,
        threshold,
        None if outlier_columns is None else view(outlier_columns, "the outlier columns"),
        codes_view,
        view(scales, "the scales"),
        None if bias is None else view(bias, "bias"),
        (y.data_ptr(), device, dtype, shape, None),
        FRAMEWORK.stream(device),
        kernel,
    )
    needed = _native.int8_layer(*arguments, 0, 0)
    while needed:  # on a GPU always, since the codes of x go there
        workspace = x.new_empty(needed, dtype=torch.uint8)
        needed = _native.int8_layer(*arguments, workspace.data_ptr(), needed)
    return y


def dispatched_linear(
    x: Tensor, bias: Any, codes: Any, scales: Any, threshold: float, kernel: str | None = None
) -> Tensor:
    require_tensors(bias=bias, codes=codes, scales=scales)
    y: Tensor = _linear(x, bias, None, codes, scales, threshold, kernel)
    return y


def trainable_linear(x: Tensor, bias: Tensor | None, weight: Tensor, threshold: float) -> Tensor:
    """Quantises `weight` afresh, and gives it the gradient of a plain product."""
    y: Tensor = _linear(x, bias, weight, *_quantize(weight.detach()), threshold, None)
    return y


def _compute(x: Tensor, bias: Tensor | None, _: Tensor | None, *arguments: Any) -> Tensor:
    return direct_linear(x, bias, *arguments)


def _infer(x: Tensor, bias: Tensor | None, _: Any, codes: Tensor, scales: Tensor, *__: Any) -> Any:
    if x.ndim == 0 or codes.ndim != 2 or x.shape[-1] != codes.shape[1]:
        raise ValueError(
            f"x has shape {list(x.shape)} and the weight {list(codes.shape)}; they must be "
            "[..., k] and [n, k]"
        )
    require_one_device(x, {"the weight": codes, "its scales": scales, "bias": bias})
    return x.new_empty((*x.shape[:-1], codes.shape[0]))


def _remember(ctx: Any, inputs: tuple[Any, ...], _: Tensor) -> None:
    x, _bias, source, codes, scales, *_rest = inputs
    save(ctx, (x if source is not None and source.requires_grad else None, codes, scales))


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """As in bitsandbytes, gradients pass straight through the rounding, by dense products."""
    x, codes, scales = saved(ctx)
    grad_x = grad_bias = grad_source = None
    if ctx.needs_input_grad[0]:
        grad_x = grad @ _dequantize(codes, scales, grad.dtype)
    if ctx.needs_input_grad[1]:
        grad_bias = grad.sum_to_size(grad.shape[-1])
    if x is not None:
        rows = x.shape[:-1].numel()
        grad_source = grad.reshape(rows, grad.shape[-1]).T @ x.reshape(rows, x.shape[-1])
    return grad_x, grad_bias, grad_source


# `source` is the dense weight that the codes came from, if it is to have a gradient.
_linear = define(
    "int8_linear(Tensor x, Tensor? bias, Tensor? source, Tensor codes, Tensor scales, "
    "float threshold, str? kernel) -> Tensor",
    _compute,
    _infer,
    _remember,
    _differentiate,
)
_quantize = define(
    "int8_quantize(Tensor w) -> (Tensor, Tensor)",
    lambda w: tuple(int8.quantize(w, check_finite=False)),
    lambda w: (
        w.new_empty(w.shape, dtype=torch.int8),
        w.new_empty(w.shape[:-1], dtype=torch.float),
    ),
)
_dequantize = define(
    "int8_dequantize(Tensor codes, Tensor scales, ScalarType dtype) -> Tensor",
    lambda codes, scales, dtype: int8.dequantize(int8.Rows(codes, scales), dtype),
    lambda codes, _, dtype: codes.new_empty(codes.shape, dtype=dtype),
)
