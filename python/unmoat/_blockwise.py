"""8-bit blockwise quantisation: a byte for each value, and a float32 scale for each block."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmoat import _dtypes, _native
from unmoat._formats import check_choice, check_free_block
from unmoat._frameworks import framework_of, optional_view

_MAPS = {"signed": True, "unsigned": False}


def dynamic_map(name: str) -> NDArray[np.float32]:
    check_choice("map", name, _MAPS)
    return np.frombuffer(_native.dynamic_map(_MAPS[name]), np.float32).copy()


def quantize_blockwise(
    x: Any,
    block: int = 4096,
    map: Any = "signed",
    *,
    check_finite: bool = True,
    kernel: str | None = None,
) -> tuple[Any, Any]:
    """uint8 codes of the shape of `x`, and a scale for each `block` of the flattened values.

    `map` is bitsandbytes' "signed" or "unsigned" dynamic map, or an array of 256 ascending float32
    values. A NaN or an infinity raises ValueError; `check_finite=False` skips that check, and its
    wait for a GPU.
    """
    block = check_free_block(block)
    if isinstance(map, np.ndarray) and not np.all(np.diff(map.ravel()) >= 0):
        raise ValueError("map must ascend, and hold no NaN")
    framework = framework_of(x, "x")
    _dtypes.float_name(x.dtype, "the dtype of x")
    x = framework.viewable(x)
    source = framework.view(x, "x")
    codes = framework.empty(x, tuple(x.shape), "uint8")
    scales = framework.empty(x, (-(-math.prod(x.shape) // block),), "float32")
    flag = framework.from_numpy(x, np.zeros(1, np.int32)) if check_finite else None
    held: list[Any] = []
    operands = (
        source,
        optional_view(_map_beside(x, map), "map", held),
        block,
        framework.view(codes, "codes"),
        framework.view(scales, "scales"),
        optional_view(flag, "the flag", held),
    )
    framework.run(_native.quantize_blockwise, operands, x, source[1], kernel)
    if flag is not None and framework.to_numpy(flag)[0]:
        raise ValueError("x holds a NaN or an infinity, which would spoil its whole block")
    return codes, scales


def dequantize_blockwise(
    codes: Any,
    scales: Any,
    block: int = 4096,
    map: Any = "signed",
    dtype: Any = "float32",
    *,
    kernel: str | None = None,
) -> Any:
    """Undoes `quantize_blockwise`: value i is `map[codes[i]] * scales[i // block]`."""
    framework = framework_of(codes, "codes")
    out = framework.empty(codes, tuple(codes.shape), _dtypes.float_name(dtype, "dtype"))
    dequantize_into(codes, scales, block, map, out, kernel)
    return out


def dequantize_into(
    codes: Any, scales: Any, block: int, map: Any, out: Any, kernel: str | None = None
) -> None:
    framework = framework_of(out, "out")
    view = framework.view(out, "out")
    held: list[Any] = []
    operands = (
        optional_view(codes, "codes", held),
        optional_view(scales, "scales", held),
        optional_view(_map_beside(out, map), "map", held),
        check_free_block(block),
        view,
    )
    framework.run(_native.dequantize_blockwise, operands, out, view[1], kernel)


def _map_beside(array: Any, map: Any) -> Any:
    if isinstance(map, str):
        return framework_of(array, "x").from_numpy(array, dynamic_map(map))
    return map
