"""Triangular solves, and the preconditioners ILU(0) and IC(0)."""

from typing import Any

import numpy as np

from unmoat._frameworks import framework_of
from unmoat.sparse import _algebra, _calls
from unmoat.sparse._arrays import sparray
from unmoat.sparse._functions import any_matrix
from unmoat.sparse._matrix import Matrix
from unmoat.sparse._operands import as_dense, cast, cast_matrix
from unmoat.sparse._operator import Operator
from unmoat.sparse._restructuring import band, canonical, in_format
from unmoat.sparse._running import PivotError, failed_row, new_pivot
from unmoat.sparse._storage import wrap_result
from unmoat.sparse._stored import Stored


def _square(stored: Stored) -> Matrix:
    a = stored.matrix()
    if a.shape[0] != a.shape[1]:
        raise ValueError(f"A has shape {a.shape}; it must be square")
    return a


def _solve(
    stored: Stored,
    b: Any,
    flags: int,
    *,
    alpha: complex = 1,
    out: Any = None,
    conjugated: bool = False,
    kernel: str | None = None,
) -> tuple[Any, Any]:
    """The solution and the pivot, neither waited for."""
    a = _square(stored)
    b = as_dense(b, "b", a.values)
    if len(b.shape) not in (1, 2) or b.shape[0] != a.shape[0]:
        raise ValueError(
            f"b has shape {tuple(b.shape)}; it must be ({a.shape[0]},) or ({a.shape[0]}, n)"
        )
    dtype = _algebra.result_dtype(a, b, out, alpha)
    a, b = cast_matrix(a, dtype, like=b), cast(b, dtype)
    a, analysis = stored.analysed(_calls.analyze_solve, a.conjugated() if conjugated else a, flags)
    like = b if out is None else out  # whose stream the solve takes
    pivot = new_pivot(like if framework_of(like, "b").mutable else stored.raw.values)
    options = {"flags": flags, "out": out, "pivot": pivot, "analysis": analysis, "kernel": kernel}
    return _calls.solve(a, b, alpha=alpha, **options), pivot


def spsolve_triangular(
    A: Any,
    b: Any,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
    *,
    alpha: complex = 1,
    out: Any = None,
    kernel: str | None = None,
) -> Any:
    """Solves T x = alpha b, where T is a triangle of A. Only `out`, which may be b, is written.

    A zero or missing diagonal entry raises PivotError; to learn of one, this waits for a GPU.
    """
    flags = (0 if lower else _calls.UPPER) | (_calls.UNIT_DIAGONAL if unit_diagonal else 0)
    x, pivot = _solve(any_matrix(A), b, flags, alpha=alpha, out=out, kernel=kernel)
    if not unit_diagonal and (row := failed_row(pivot)) >= 0:
        raise PivotError(f"A is singular: the diagonal entry of row {row} is zero or missing", row)
    return x


class Preconditioner(Operator):
    """What ilu0 and ic0 make: factors with L @ U near A, to serve as a solver's M."""

    ndim = 2

    def __init__(self, L: sparray, U: sparray, *, unit_lower: bool = False) -> None:
        self.L, self.U = L, U
        self.shape: tuple[int, int] = L.shape
        self.dtype: np.dtype[Any] = L.dtype
        self._lower_flags = _calls.UNIT_DIAGONAL if unit_lower else 0

    def solve(self, b: Any, trans: str = "N") -> Any:
        """Solves L U x = b, or with "T" or "H" its transpose or adjoint, and does not wait."""
        if trans not in ("N", "T", "H"):
            raise ValueError(f"trans is {trans!r}; it must be 'N', 'T' or 'H'")
        steps = [(self.L, self._lower_flags), (self.U, _calls.UPPER)]
        if trans != "N":
            steps = [(factor.T, flags ^ _calls.UPPER) for factor, flags in reversed(steps)]
        out, conjugated = None, trans == "H" and self.dtype.kind == "c"
        for factor, flags in steps:
            b = _solve(factor._stored, b, flags, out=out, conjugated=conjugated)[0]
            out = b if framework_of(b, "b").mutable else None
        return b

    def _apply(self, x: Any, adjoint: bool) -> Any:
        return self.solve(x, "H" if adjoint else "N")

    def _resident(self) -> Matrix:
        return self.L._resident()

    def __matmul__(self, b: Any) -> Any:
        return self.solve(b)

    def __repr__(self) -> str:
        facts = f"shape {self.shape} and dtype {self.dtype}, on {self.L.device}"
        return f"<unmoat.sparse.Preconditioner of {facts}>"


def _factor(a: Matrix, kind: int, kernel: str | None, failure: str) -> Matrix:
    pivot = new_pivot(a.values)
    values = _calls.factor(a, kind, pivot=pivot, kernel=kernel)
    if (row := failed_row(pivot)) >= 0:
        raise PivotError(failure.format(row), row)
    return a.with_values(values)


def ilu0(A: Any, *, kernel: str | None = None) -> Preconditioner:
    """LU factors within the structure of A, with no pivoting. L has a diagonal of ones."""
    a = canonical(in_format(_square(any_matrix(A)), "csr"))
    both = _factor(a, _calls.ILU0, kernel, "ILU(0) fails: the pivot of row {} is zero or missing")
    size = a.shape[0]
    lower = _calls.add(band(both, -size, -1), _algebra.identity(a))
    return Preconditioner(wrap_result(lower), wrap_result(band(both, 0, size)), unit_lower=True)


def ic0(A: Any, *, kernel: str | None = None) -> Preconditioner:
    """Cholesky factors within the structure of A's lower triangle; U is the adjoint of L."""
    a = _square(any_matrix(A))
    a = canonical(in_format(band(a, -a.shape[0], 0), "csr"))
    failure = "IC(0) breaks down: the pivot of row {} is missing or not positive"
    lower = wrap_result(_factor(a, _calls.IC0, kernel, failure))
    return Preconditioner(lower, lower.T.conj(copy=False).tocsr())
