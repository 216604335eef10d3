"""Dtypes go by their NumPy names here, whichever framework they come from."""

import contextlib
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the name "bfloat16")
import numpy as np

CODES = {"float32": 1, "float16": 2, "bfloat16": 3, "uint8": 4, "int32": 5}  # um_dtype
FLOATS = ("float32", "float16", "bfloat16")

_NUMPY_CODES = {np.dtype(name): code for name, code in CODES.items()}


def float_name(dtype: Any, what: str) -> str:
    """The name of a string, or of a NumPy, JAX or PyTorch dtype, that must be in FLOATS."""
    name = str(dtype).removeprefix("torch.")
    if name not in FLOATS and not str(dtype).startswith("torch."):
        with contextlib.suppress(TypeError):
            name = str(np.dtype(dtype))
    if name not in FLOATS:
        raise TypeError(f"{what} is {name}; it must be float32, float16 or bfloat16")
    return name


def unsupported(what: str, dtype: Any) -> TypeError:
    return TypeError(
        f"{what} has dtype {dtype}; values must be float32, float16 or bfloat16, and codes uint8"
    )


def numpy_code(dtype: Any, what: str) -> int:
    if dtype not in _NUMPY_CODES:
        raise unsupported(what, dtype)
    return _NUMPY_CODES[dtype]
