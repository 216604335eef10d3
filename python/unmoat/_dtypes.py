"""Dtypes go by their NumPy names here, whichever framework they come from."""

import contextlib
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np

CODES = {  # um_dtype
    "float32": 1,
    "float16": 2,
    "bfloat16": 3,
    "uint8": 4,
    "int32": 5,
    "int64": 6,
    "float4_e2m1fn": 7,
    "float4_e2m1fn_x2": 8,
    "int8": 9,
    "float64": 10,
    "complex64": 11,
    "complex128": 12,
    # To the library these are bytes; the format says what they mean.
    "float8_e8m0fnu": 4,
    "float8_e4m3fn": 4,
    "float8_e5m2": 4,
}
# For an unmoat.Array and the collectives, which take more dtypes, and move a float4 as a byte.
MOVABLE_CODES = (
    CODES
    | {"int16": 13, "uint16": 14, "uint32": 15, "uint64": 16}
    | dict.fromkeys(("bool", "float4_e2m1fn", "float4_e2m1fn_x2"), CODES["uint8"])
)
FLOATS = ("float32", "float16", "bfloat16")

_NUMPY_CODES, _MOVABLE_NUMPY_CODES = (
    {np.dtype(name): code for name, code in codes.items() if not name.endswith("_x2")}
    for codes in (CODES, MOVABLE_CODES)
)
_names: dict[Any, str] = {}  # NumPy takes microseconds to name a dtype


def name_of(dtype: Any) -> str:
    """For a string, or a NumPy, JAX or PyTorch dtype."""
    try:
        return _names[dtype]
    except (KeyError, TypeError):
        name = str(dtype).removeprefix("torch.")
    if name not in CODES and not str(dtype).startswith("torch."):
        with contextlib.suppress(TypeError):
            name = str(np.dtype(dtype))
    if name in CODES:
        with contextlib.suppress(TypeError):
            _names[dtype] = name
    return name


def float_name(dtype: Any, what: str) -> str:
    name = name_of(dtype)
    if name not in FLOATS:
        raise TypeError(f"{what} is {name}; it must be float32, float16 or bfloat16")
    return name


def unsupported(what: str, dtype: Any) -> TypeError:
    return TypeError(
        f"{what} has dtype {dtype}; values must be float32, float16 or bfloat16 (if sparse, "
        "float32, float64 or complex), codes uint8 or int8, and ids int32 or int64"
    )


def numpy_code(dtype: Any, what: str) -> int:
    if dtype not in _NUMPY_CODES:
        raise unsupported(what, dtype)
    return _NUMPY_CODES[dtype]


def immovable(what: str, dtype: Any) -> TypeError:
    return TypeError(
        f"{what} has dtype {dtype}; it must be bool, an integer, a float of at most 64 bits, "
        "complex64 or complex128, in the machine's byte order"
    )


def movable_code(dtype: Any, what: str) -> int:
    if (code := _MOVABLE_NUMPY_CODES.get(dtype)) is None:
        raise immovable(what, dtype)
    return code
