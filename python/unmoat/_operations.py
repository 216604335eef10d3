"""The operations. Each returns the kind of array that it was given, on the same device."""

import dataclasses
import math
import sys
from typing import Any

import numpy as np

from unmoat import _devices, _dtypes, _native
from unmoat._array import Array
from unmoat._frameworks import framework_of
from unmoat._quantized import NESTED_BLOCK, PARTS, Quantized, check_encoding


def quantize(
    w: Any,
    format: str = "nf4",
    block: int = 64,
    nested: bool = False,
    *,
    nested_offset: float | None = None,
    check_finite: bool = True,
    kernel: str | None = None,
) -> Quantized:
    """Encodes `w` as "nf4" or "fp4", with a scale for each `block` values.

    `nested` quantises the scales too, around `nested_offset` (by default their mean). A NaN or an
    infinity raises ValueError; `check_finite=False` skips that check, and its wait for a GPU.
    """
    check_encoding(format, block)
    if nested_offset is not None and not nested:
        raise ValueError("nested_offset is given, but nested is False")
    framework = framework_of(w, "w")
    w = framework.viewable(w)
    dtype = _dtypes.float_name(w.dtype, "the dtype of w")
    source = framework.view(w, "w")

    count = math.prod(w.shape)
    blocks = -(-count // block)
    nested_scales, offset = None, nested_offset
    if nested:
        nested_scales = framework.empty(w, (-(-blocks // NESTED_BLOCK),), "float32")
        offset = framework.empty(w, (1,), "float32") if offset is None else float(offset)
    q = Quantized(
        framework.empty(w, ((count + 1) // 2,), "uint8"),
        framework.empty(w, (blocks,), "uint8" if nested else "float32"),
        w.shape,
        format,
        block,
        dtype=dtype,
        nested_scales=nested_scales,
        nested_offset=offset,
    )

    flag = framework.from_numpy(w, np.zeros(1, np.int32)) if check_finite else None
    flag_view = None if flag is None else framework.view(flag, "the flag")
    operands = (source, q._describe(), flag_view, nested_offset is not None)
    framework.run(_native.quantize, operands, w, source[1], kernel)
    if flag is not None and framework.to_numpy(flag)[0]:
        raise ValueError("the weight holds a NaN or an infinity, which would spoil its whole block")
    return q


def dequantize(q: Quantized, dtype: Any = None, *, kernel: str | None = None) -> Any:
    """Decodes `q`, by default to the dtype that it was encoded from."""
    _check_quantized(q)
    framework = framework_of(q.data, "data")
    name = q.dtype if dtype is None else _dtypes.float_name(dtype, "dtype")
    out = framework.empty(q.data, q.shape, name)
    view = framework.view(out, "the result")
    framework.run(_native.dequantize, (q._describe(), view), out, view[1], kernel)
    return out


def linear(x: Any, q: Quantized, bias: Any = None, *, kernel: str | None = None) -> Any:
    """`x @ w.T + bias` for x[..., k] and the w[n, k] in `q`. With PyTorch it is differentiable."""
    _check_quantized(q)
    if len(q.shape) != 2:
        raise ValueError(f"the weight has shape {q.shape}; it must have two dimensions, [n, k]")
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(x, torch.Tensor):
        from unmoat.torch._product import dispatched_linear, needs_dispatcher

        if needs_dispatcher(x, bias):
            return dispatched_linear(x, bias, q._parts(), q.shape, q.format, q.block, kernel)

    framework = framework_of(x, "x")
    x = framework.viewable(x)
    dtype = _dtypes.float_name(x.dtype, "the dtype of x")
    view, bias_view = framework.view(x, "x"), None
    if bias is not None:
        bias_framework = framework_of(bias, "bias")
        bias = bias_framework.viewable(bias)
        bias_view = bias_framework.view(bias, "bias")
    y = framework.empty(x, (*x.shape[:-1], q.shape[0]), dtype)
    operands = (view, q._describe(), bias_view, framework.view(y, "the result"))
    framework.run(_native.linear, operands, x, view[1], kernel)
    return y


def to_device(x: Any, device: object) -> Any:
    """Copies an array of any kind, or those in a Quantized, to an unmoat.Array on `device`."""
    if isinstance(x, Quantized):
        parts = zip(PARTS, x._parts(), strict=True)
        moved: dict[str, Any] = {
            name: to_device(part, device) for name, part in parts if part is not None
        }
        return dataclasses.replace(x, **moved)
    return Array._from_numpy(framework_of(x, "x").to_numpy(x), _devices.parse(device))


def _check_quantized(q: object) -> None:
    if not isinstance(q, Quantized):
        raise TypeError(f"q is a {type(q).__name__}; it must be an unmoat.Quantized")
