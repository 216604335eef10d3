"""Quantised tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

import numpy as np

from unmoat import _devices, _dtypes, _native
from unmoat._formats import (
    FORMATS,
    LAYOUTS,
    check_choice,
    check_encoding,
    plain_scale_shape,
    sizes,
    swizzled_shape,
)
from unmoat._frameworks import framework_of

PARTS = ("data", "scales", "nested_scales", "nested_offset", "nested_map", "tensor_scale")
# The arrays named in PARTS, then the shape, format, block and scale layout. It is flat so that a
# PyTorch operator can take it.
Stored: TypeAlias = Sequence[Any]

LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def describe(stored: Stored) -> _native._Descriptor:
    """The library's view of a tensor; valid while its arrays live and stay put."""
    shape, format, block, layout = stored[len(PARTS) :]
    views: list[Any] = [None] * len(PARTS)
    for index, name in enumerate(PARTS):  # a comprehension over zip takes twice as long
        if (part := stored[index]) is not None:
            views[index] = framework_of(part, name).view(part, name)
    code = FORMATS[format].code
    return _native.describe_quantized(code, block, LAYOUTS[layout], tuple(shape), *views)


def check_weight(q: object, name: str, dimensions: tuple[str, ...] | None = None) -> None:
    if not isinstance(q, Quantized):
        raise TypeError(f"{name} is a {type(q).__name__}; it must be an unmoat.Quantized")
    if dimensions and len(q.shape) != len(dimensions):
        raise ValueError(
            f"{name} has shape {list(q.shape)}; it must have "
            f"{'two' if len(dimensions) == 2 else 'three'} dimensions, [{', '.join(dimensions)}]"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Quantized:
    """Wraps codes and their scales, in their checkpoint's layout, with no copy.

    `data` is uint8 with two codes a byte, or one for MXFP8. `scales` has one for each `block`
    values: a float32 for NF4 and FP4, and otherwise a byte. The arrays may have any shape that
    holds the right count. `dtype` is what `dequantize` returns by default.

    Nested scales are uint8, and decode to `nested_map[scales] * nested_scales + nested_offset`;
    `nested_map` defaults to bitsandbytes' map. `tensor_scale` multiplies all of NVFP4's scales.
    `scale_layout` is "plain" or "cdna4"; it defaults to "cdna4" only for scales of the very shape
    that `swizzle_scales` gives.
    """

    data: Any
    scales: Any
    shape: tuple[int, ...]
    format: str = "nf4"
    block: int = None  # type: ignore[assignment]  # the format's own
    _: KW_ONLY
    dtype: Any = "float32"
    nested_scales: Any = None
    nested_offset: Any = None
    nested_map: Any = None
    tensor_scale: Any = None
    scale_layout: str = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        def settle(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        settle("block", check_encoding(self.format, self.block))
        framework = framework_of(self.data, "data")
        settle("shape", sizes(self.shape))
        settle("dtype", _dtypes.float_name(self.dtype, "dtype"))
        for name in ("nested_offset", "tensor_scale"):
            if isinstance(value := getattr(self, name), int | float | np.floating):
                if not abs(float(value)) <= LARGEST_FLOAT32:
                    raise ValueError(f"{name}={value} is not a finite float32")
                settle(name, framework.from_numpy(self.data, np.array([value], np.float32)))
        self._check_labels()
        settle("scale_layout", self._find_layout())
        _native.check_quantized(self._outline() if self._is_abstract() else self._describe())

    def _is_abstract(self) -> bool:
        parts = zip(PARTS, self._parts(), strict=True)
        return any(p is not None and framework_of(p, name).is_abstract(p) for name, p in parts)

    def _outline(self) -> _native._Descriptor:
        """A description with no memory, for arrays that are traced or sharded."""
        views = [
            None
            if p is None
            else (0, _devices.CPU, _dtypes.numpy_code(p.dtype, name), p.shape, None)
            for name, p in zip(PARTS, self._parts(), strict=True)
        ]
        codes = FORMATS[self.format].code, self.block, LAYOUTS[self.scale_layout]
        return _native.describe_quantized(*codes, self.shape, *views)

    def _check_labels(self) -> None:
        """The library takes any small float for a byte, so it cannot see a wrong one."""
        format = FORMATS[self.format]
        for name, label in (("data", format.data_dtype), ("scales", format.scale_dtype)):
            dtype = _dtypes.name_of(getattr(getattr(self, name), "dtype", "uint8"))
            if dtype.startswith(("float4", "float8")) and dtype != label:
                allowed = f"uint8 or {label}" if label else "bitsandbytes' own"
                raise TypeError(f"{name} has dtype {dtype}; for {self.format} it must be {allowed}")

    def _find_layout(self) -> str:
        """Plain and swizzled scales can have the same count, so only a shape tells them apart."""
        layout = self.scale_layout
        if layout is not None:
            check_choice("scale_layout", layout, LAYOUTS)
        if layout == "plain" or not FORMATS[self.format].microscaled or self.scales is None:
            return layout or "plain"
        framework, shape, strides = framework_of(self.scales, "scales"), self.scales.shape, None
        if not framework.is_abstract(self.scales):
            *_, shape, strides = framework.view(self.scales, "scales")
        plain = plain_scale_shape(self.shape, self.block)
        swizzled = swizzled_shape(plain, "cdna4")
        if 0 in plain:
            return layout or "plain"
        last = tuple(shape)[-2:]
        if last == swizzled[-2:]:
            return "cdna4"
        is_transposed = strides is not None and len(last) == 2 and strides[-2] == 1
        if last == swizzled[:-3:-1] and (layout or is_transposed or last != plain[-2:]):
            raise ValueError(
                f"scales has shape {list(shape)}, which is the transpose of the cdna4 layout's "
                f"{list(swizzled)}; swap its last two dimensions, or pass scale_layout='plain'"
            )
        return layout or "plain"

    @property
    def nested(self) -> bool:
        return self.nested_scales is not None

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._parts() if part is not None)

    def _parts(self) -> tuple[Any, ...]:
        return self._stored()[: len(PARTS)]

    def _stored(self) -> tuple[Any, ...]:
        return (
            self.data,
            self.scales,
            self.nested_scales,
            self.nested_offset,
            self.nested_map,
            self.tensor_scale,
            self.shape,
            self.format,
            self.block,
            self.scale_layout,
        )

    def _describe(self) -> _native._Descriptor:
        return describe(self._stored())

    def __repr__(self) -> str:
        return (
            f"unmoat.Quantized(shape={self.shape}, format={self.format!r}, block={self.block}, "
            f"nested={self.nested}, scale_layout={self.scale_layout!r}, dtype={self.dtype!r})"
        )
