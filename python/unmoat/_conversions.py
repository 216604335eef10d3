"""Casts of float4, and changes of a scale layout."""

from typing import Any

from unmoat import _dtypes, _native
from unmoat._formats import LAYOUTS, Shape, check_choice, sizes, swizzled_shape
from unmoat._frameworks import framework_of
from unmoat._frameworks.base import View

_SCALE_DTYPES = ("uint8", "float8_e8m0fnu", "float8_e4m3fn")


def cast(x: Any, dtype: Any, *, kernel: str | None = None) -> Any:
    """Converts between float4 e2m1 and float32, float16 or bfloat16, with ties to even.

    Values beyond 6, and NaNs, become 6 of their sign. An element of PyTorch's float4_e2m1fn_x2
    stands for two along the last dimension.
    """
    framework = framework_of(x, "x")
    source, target = _dtypes.name_of(x.dtype), _dtypes.name_of(dtype)
    float4 = framework.float4
    if float4 not in (source, target) or not {source, target} & set(_dtypes.FLOATS):
        raise TypeError(
            f"cannot cast {source} to {target}; for this kind of array one must be {float4}, and "
            "the other float32, float16 or bfloat16"
        )
    shape = tuple(x.shape)
    if float4 == "float4_e2m1fn_x2":
        shape = _halved(shape) if target == float4 else _doubled(shape)
    x = framework.spread_float4(x) if source == float4 else framework.viewable(x)
    out = framework.empty(x, shape, target)
    views = _as(framework.view(x, "x"), source), _as(framework.view(out, "the result"), target)
    framework.run(_native.cast, views, x, views[0][1], kernel)
    return framework.gather_float4(out) if target == float4 else out


def swizzle_scales(scales: Any, layout: str, *, kernel: str | None = None) -> Any:
    """Byte scales [..., n, s] in `layout`.

    "cdna4" gives [..., N / 32, 32 * S], padded with zeros to multiples N of 32 and S of 8.
    """
    check_choice("layout", layout, LAYOUTS)
    framework_of(scales, "scales")
    shape = swizzled_shape(tuple(scales.shape), layout)
    return _change_layout(_native.swizzle_scales, scales, layout, shape, kernel)


def unswizzle_scales(scales: Any, layout: str, shape: Any, *, kernel: str | None = None) -> Any:
    """Undoes `swizzle_scales`. `shape` is that of the plain scales."""
    check_choice("layout", layout, LAYOUTS)
    plain = sizes(shape)
    framework_of(scales, "scales")
    if min(plain, default=0) < 0 or swizzled_shape(plain, layout) != tuple(scales.shape):
        raise ValueError(
            f"scales has shape {list(scales.shape)}, but shape={list(plain)} in the {layout} "
            f"layout is {list(swizzled_shape(plain, layout))}"
        )
    return _change_layout(_native.unswizzle_scales, scales, layout, plain, kernel)


def _change_layout(
    operation: Any, scales: Any, layout: str, shape: Shape, kernel: str | None
) -> Any:
    framework, dtype = framework_of(scales, "scales"), _dtypes.name_of(scales.dtype)
    if dtype not in _SCALE_DTYPES:
        raise TypeError(f"scales has dtype {dtype}; it must be one of {', '.join(_SCALE_DTYPES)}")
    view = framework.view(scales, "scales")
    out = framework.empty(scales, shape, dtype)
    operands = (view, LAYOUTS[layout], framework.view(out, "the result"))
    framework.run(operation, operands, scales, view[1], kernel)
    return out


def _as(view: View, dtype: str) -> View:
    address, device, _, shape, strides = view
    return address, device, _dtypes.CODES[dtype], shape, strides


def _halved(shape: Shape) -> Shape:
    if not shape or shape[-1] % 2:
        raise ValueError(f"x has shape {list(shape)}; pairs of float4 need an even last size")
    return (*shape[:-1], shape[-1] // 2)


def _doubled(shape: Shape) -> Shape:
    if not shape:
        raise ValueError("x has shape []; a pair of float4 needs a dimension to lie along")
    return (*shape[:-1], shape[-1] * 2)
