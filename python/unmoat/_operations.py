"""The operations. Each returns the kind of array that it was given, on the same device."""

import dataclasses
import math
from typing import Any

import numpy as np

from unmoat import _devices, _dtypes, _native
from unmoat._array import Array
from unmoat._encoding import check_request, part_layouts
from unmoat._frameworks import framework_of, is_torch_tensor, optional_view, refuse_gradient
from unmoat._quantized import PARTS, Quantized, check_weight
from unmoat.random import Generator


def quantize(
    w: Any,
    format: str = "nf4",
    block: int | None = None,
    nested: bool = False,
    *,
    nested_offset: float | None = None,
    scale_rounding: str = "up",
    tensor_scale: Any = None,
    rounding: str = "nearest",
    seed: Any = None,
    check_finite: bool = True,
    kernel: str | None = None,
) -> Quantized:
    """Encodes `w` as "nf4", "fp4", "mxfp4", "nvfp4", "mxfp8" (e4m3) or "mxfp8_e5m2".

    There is a scale for each `block` values. For NF4 and FP4, `nested` quantises the scales too,
    around `nested_offset` (by default their mean). MX scales round "up", or "down" as the OCP
    specifies, which may clip. NVFP4's are relative to `tensor_scale`, which is 1 unless given and
    is best `abs(w).max() / 2688`: values clip at 2688 times it, and blocks below a tenth of it lose
    precision, down to zero. A NaN or an infinity raises ValueError; `check_finite=False` skips that
    check, and its wait for a GPU.

    With `rounding="stochastic"`, MX and NVFP4 values round up or down at random, without bias.
    `seed` is then an integer, or an unmoat.random.Generator, which moves on.
    """
    block, flags = check_request(
        format, block, nested, nested_offset, scale_rounding, tensor_scale, rounding, seed
    )
    framework = framework_of(w, "w")
    w = framework.viewable(w)
    dtype = _dtypes.float_name(w.dtype, "the dtype of w")
    source = framework.view(w, "w")

    data, scales, nested_scales, offset = (
        layout and framework.empty(w, *layout)
        for layout in part_layouts(tuple(w.shape), format, block, nested)
    )
    q = Quantized(
        data,
        scales,
        w.shape,
        format,
        block,
        dtype=dtype,
        nested_scales=nested_scales,
        nested_offset=offset if nested_offset is None else float(nested_offset),
        tensor_scale=tensor_scale,
        scale_layout="plain",
    )

    flag = framework.from_numpy(w, np.zeros(1, np.int32)) if check_finite else None
    flag_view = None if flag is None else framework.view(flag, "the flag")
    operands = (source, q._describe(), flag_view)
    if rounding == "stochastic":
        generator = seed if isinstance(seed, Generator) else Generator(seed)
        stream = generator._take_blocks(math.prod(w.shape))
        framework.run(_native.quantize_stochastic, (*operands, stream), w, source[1], kernel)
    else:
        framework.run(_native.quantize, (*operands, flags), w, source[1], kernel)
    if flag is not None and framework.to_numpy(flag)[0]:
        raise ValueError("the weight holds a NaN or an infinity, which would spoil its whole block")
    return q


def dequantize(q: Quantized, dtype: Any = None, *, kernel: str | None = None) -> Any:
    """Decodes `q`, by default to the dtype that it was encoded from."""
    check_weight(q, "q")
    framework = framework_of(q.data, "data")
    name = q.dtype if dtype is None else _dtypes.float_name(dtype, "dtype")
    out = framework.empty(q.data, q.shape, name)
    view = framework.view(out, "the result")
    framework.run(_native.dequantize, (q._describe(), view), out, view[1], kernel)
    return out


def linear(x: Any, q: Quantized, bias: Any = None, *, kernel: str | None = None) -> Any:
    """`x @ w.T + bias` for x[..., k] and the w[n, k] in `q`. With PyTorch it is differentiable."""
    check_weight(q, "q", ("n", "k"))
    if is_torch_tensor(x):
        import unmoat.torch._product as operators

        if operators.needs_dispatcher(x, bias):
            return operators.dispatched_linear(x, bias, q._stored(), kernel)
    else:
        refuse_gradient(bias, "bias")

    framework = framework_of(x, "x")
    x = framework.viewable(x)
    dtype = _dtypes.float_name(x.dtype, "the dtype of x")
    held: list[Any] = []
    view = framework.view(x, "x")
    bias_view = optional_view(framework.for_autocast(bias, x), "bias", held)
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
