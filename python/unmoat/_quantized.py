"""Quantised tensors."""

from __future__ import annotations

import operator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from unmoat import _dtypes, _native
from unmoat._frameworks import framework_of

FORMATS = {"nf4": 1, "fp4": 2}  # um_format
NESTED_BLOCK = 256
PARTS = ("data", "scales", "nested_scales", "nested_offset", "nested_map")

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


def check_encoding(format: str, block: int) -> None:
    if not isinstance(format, str) or format not in FORMATS:
        raise ValueError(f"format {format!r} is not one of {', '.join(FORMATS)}")
    if not hasattr(block, "__index__"):
        raise TypeError(f"block is a {type(block).__name__}; it must be an integer")
    if not 32 <= operator.index(block) <= 4096 or block & (block - 1):
        raise ValueError(f"block={block} is not a power of two from 32 to 4096")


def _sizes(shape: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, shape))
    except TypeError:
        raise TypeError(f"shape is {shape!r}; it must be a sequence of integers") from None


def describe(
    format: str, block: int, shape: tuple[int, ...], parts: tuple[Any, ...]
) -> _native._Descriptor:
    """The library's view of the arrays named in PARTS; valid while they live and stay put."""
    views = [
        None if part is None else framework_of(part, name).view(part, name)
        for name, part in zip(PARTS, parts, strict=True)
    ]
    return _native.describe_quantized(FORMATS[format], block, shape, *views)


@dataclass(frozen=True, eq=False, repr=False)
class Quantized:
    """Wraps 4-bit codes and their scales, in bitsandbytes' layout, with no copy.

    `data` is uint8 with two codes a byte, and `scales` has one float32 for each `block` values.
    Nested scales are uint8, and decode to `nested_map[scales] * nested_scales + nested_offset`;
    `nested_map` defaults to bitsandbytes' map. The arrays may have any shape that holds the right
    count. `dtype` is what `dequantize` returns by default.
    """

    data: Any
    scales: Any
    shape: tuple[int, ...]
    format: str = "nf4"
    block: int = 64
    _: KW_ONLY
    dtype: Any = "float32"
    nested_scales: Any = None
    nested_offset: Any = None
    nested_map: Any = None

    def __post_init__(self) -> None:
        check_encoding(self.format, self.block)
        framework = framework_of(self.data, "data")
        normalised = {
            "shape": _sizes(self.shape),
            "block": operator.index(self.block),
            "dtype": _dtypes.float_name(self.dtype, "dtype"),
        }
        if isinstance(self.nested_offset, int | float | np.floating):
            if not abs(float(self.nested_offset)) <= _LARGEST_FLOAT32:
                raise ValueError(f"nested_offset={self.nested_offset} is not a finite float32")
            offset = np.array([self.nested_offset], np.float32)
            normalised["nested_offset"] = framework.from_numpy(self.data, offset)
        for name, value in normalised.items():
            object.__setattr__(self, name, value)
        _native.check_quantized(self._describe())

    @property
    def nested(self) -> bool:
        return self.nested_scales is not None

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self._parts() if part is not None)

    def _parts(self) -> tuple[Any, ...]:
        return self.data, self.scales, self.nested_scales, self.nested_offset, self.nested_map

    def _describe(self) -> _native._Descriptor:
        return describe(self.format, self.block, self.shape, self._parts())

    def __repr__(self) -> str:
        return (
            f"unmoat.Quantized(shape={self.shape}, format={self.format!r}, block={self.block}, "
            f"nested={self.nested}, dtype={self.dtype!r})"
        )
