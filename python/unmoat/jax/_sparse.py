"""Products of a sparse matrix and a dense operand."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import sparse

from unmoat.jax._calls import Result, array, call, varying_alike

_CSR, _CSC, _COO = 1, 2, 3  # um_sparse_format
_PADDED = 16
_DTYPES = ("float32", "float64", "complex64", "complex128")


class _Form(NamedTuple):
    """The settings of a matrix."""

    format: int
    flags: int
    rows: int
    columns: int


def spmv(a: Any, x: Any, *, padded: bool = True) -> Any:
    """`a @ x` for a vector; differentiable in `x` and in the values of `a`.

    `a` is a BCSR or a BCOO with no batch or dense dimensions, or a CSR, CSC or COO array of
    unmoat.sparse or SciPy. Entries whose indices are out of range are padding, whatever their
    values. `padded=False` promises that a BCSR has none, and saves a pass over it.
    """
    return _product(a, x, 1, padded)


def spmm(a: Any, x: Any, *, padded: bool = True) -> Any:
    """As `spmv`, for x[columns, n]."""
    return _product(a, x, 2, padded)


def _product(a: Any, x: Any, ndim: int, padded: bool) -> Any:
    form, outer, inner, values = _parts(a)
    x = array(x, "x")
    if x is None or x.ndim != ndim or x.shape[0] != form.columns:
        raise ValueError(
            f"x has shape {list(getattr(x, 'shape', ()))}; for a matrix of {form.columns} columns "
            f"it must be [{form.columns}{', n' * (ndim - 1)}]"
        )
    dtype = jnp.result_type(values, x)
    if dtype.name not in _DTYPES:
        raise TypeError(f"the product is {dtype}; it must be one of {', '.join(_DTYPES)}")
    values, x = values.astype(dtype), x.astype(dtype)
    if form.format == _COO:  # the library passes over padding, and this over its gradient
        values = jnp.where(_within(outer, form.rows) & _within(inner, form.columns), values, 0)
    elif padded and isinstance(a, sparse.BCSR):
        # Padding may lie within a row. It is pointed at a further element of x, which is zero.
        outer = jnp.clip(outer, 0, inner.size)
        stored = _within(inner, form.columns) & (jnp.arange(inner.size) < outer[-1])
        inner, values = jnp.where(stored, inner, form.columns), jnp.where(stored, values, 0)
        x = jnp.pad(x, [(0, 1), (0, 0)][:ndim])
        form = form._replace(columns=form.columns + 1)
    return _multiply(form, *varying_alike((outer, inner, values, x)))


def _within(indices: Any, size: int) -> Any:
    return (indices >= 0) & (indices < size)


def _parts(a: Any) -> tuple[_Form, Any, Any, Any]:
    if isinstance(a, sparse.BCSR | sparse.BCOO):
        if a.n_batch or a.n_dense or a.ndim != 2:
            raise ValueError(
                f"a has shape {list(a.shape)}, with {a.n_batch} batch and {a.n_dense} dense "
                "dimensions; it must be a plain matrix. Use vmap for a batch"
            )
        is_csr = isinstance(a, sparse.BCSR)
        form = _Form(_CSR, 0, *a.shape) if is_csr else _Form(_COO, _PADDED, *a.shape)
        outer, inner = (a.indptr, a.indices) if is_csr else (a.indices[:, 0], a.indices[:, 1])
        wide = max(outer.dtype.itemsize, inner.dtype.itemsize) == 8
        index = np.int64 if wide else np.int32
        return form, outer.astype(index), inner.astype(index), a.data
    format = getattr(a, "format", None)
    if format not in ("csr", "csc", "coo") or len(a.shape) != 2:
        raise TypeError(
            f"a is a {type(a).__name__}; it must be a BCSR, a BCOO, or a CSR, CSC or COO matrix"
        )
    if format != "coo" and hasattr(a, "check_format"):
        a.check_format()
    indices = (a.row, a.col) if format == "coo" else (a.indptr, a.indices)
    form = _Form(
        {"csr": _CSR, "csc": _CSC, "coo": _COO}[format], _PADDED * (format == "coo"), *a.shape
    )
    return (
        form,
        array(indices[0], "a's indices"),
        array(indices[1], "a's indices"),
        array(a.data, "a.data"),
    )


def _forward(form: _Form, outer: Any, inner: Any, values: Any, x: Any) -> Any:
    y = Result((form.rows, *x.shape[1:]), x.dtype)
    return call("sparse_multiply_v1", [x, outer, inner, values, y], form)[0]


def _remember(form: _Form, *operands: Any) -> tuple[Any, Any]:
    return _multiply(form, *operands), operands


def _differentiate(form: _Form, operands: Any, grad: Any) -> tuple[None, None, Any, Any]:
    outer, inner, values, x = operands
    factors = [each[:, None] if each.ndim == 1 else each for each in (grad, x)]
    tensors = [*factors, outer, inner, Result(values.shape, values.dtype)]
    (grad_values,) = call("sparse_sample_v1", tensors, form)
    format = {_CSR: _CSC, _CSC: _CSR, _COO: _COO}[form.format]
    indices = (inner, outer) if format == _COO else (outer, inner)
    transposed = _Form(format, form.flags, form.columns, form.rows)
    return None, None, grad_values, _multiply(transposed, *indices, values, grad)


_multiply = jax.custom_vjp(_forward, nondiff_argnums=(0,))
_multiply.defvjp(_remember, _differentiate)
