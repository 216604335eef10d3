"""cupyx.cusparse's triangular solves and ILU(0)."""

from typing import Any

import cupy

from unmoat.cupy._sparse.operands import (
    FORMATS,
    is_sparse,
    require_canonical,
    require_int32,
    require_number,
    scalar,
    view,
)
from unmoat.sparse import _calls
from unmoat.sparse._matrix import CANONICAL
from unmoat.sparse._running import failed_row, new_pivot

__all__ = ["csrilu02", "csrsm2", "spsm"]


def _require_bools(**options: Any) -> None:
    for name, value in options.items():
        if not isinstance(value, bool):
            raise ValueError(f"Unknown {name} (actual: {value})")


def _solve(a: Any, b: Any, alpha: Any, lower: bool, unit_diag: bool, transa: Any) -> Any:
    """Into a new array, in Fortran order. `lower` describes a before it is transposed."""
    how = "NT"[transa] if isinstance(transa, bool) else transa
    if how not in ("N", "T", "H"):
        raise ValueError(f"Unknown transa (actual: {transa})")
    if b.ndim not in (1, 2):
        raise ValueError("b.ndim must be 1 or 2")
    if not a.shape[0] == a.shape[1] == b.shape[0]:
        raise ValueError(f"mismatched shape: a is {a.shape}, and b {b.shape}")
    if require_number(a.dtype) != b.dtype:
        raise TypeError(f"dtype mismatch: a is {a.dtype}, and b {b.dtype}")
    _require_bools(lower=lower, unit_diag=unit_diag)
    if not (b.flags.f_contiguous or b.flags.c_contiguous):
        raise ValueError("b must be F-contiguous or C-contiguous.")
    matrix = view(a)
    if how != "N":
        matrix, lower = matrix.adjoint() if how == "H" else matrix.transposed(), not lower
    flags = (0 if lower else _calls.UPPER) | (_calls.UNIT_DIAGONAL if unit_diag else 0)
    x = cupy.empty(b.shape, b.dtype, order="F")
    return _calls.solve(matrix, b, alpha=scalar(alpha, a.dtype), flags=flags, out=x)


def spsm(
    a: Any,
    b: Any,
    alpha: Any = 1.0,
    lower: bool = True,
    unit_diag: bool = False,
    transa: bool | str = False,
) -> Any:
    if not is_sparse(a, *FORMATS):
        raise ValueError("a must be CSR, CSC or COO sparse matrix")
    require_canonical(a=a)
    return _solve(a, b, alpha, lower, unit_diag, transa)


def csrsm2(
    a: Any,
    b: Any,
    alpha: Any = 1.0,
    lower: bool = True,
    unit_diag: bool = False,
    transa: bool | str = False,
    blocking: bool = True,
    level_info: bool = False,
) -> None:
    if not is_sparse(a, "csr", "csc"):
        raise ValueError("a must be CSR or CSC sparse matrix")
    if not isinstance(b, cupy.ndarray):
        raise ValueError("b must be cupy.ndarray")
    require_int32("csrsm2", a)
    _require_bools(blocking=blocking, level_info=level_info)
    if a.format == "csc" and a.dtype.kind == "c" and transa == "H":
        raise ValueError("If matrix is CSC format and complex dtype, transa must not be 'H'")
    b[...] = _solve(a, b, alpha, lower, unit_diag, transa)  # so a zero pivot leaves b whole


def csrilu02(a: Any, level_info: bool = False) -> None:
    if not is_sparse(a, "csr"):
        raise TypeError("a must be CSR sparse matrix")
    if a.shape[0] != a.shape[1]:
        raise ValueError(f"invalid shape (a.shape: {a.shape})")
    require_int32("csrilu02", a)
    _require_bools(level_info=level_info)
    require_number(a.dtype)
    a.sum_duplicates()
    pivot = new_pivot(a.data)
    factors = _calls.factor(view(a, flags=CANONICAL), _calls.ILU0, pivot=pivot)
    if (row := failed_row(pivot)) >= 0:
        start, end = a.indptr[row : row + 2].tolist()
        stored = row in a.indices[start:end].tolist()
        raise ValueError(f"u({row},{row}) is zero" if stored else f"a({row},{row}) is missing")
    a.data[...] = factors
