"""Arithmetic with SciPy's promotion of dtypes, and with analyses kept."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unmoat._frameworks import framework_of
from unmoat.sparse import _calls, _operands
from unmoat.sparse._matrix import CANONICAL, CONJUGATED, INT32_MAX, Matrix
from unmoat.sparse._operands import as_dense, cast, cast_matrix, counting, dtype_of, promoted
from unmoat.sparse._running import Analysis
from unmoat.sparse._stored import Stored


def result_dtype(a: Matrix, x: Any, out: Any, *scalars: complex) -> str:
    dtype = _operands.with_scalars(promoted(a.dtype, dtype_of(x)), *scalars)
    if out is None:
        return dtype
    if not framework_of(out, "out").mutable:
        raise TypeError("out is a JAX array, which cannot be written")
    as_dense(out, "out", x)
    if promoted(dtype, dtype_of(out)) != dtype_of(out):
        raise TypeError(f"out has dtype {dtype_of(out)}, which cannot hold a result of {dtype}")
    return dtype_of(out)


def times_dense(
    stored: Stored,
    x: Any,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    out: Any = None,
    conjugated: bool = False,
    transposed: bool = False,
    kernel: str | None = None,
) -> Any:
    """alpha a x + beta out. With `transposed`, x and the result are given as their transposes."""
    a = stored.matrix()
    x = as_dense(x, "the dense operand", a.values)
    shape = x.shape
    if len(shape) not in (1, 2) or shape[-1 if transposed else 0] != a.shape[1]:
        shapes = (tuple(shape), a.shape[::-1]) if transposed else (a.shape, tuple(shape))
        raise ValueError("dimension mismatch: cannot multiply shapes {} and {}".format(*shapes))
    if out is None and beta != 0:
        raise ValueError(f"beta is {beta}, but there is no `out` for it to multiply")
    is_plain = out is None and type(alpha) is int and x.dtype is a.values.dtype
    if not is_plain:
        dtype = result_dtype(a, x, out, alpha, beta)
        a, x = cast_matrix(a, dtype, like=x), cast(x, dtype, copy=x is out)
    if conjugated:
        a = a.with_flags(a.flags | CONJUGATED)
    a, analysis = stored.analysed(_calls.analyze_multiply, a)
    return _calls.multiply(
        a,
        x,
        alpha=alpha,
        beta=beta,
        out=out,
        transposed=transposed,
        analysis=analysis,
        kernel=kernel,
    )


def aligned(
    *matrices: Matrix, scalars: tuple[complex, ...] = (), at_least: Matrix | None = None
) -> list[Matrix]:
    """With one dtype and one index dtype."""
    dtypes = [a.dtype for a in (*matrices, at_least) if a]
    dtype = _operands.with_scalars(promoted(*dtypes), *scalars)
    index_dtype = max(a.index_dtype for a in matrices)
    return [cast_matrix(a, dtype, index_dtype, matrices[0].values) for a in matrices]


def check_same_shape(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    if a != b:
        raise ValueError(f"inconsistent shapes: {a} and {b}")


def add(
    a: Stored,
    b: Stored,
    alpha: complex,
    beta: complex,
    out: Stored | None = None,
    kernel: str | None = None,
) -> Matrix:
    check_same_shape(a.raw.shape, b.raw.shape)

    def run(operands: list[Matrix], **given: Any) -> Matrix:
        return _calls.add(*operands, alpha=alpha, beta=beta, kernel=kernel, **given)

    return _combine([a, b], (alpha, beta), out, a.raw.shape, _calls.analyze_add, run)


def product(
    a: Stored,
    b: Stored,
    d: Stored | None = None,
    alpha: complex = 1,
    beta: complex = 1,
    out: Stored | None = None,
    kernel: str | None = None,
) -> Matrix:
    if a.raw.shape[1] != b.raw.shape[0]:
        raise ValueError(
            f"dimension mismatch: cannot multiply shapes {a.raw.shape} and {b.raw.shape}"
        )
    shape = a.raw.shape[0], b.raw.shape[1]
    if d:
        check_same_shape(shape, d.raw.shape)

    def run(operands: list[Matrix], **given: Any) -> Matrix:
        return _calls.product(*operands, alpha=alpha, beta=beta if d else 0, kernel=kernel, **given)

    inputs, scalars = ([a, b, d], (alpha, beta)) if d else ([a, b], (alpha,))
    return _combine(inputs, scalars, out, shape, _calls.analyze_product, run)


def _combine(
    inputs: list[Stored],
    scalars: tuple[complex, ...],
    out: Stored | None,
    shape: tuple[int, int],
    analyze: Callable[..., Analysis],
    run: Callable[..., Matrix],
) -> Matrix:
    """A sum or a product: in CSC if the first input is, and otherwise in CSR."""
    structures = tuple(stored.identity() for stored in inputs) if out else ()
    target = out.matrix() if out else None
    operands = aligned(*(stored.matrix() for stored in inputs), scalars=scalars, at_least=target)
    by_columns = operands[0].format == "csc"
    if by_columns:
        operands = [a.transposed() for a in operands]
        if analyze is _calls.analyze_product:
            operands[:2] = operands[1], operands[0]
    if out is None or target is None:
        result = run(operands)
        return result.transposed() if by_columns else result

    wanted = ("csc" if by_columns else "csr", shape, operands[0].dtype)
    if (target.format, target.shape, target.dtype) != wanted:
        raise ValueError("out must be a {} array of shape {} and dtype {}".format(*wanted))
    if any(stored.known is out.known or stored.raw.values is target.values for stored in inputs):
        raise ValueError("out must not be one of the operands")
    key = analyze, wanted, operands[0].index_dtype, out.transposed, structures
    analysis = out.known.analyses.get(key) or analyze(*operands)
    if analysis.entries != target.entries:
        raise ValueError(f"out has {target.entries} entries, and the result {analysis.entries}")
    run(operands, out=target.transposed() if by_columns else target, analysis=analysis)
    if key not in out.known.analyses:
        out.rewritten(CANONICAL)
        out.keep(key, analysis, target)
    return target


def scaled(a: Matrix, scalar: Any, dtype: str | None = None) -> Matrix:
    dtype = promoted(np.result_type(dtype or a.dtype, scalar).name)
    return _operands.copied(a, _calls.scale(a.values, scalar, dtype=dtype))


def diagonal_matrix(values: Any, index_dtype: str) -> Matrix:
    size = values.shape[0]
    steps = counting(values, size + 1, "int64" if size >= INT32_MAX else index_dtype)
    return Matrix("csr", (size, size), steps, _operands.first(steps, size), values, CANONICAL)


def identity(a: Matrix) -> Matrix:
    """As many rows as `a` has."""
    return diagonal_matrix(_operands.filled(a.values, a.shape[0], 1, a.dtype), a.index_dtype)


def plus_dense(a: Matrix, dense: Any, alpha: int, beta: int) -> Any:
    dense = as_dense(dense, "the dense operand", a.values)
    _check_no_broadcast(a.shape, tuple(dense.shape))
    a = cast_matrix(a, promoted(a.dtype, dtype_of(dense)))
    out = cast(dense, a.dtype, copy=True)
    return _calls.multiply(identity(a), _calls.to_dense(a), alpha=alpha, beta=beta, out=out)


def _check_no_broadcast(shape: tuple[int, ...], other: tuple[int, ...]) -> None:
    if shape != other:
        try:
            np.broadcast_shapes(shape, other)
        except ValueError:
            check_same_shape(shape, other)
        raise NotImplementedError(f"this operation does not broadcast shapes {shape} and {other}")


def elementwise(a: Matrix, b: Matrix) -> Matrix:
    """At the positions of either, so that an infinity times an absent entry is NaN, as in SciPy."""
    _check_no_broadcast(a.shape, b.shape)
    a, b = aligned(a, b)
    if a.format == "csc":
        return elementwise(a.transposed(), b.transposed()).transposed()
    zeroed_a, zeroed_b = (
        m.with_values(_operands.filled(m.values, m.entries, 0, m.dtype)) for m in (a, b)
    )
    union = _calls.analyze_add(a, b)
    padded = _calls.add(a, zeroed_b, analysis=union), _calls.add(zeroed_a, b, analysis=union)
    return _calls.add(*padded, flags=_calls.INTERSECT)


def elementwise_dense(a: Matrix, dense: Any) -> Matrix:
    dense = as_dense(dense, "the dense operand", a.values)
    (rows, columns), shape = a.shape, tuple(dense.shape)
    values = _operands.flat(cast(dense, promoted(a.dtype, dtype_of(dense))))
    if shape in ((1,), (1, 1)):
        return scaled(a, _operands.on_host(values)[0])
    if shape in ((columns,), (1, columns)):
        return _calls.product(*aligned(a, diagonal_matrix(values, a.index_dtype)), beta=0)
    if shape == (rows, 1):
        return _calls.product(*aligned(diagonal_matrix(values, a.index_dtype), a), beta=0)
    _check_no_broadcast(a.shape, shape)
    index_dtype = "int64" if rows * columns > INT32_MAX else a.index_dtype
    structure = np.arange(rows + 1) * columns, np.tile(np.arange(columns), rows)
    outer, inner = (_operands.moved(part.astype(index_dtype), values) for part in structure)
    a, full = aligned(a, Matrix("csr", a.shape, outer, inner, values, CANONICAL))
    return _calls.add(a, full, flags=_calls.INTERSECT)
