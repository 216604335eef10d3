"""cupyx.cusparse's sorts, and its conversions between formats."""

from typing import Any

import cupy
import numpy as np
from cupyx.scipy import sparse

from unmoat.cupy._sparse.operands import (
    FORMATS,
    NUMBERS,
    assemble,
    has_int64,
    indices_of,
    require,
    require_format,
    require_fortran,
    require_number,
    view,
    wrap,
)
from unmoat.sparse import _calls
from unmoat.sparse._matrix import CANONICAL, GROUPED, Matrix

__all__ = [
    "coo2csc",
    "coo2csr",
    "coosort",
    "csc2coo",
    "csc2csr",
    "csc2csrEx2",
    "csc2dense",
    "cscsort",
    "csr2coo",
    "csr2csc",
    "csr2cscEx2",
    "csr2csr_compress",
    "csr2dense",
    "csrsort",
    "dense2csc",
    "dense2csr",
    "denseToSparse",
    "sparseToDense",
]


def _known_canonical(x: Any) -> bool:
    """Of CSR or CSC, without the kernel and the wait that CuPy's property may cost."""
    return bool(getattr(x, "_has_canonical_format", False))


def _sort(x: Any, format: str, by_columns: bool = False) -> None:
    require_format(x, format)
    if by_columns:
        result = _calls.convert(view(x).transposed(), format).transposed()
    else:
        result = _calls.convert(view(x), format)
    outer, inner = indices_of(x)
    if format == "coo":
        outer[...] = result.outer
    inner[...] = result.inner
    x.data[...] = result.values.astype(x.dtype, copy=False)


def csrsort(x: Any) -> None:
    _sort(x, "csr")
    x.has_sorted_indices = True


def cscsort(x: Any) -> None:
    _sort(x, "csc")
    x.has_sorted_indices = True


def coosort(x: Any, sort_by: str = "r") -> None:
    if sort_by not in ("r", "c"):
        raise ValueError("sort_by must be either 'r' or 'c'")
    # Before CuPy 14.1, a matrix in the order of its columns may claim to be canonical.
    if x.nnz == 0 or (sort_by == "r" and has_int64() and x.has_canonical_format):
        return
    _sort(x, "coo", by_columns=sort_by == "c")
    if sort_by == "c":
        x.has_canonical_format = False


def _compressed(x: Any, format: str) -> Any:
    """It shares x's arrays if its lines are in order, as CuPy needs them to be."""
    require_format(x, "coo")
    a = view(x) if format == "csr" else view(x).transposed()
    order = _calls.check(a) & GROUPED
    lines = _calls.convert(a.with_flags(order), "csr", GROUPED)
    inner, data = (a.inner, x.data) if order else (lines.inner, lines.values.astype(x.dtype))
    return assemble(format, x.shape, lines.outer, inner, data)


def coo2csr(x: Any) -> Any:
    return _compressed(x, "csr")


def coo2csc(x: Any) -> Any:
    return _compressed(x, "csc")


def lines_of_entries(entries: int, pointers: Any) -> Any:
    """The row of each entry of a CSR matrix, or the column in CSC."""
    inner, values = cupy.zeros(entries, pointers.dtype), cupy.empty(entries, np.float32)
    column = Matrix("csr", (len(pointers) - 1, 1), cupy.ascontiguousarray(pointers), inner, values)
    return _calls.convert(column, "coo", GROUPED).outer


def csr2coo(x: Any, data: Any, indices: Any) -> Any:
    require_format(x, "csr")
    result = assemble("coo", x.shape, lines_of_entries(x.nnz, x.indptr), indices, data)
    result.has_canonical_format = _known_canonical(x)
    return result


def csc2coo(x: Any, data: Any, indices: Any) -> Any:
    require_format(x, "csc")
    return assemble("coo", x.shape, indices, lines_of_entries(x.nnz, x.indptr), data)


def _transposed(x: Any, source: str, target: str) -> Any:
    require_format(x, source)
    result = _calls.convert(view(x), target)
    return wrap(result.with_flags(CANONICAL) if _known_canonical(x) else result, x.dtype)


def csr2csc(x: Any) -> Any:
    return _transposed(x, "csr", "csc")


def csc2csr(x: Any) -> Any:
    return _transposed(x, "csc", "csr")


csr2cscEx2, csc2csrEx2 = csr2csc, csc2csr


def csr2csr_compress(x: Any, tol: Any) -> Any:
    require(x.dtype.char in NUMBERS, "unsupported dtype")
    require_format(x, "csr")
    tolerance = float(np.array(tol, x.dtype).real)
    return wrap(_calls.compress(view(x), tolerance=tolerance))


def sparseToDense(x: Any, out: Any = None) -> Any:
    require(x.dtype.char in NUMBERS, "unsupported dtype")
    require_fortran(out=out)
    require(out is None or out.dtype == x.dtype, "out dtype mismatch")
    if sparse.issparse(x) and x.format not in FORMATS:
        raise ValueError(f"csr, csc and coo format are supported (actual: {x.format}).")
    require_format(x, *FORMATS)
    if out is None:
        out = cupy.empty(x.shape, x.dtype, order="F")
    return _calls.to_dense(view(x), out=out)


def csr2dense(x: Any, out: Any = None) -> Any:
    require_format(x, "csr")
    return sparseToDense(x, out)


def csc2dense(x: Any, out: Any = None) -> Any:
    require_format(x, "csc")
    return sparseToDense(x, out)


def denseToSparse(x: Any, format: str = "csr") -> Any:
    require(x.ndim == 2, "expected 2-D matrix")
    require(x.dtype.char in NUMBERS, "unsupported dtype")
    if format not in FORMATS:
        raise TypeError(f"unsupported format (actual: {format})")
    return wrap(_calls.from_dense(x, format))


def dense2csr(x: Any) -> Any:
    require_number(x.dtype)
    return denseToSparse(x, "csr")


def dense2csc(x: Any) -> Any:
    require_number(x.dtype)
    return denseToSparse(x, "csc")
