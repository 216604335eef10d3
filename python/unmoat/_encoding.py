"""What `quantize` checks and makes, whether it runs at once or is traced."""

import math
from typing import Any, TypeAlias

import numpy as np

from unmoat._formats import (
    FORMATS,
    NESTED_BLOCK,
    Shape,
    check_choice,
    check_encoding,
    plain_scale_shape,
)
from unmoat._quantized import LARGEST_FLOAT32

Layout: TypeAlias = tuple[Shape, str]

# um_quantize's flags.
_GIVEN_OFFSET = 1
_SCALE_ROUNDINGS = {"up": 0, "down": 2}


def check_request(
    format: str,
    block: int | None,
    nested: bool,
    nested_offset: Any,
    scale_rounding: str,
    tensor_scale: Any,
    rounding: str,
    seed: Any,
) -> tuple[int, int]:
    """Returns the block and the flags."""
    block = check_encoding(format, block)
    check_choice("scale_rounding", scale_rounding, _SCALE_ROUNDINGS)
    check_choice("rounding", rounding, ("nearest", "stochastic"))
    if scale_rounding != "up" and not format.startswith("mx"):
        raise ValueError(f"scale_rounding belongs to the MX formats, not to {format}")
    if nested and FORMATS[format].microscaled:
        raise ValueError(f"only the scales of nf4 and fp4 can be nested, not those of {format}")
    if nested_offset is not None and not nested:
        raise ValueError("nested_offset is given, but nested is False")
    if isinstance(tensor_scale, int | float | np.number | np.ndarray):
        scale = np.asarray(tensor_scale, np.float64)
        if not np.all(scale >= 2.0**-126):
            raise ValueError(f"tensor_scale={tensor_scale} is not positive")
        if np.any(scale > LARGEST_FLOAT32):
            raise ValueError(f"tensor_scale={tensor_scale} is not a finite float32")
    if rounding == "nearest" and seed is not None:
        raise ValueError("a seed is given, but rounding is not 'stochastic'")
    if rounding == "stochastic" and scale_rounding != "up":
        raise ValueError("stochastic rounding needs scales that round up, since clipping is a bias")
    return block, _SCALE_ROUNDINGS[scale_rounding] | (0 if nested_offset is None else _GIVEN_OFFSET)


def part_layouts(shape: Shape, format: str, block: int, nested: bool) -> list[Layout | None]:
    """Those of the data, the scales, the nested scales and their offset."""
    if FORMATS[format].microscaled:
        scales = plain_scale_shape(shape, block)
        data = (*shape[:-1], shape[-1] * FORMATS[format].bits // 8)
        return [(data, "uint8"), (scales, "uint8"), None, None]
    count = math.prod(shape)
    blocks = -(-count // block)
    codes = ((count + 1) // 2,), "uint8"
    if not nested:
        return [codes, ((blocks,), "float32"), None, None]
    groups = -(-blocks // NESTED_BLOCK)
    return [codes, ((blocks,), "uint8"), ((groups,), "float32"), ((1,), "float32")]
