"""Between CuPy's matrices and ours, and the refusals that its functions share."""

import functools
from typing import Any

import cupy
import numpy as np
from cupyx import cusparse
from cupyx.scipy import sparse

from unmoat.sparse._matrix import CANONICAL, SORTED, Matrix

FORMATS = ("csr", "csc", "coo")
NUMBERS = "fdFD"


def has_int64() -> bool:
    """CuPy 14.1 brought 64-bit indices, and turned most assertions into ValueError."""
    return hasattr(cusparse, "_check_int32_indices")


def require(condition: object, message: str) -> None:
    if not condition:
        raise (ValueError if has_int64() else AssertionError)(message)


def is_sparse(a: Any, *formats: str) -> bool:
    return bool(sparse.issparse(a)) and a.format in formats


def require_format(a: Any, *formats: str) -> None:
    if not is_sparse(a, *formats):
        raise TypeError(f"unsupported type (actual: {type(a)}); it must be {' or '.join(formats)}")


def require_canonical(**matrices: Any) -> None:
    for name, a in matrices.items():
        require(a.has_canonical_format, f"expected canonical format for {name}")


def require_fortran(**arrays: Any) -> None:
    for name, x in arrays.items():
        require(x is None or x.flags.f_contiguous, f"expected F-contiguous array for {name}")


def require_int32(function: str, *matrices: Any) -> None:
    if has_int64():
        for a in matrices:
            cusparse._check_int32_indices(a, function)


def promoted(*operands: Any) -> np.dtype[Any]:
    dtypes = [x.dtype for x in operands if x is not None]
    dtype: np.dtype[Any] = functools.reduce(np.promote_types, dtypes)
    return dtype


def require_number(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.char not in NUMBERS:
        raise TypeError(f"Invalid dtype (actual: {dtype})")
    return dtype


def scalar(value: Any, dtype: np.dtype[Any]) -> complex:
    """Rounded, or refused, as CuPy does."""
    return complex(np.array(value, dtype))


def indices_of(a: Any) -> tuple[Any, Any]:
    """Outer and inner."""
    return (a.row, a.col) if a.format == "coo" else (a.indptr, a.indices)


def index_dtype(*matrices: Any) -> np.dtype[Any]:
    return promoted(*(array for a in matrices for array in indices_of(a)))


def view(a: Any, dtype: Any = None, index: Any = None, flags: int = 0) -> Matrix:
    """It shares a's arrays, unless they must be cast or made dense.

    With no dtype, bool values travel as float32.
    """
    if dtype is None:
        dtype = a.dtype if a.dtype.char in NUMBERS else np.dtype(np.float32)
    index = index_dtype(a) if index is None else index
    outer, inner = (cupy.ascontiguousarray(array, index) for array in indices_of(a))
    rows, columns = map(int, a.shape)
    values = cupy.ascontiguousarray(a.data, dtype)
    return Matrix(a.format, (rows, columns), outer, inner, values, flags)


def assemble(format: str, shape: tuple[int, int], outer: Any, inner: Any, data: Any) -> Any:
    """A CuPy matrix that shares these arrays."""
    kind = getattr(sparse, f"{format}_matrix")
    parts = (data, outer, inner) if format == "coo" else (data, inner, outer)
    if hasattr(kind, "_from_parts"):  # the constructor would wait, and narrow the indices
        return kind._from_parts(*parts, shape)
    if outer.dtype != np.int32 and not has_int64():
        raise ValueError(
            f"a result of shape {shape} with {data.size} entries needs 64-bit indices, which "
            f"CuPy {cupy.__version__} lacks"
        )
    return kind((data, (outer, inner)) if format == "coo" else parts, shape=shape)


def wrap(a: Matrix, dtype: Any = None) -> Any:
    """`a` as a CuPy matrix, with what is known of its order."""
    data = a.values if dtype is None else a.values.astype(dtype, copy=False)
    result = assemble(a.format, a.shape, a.outer, a.inner, data)
    if a.flags & CANONICAL == CANONICAL:
        result.has_canonical_format = True
    elif a.flags & SORTED == SORTED and a.format != "coo":
        result.has_sorted_indices = True
    return result
