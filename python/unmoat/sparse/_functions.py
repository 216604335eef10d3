"""Operations with alpha, beta and out, and the functions of scipy.sparse that we have."""

import operator
from typing import Any, TypeGuard

from unmoat.sparse import _algebra, _calls, _operands
from unmoat.sparse._arrays import as_stored, coo_array, csr_array, sparray
from unmoat.sparse._matrix import Matrix
from unmoat.sparse._operands import as_dense, cast, dtype_of
from unmoat.sparse._restructuring import band, canonical, in_format
from unmoat.sparse._storage import wrap_result
from unmoat.sparse._stored import Stored


def issparse(x: object) -> TypeGuard[sparray]:
    """Whether x is one of ours."""
    return isinstance(x, sparray)


def sparse_operand(value: Any, name: str) -> Stored:
    stored = as_stored(value)
    if stored is None:
        raise TypeError(f"{name} is a {type(value).__name__}; it must be a sparse array")
    return stored


def any_matrix(value: Any) -> Stored:
    """SciPy's functions take a dense one too."""
    return as_stored(value) or csr_array(value)._stored


def spmv(
    A: Any,
    x: Any,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    out: Any = None,
    kernel: str | None = None,
) -> Any:
    """alpha A x + beta out, for a vector x."""
    return _times_dense(A, x, 1, alpha=alpha, beta=beta, out=out, kernel=kernel)


def spmm(
    A: Any,
    x: Any,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    out: Any = None,
    kernel: str | None = None,
) -> Any:
    """alpha A x + beta out, for a dense matrix x."""
    return _times_dense(A, x, 2, alpha=alpha, beta=beta, out=out, kernel=kernel)


def _times_dense(A: Any, x: Any, ndim: int, **options: Any) -> Any:
    stored = sparse_operand(A, "A")
    x = as_dense(x, "x", stored.raw.values)
    if len(x.shape) != ndim:
        raise ValueError(f"x has shape {tuple(x.shape)}; spmv takes a vector, and spmm a matrix")
    return _algebra.times_dense(stored, x, **options)


def sddmm(
    x: Any,
    y: Any,
    C: Any,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    out: sparray | None = None,
    kernel: str | None = None,
) -> sparray:
    """alpha (x @ y) + beta C, at each stored entry of C. `out` may be C."""
    c = sparse_operand(C, "C").matrix()
    x, y = as_dense(x, "x", c.values), as_dense(y, "y", c.values)
    dtype = _operands.with_scalars(
        _operands.promoted(c.dtype, dtype_of(x), dtype_of(y)), alpha, beta
    )
    if out is None:
        c = _operands.copied(c, cast(c.values, dtype, copy=True))
    elif out is not C or not issparse(out):
        raise ValueError("out must be C itself, and an array of unmoat.sparse")
    elif dtype != c.dtype:
        raise TypeError(f"out has dtype {c.dtype}, which cannot hold a result of {dtype}")
    x, y = cast(x, dtype, c.values), cast(y, dtype, c.values)
    _calls.sample(x, y, c, alpha=alpha, beta=beta, kernel=kernel)
    return wrap_result(c) if out is None else out


def add(
    A: Any,
    B: Any,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    out: sparray | None = None,
    kernel: str | None = None,
) -> sparray:
    """alpha A + beta B. Entries that cancel stay, so an earlier result serves as `out`."""
    a, b = sparse_operand(A, "A"), sparse_operand(B, "B")
    result = _algebra.add(a, b, alpha, beta, _target(out), kernel)
    return wrap_result(result) if out is None else out


def spgemm(
    A: Any,
    B: Any,
    D: Any = None,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    out: sparray | None = None,
    kernel: str | None = None,
) -> sparray:
    """alpha A B + beta D. Entries that cancel stay, so an earlier result serves as `out`."""
    a, b = sparse_operand(A, "A"), sparse_operand(B, "B")
    d = None if D is None else sparse_operand(D, "D")
    result = _algebra.product(a, b, d, alpha, beta, _target(out), kernel)
    return wrap_result(result) if out is None else out


def _target(out: object) -> Stored | None:
    if out is None:
        return None
    if not issparse(out):
        raise TypeError(f"out is a {type(out).__name__}; it must be an array of unmoat.sparse")
    return out._stored


def tril(A: Any, k: int = 0, format: str | None = None) -> sparray:
    """The entries on and below diagonal k, in COO unless told."""
    a = any_matrix(A).matrix()
    return _part(a, -a.shape[0], operator.index(k), format)


def triu(A: Any, k: int = 0, format: str | None = None) -> sparray:
    """The entries on and above diagonal k, in COO unless told."""
    a = any_matrix(A).matrix()
    return _part(a, operator.index(k), a.shape[1], format)


def _part(a: Matrix, lowest: int, highest: int, format: str | None) -> sparray:
    part = in_format(band(a, lowest, highest), format or "coo")
    return wrap_result(part if part.format == "coo" else canonical(part))


def mmread(source: Any, *, dtype: Any = None, device: object = None) -> coo_array:
    """Reads a Matrix Market file, by SciPy. One that is dense also gives a coo_array."""
    import scipy.io

    return coo_array(scipy.io.mmread(source, spmatrix=False), dtype=dtype, copy=True, device=device)
