"""Quantising, dequantising, and float4 arrays. None has a gradient."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from unmoat import _dtypes
from unmoat._encoding import check_request, part_layouts
from unmoat._formats import FORMATS, check_choice
from unmoat._frameworks.jax import FRAMEWORK
from unmoat._quantized import Quantized
from unmoat.jax._calls import Result, call, float_array, required_array
from unmoat.jax._keys import generator_of
from unmoat.jax._weights import Encoding, assemble, frozen, settings_of

_FLOAT4 = FRAMEWORK.float4
_MICROSCALED = [name for name, format in FORMATS.items() if format.microscaled]


def quantize(
    w: Any,
    format: str = "nf4",
    block: int | None = None,
    nested: bool = False,
    *,
    nested_offset: Any = None,
    scale_rounding: str = "up",
    tensor_scale: Any = None,
    rounding: str = "nearest",
    seed: Any = None,
    check_finite: bool = True,
) -> Quantized:
    """As `unmoat.quantize`; `seed` is an integer or a JAX key.

    The check for NaNs and infinities raises when the program runs. It waits for a GPU, and keeps
    the call out of XLA's graphs.
    """
    block, flags = check_request(
        format, block, nested, nested_offset, scale_rounding, tensor_scale, rounding, seed
    )
    if rounding == "stochastic" and seed is None:
        raise ValueError("stochastic rounding needs a seed here, since a traced one would be fixed")
    w = jax.lax.stop_gradient(float_array(w, "w"))
    data, scales, nested_scales, offset = (
        layout and Result(*layout) for layout in part_layouts(w.shape, format, block, nested)
    )
    parts = [data, scales, nested_scales, offset, None, _scalar(tensor_scale)]
    if nested_offset is not None:
        parts[3] = _scalar(nested_offset)
    encoding = Encoding(w.shape, format, block, w.dtype.name, "plain")
    flag = Result((1,), "int32") if check_finite else None
    state, generator = generator_of(seed, convention="default", algorithm="4x32")
    tensors, settings = [w, flag, *parts, *state], [*encoding.settings, *generator, flags]
    made = iter(call("quantize_v1", tensors, settings, waits=check_finite)[bool(check_finite) :])
    return assemble(encoding, [next(made) if isinstance(p, Result) else p for p in parts])


def dequantize(q: Quantized, dtype: Any = None) -> Any:
    """Decodes `q`, by default to the dtype that it was encoded from."""
    q = frozen(q, "q")
    out = Result(q.shape, q.dtype if dtype is None else _dtypes.float_name(dtype, "dtype"))
    return call("dequantize_v1", [*q._parts(), out], settings_of(q))[0]


def cast(x: Any, dtype: Any) -> Any:
    """As `unmoat.cast`, between float4_e2m1fn and float32, float16 or bfloat16."""
    x, target = jax.lax.stop_gradient(required_array(x, "x")), _dtypes.name_of(dtype)
    if target == _FLOAT4:
        (codes,) = call("cast_v1", [float_array(x, "x"), Result(x.shape, "uint8")], rowwise=1)
        return FRAMEWORK.gather_float4(codes)
    if x.dtype.name != _FLOAT4:
        raise TypeError(f"cannot cast {x.dtype} to {target}; one of them must be {_FLOAT4}")
    out = Result(x.shape, _dtypes.float_name(target, "dtype"))
    return call("cast_v1", [FRAMEWORK.spread_float4(x), out], rowwise=1)[0]


def from_elements(elements: Any, scales: Any, format: str = "mxfp4", **options: Any) -> Quantized:
    """A microscaled tensor from an array of float4_e2m1fn, or for MXFP8 of its 8-bit float.

    `options` are those of Quantized.
    """
    check_choice("format", format, _MICROSCALED)
    elements, wanted = required_array(elements, "elements"), _element_dtype(format)
    if elements.dtype.name != wanted:
        raise TypeError(f"elements has dtype {elements.dtype}; for {format} it must be {wanted}")
    if not elements.shape or elements.shape[-1] % FORMATS[format].block:
        raise ValueError(f"elements has shape {list(elements.shape)}, which is not whole blocks")
    data = elements
    if wanted == _FLOAT4:
        codes = FRAMEWORK.spread_float4(elements)
        data = codes[..., ::2] | codes[..., 1::2] << 4
    return Quantized(data, required_array(scales, "scales"), elements.shape, format, **options)


def to_elements(q: Quantized) -> Any:
    """The values of a microscaled tensor before scaling, as `from_elements` takes them."""
    q = frozen(q, "q")
    check_choice("format", q.format, _MICROSCALED)
    dtype, data = _element_dtype(q.format), jax.lax.bitcast_convert_type(q.data, np.uint8)
    if dtype != _FLOAT4:
        return jax.lax.bitcast_convert_type(data, np.dtype(dtype)).reshape(q.shape)
    return FRAMEWORK.gather_float4(jnp.stack([data & 15, data >> 4], -1).reshape(q.shape))


def _element_dtype(format: str) -> str:
    return str(FORMATS[format].data_dtype).removesuffix("_x2")


def _scalar(value: Any) -> Any:
    return None if value is None else jax.lax.stop_gradient(jnp.asarray(value, np.float32).ravel())
