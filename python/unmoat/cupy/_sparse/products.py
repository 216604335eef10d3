"""cupyx.cusparse's products of a sparse matrix and a dense operand."""

from typing import Any

import cupy

from unmoat.cupy._sparse.operands import (
    FORMATS,
    promoted,
    require,
    require_canonical,
    require_format,
    require_fortran,
    require_number,
    scalar,
    view,
)
from unmoat.sparse import _calls

__all__ = ["csrmm", "csrmm2", "csrmv", "csrmvEx", "spmm", "spmv"]


def _multiply(a: Any, x: Any, y: Any, alpha: Any, beta: Any, transa: Any, vector: bool) -> Any:
    """As in CuPy, a y that must be promoted is left alone, and its copy is returned."""
    rows, columns = a.shape[::-1] if transa else a.shape
    shape = (rows,) if vector else (rows, x.shape[1])
    for name, array, expected in (("operand", x, (columns, *shape[1:])), ("result", y, shape)):
        if array is not None and array.shape != expected and array.shape != (*expected, 1):
            raise ValueError(f"dimension mismatch: the {name} is {array.shape}, not {expected}")
    dtype = require_number(promoted(a, x, y))
    if y is None:
        y, beta = cupy.empty(shape, dtype, order="F"), 0
    x, y = x.astype(dtype, copy=False), y.astype(dtype, copy=False)
    operand, out = (array[..., 0] if array.ndim > len(shape) else array for array in (x, y))
    matrix = view(a, dtype).transposed() if transa else view(a, dtype)
    _calls.multiply(matrix, operand, alpha=scalar(alpha, dtype), beta=scalar(beta, dtype), out=out)
    return y


def _require_matrices(a: Any, b: Any, c: Any, *formats: str) -> None:
    require(a.ndim == b.ndim == 2, "expected 2-D matrices")
    require_fortran(b=b, c=c)
    require_format(a, *formats)


def spmv(a: Any, x: Any, y: Any = None, alpha: Any = 1, beta: Any = 0, transa: bool = False) -> Any:
    require_format(a, *FORMATS)
    require_canonical(a=a)
    return _multiply(a, x, y, alpha, beta, transa, vector=True)


def csrmv(
    a: Any, x: Any, y: Any = None, alpha: Any = 1, beta: Any = 0, transa: bool = False
) -> Any:
    require_fortran(y=y)
    require_format(a, "csr")
    return _multiply(a, x, y, alpha, beta, transa, vector=True)


def csrmvEx(
    a: Any, x: Any, y: Any = None, alpha: Any = 1, beta: Any = 0, merge_path: bool = True
) -> Any:
    return csrmv(a, x, y, alpha, beta)


def spmm(
    a: Any,
    b: Any,
    c: Any = None,
    alpha: Any = 1,
    beta: Any = 0,
    transa: bool = False,
    transb: bool = False,
) -> Any:
    _require_matrices(a, b, c, *FORMATS)
    require_canonical(a=a)
    return _multiply(a, b.T if transb else b, c, alpha, beta, transa, vector=False)


def csrmm(
    a: Any, b: Any, c: Any = None, alpha: Any = 1, beta: Any = 0, transa: bool = False
) -> Any:
    _require_matrices(a, b, c, "csr")
    return _multiply(a, b, c, alpha, beta, transa, vector=False)


def csrmm2(
    a: Any,
    b: Any,
    c: Any = None,
    alpha: Any = 1.0,
    beta: Any = 0.0,
    transa: bool = False,
    transb: bool = False,
) -> Any:
    require_format(a, "csr")
    if transa and transb:
        raise AssertionError("csrmm2 does not transpose both a and b; spmm does")
    return spmm(a, b, c, alpha, beta, transa, transb)
