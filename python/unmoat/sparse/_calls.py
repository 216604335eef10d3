"""One function for each operation of sparse.h, which says what they do and refuses bad arguments.

Nothing is promoted or cached here. Each runs on the current stream of its result's framework and
returns the result: `out`, or else new arrays, dense ones in C order. An operation with a sparse
result makes its own analysis unless given one.
"""

from typing import Any

from unmoat import _dtypes, _native
from unmoat._frameworks import framework_of
from unmoat.sparse._matrix import (
    CANONICAL,
    FORMATS,
    SORTED,
    Matrix,
    empty_matrix,
)
from unmoat.sparse._running import Analysis, input_view, output_view, reversed_view, run

CONJUGATE_X = 1  # a flag of scale
INTERSECT = 1  # of add
UPPER, UNIT_DIAGONAL = 1, 2  # of solve
ILU0, IC0 = 1, 2


def check(a: Matrix) -> int:
    """Raises ValueError for a bad structure; returns 0, GROUPED, SORTED or CANONICAL. Waits."""
    found = bytearray(4)
    run(_native.sparse_check, a.values, a.view[6], None, a.view, found)
    return max(found)  # the flags fit a byte


def convert(a: Matrix, format: str, order: int = SORTED, *, out: Matrix | None = None) -> Matrix:
    """Every entry of `a`, in at least this order: GROUPED or SORTED. `out` brings its own."""
    if out is None:
        out = empty_matrix(a.values, format, a.shape, a.entries, a.index_dtype, order)
    run(_native.sparse_convert, out.values, out.view[6], None, a.view, out.view)
    return out


def compress(
    a: Matrix,
    *,
    sum_duplicates: bool = False,
    tolerance: float | None = None,
    band: tuple[int, int] | None = None,
    copy: bool = True,
) -> Matrix:
    """Drops entries with |value| <= tolerance, or with column - row outside `band`. Waits.

    Without `copy`, a result that would equal `a` has a's arrays.
    """
    flags = sum_duplicates | (tolerance is not None) << 1 | (band is not None) << 2
    rule = (flags, tolerance or 0.0, *(band or (0, 0)))
    analysis = Analysis(_native.sparse_compress_analyze, (a.view, rule), a.values)
    order = CANONICAL if sum_duplicates else a.flags & CANONICAL
    in_order = not sum_duplicates or a.flags & SORTED == SORTED
    if not copy and in_order and analysis.entries == a.entries:
        return a.with_flags(a.flags | order)
    out = empty_matrix(a.values, a.format, a.shape, analysis.entries, a.index_dtype, order)
    run(
        _native.sparse_compress,
        out.values,
        out.view[6],
        None,
        a.view,
        rule,
        analysis.state,
        out.view,
    )
    return out


def to_dense(a: Matrix, *, out: Any = None) -> Any:
    if out is None:
        out = a.framework.empty(a.values, a.shape, a.dtype)
    view = output_view(out, "out")
    run(_native.sparse_to_dense, out, view, None, a.view, view)
    return out


def from_dense(dense: Any, format: str) -> Matrix:
    """Waits."""
    view, dense = input_view(dense, "the dense array")
    analysis = Analysis(_native.sparse_from_dense_analyze, (view, FORMATS[format]), dense)
    shape = dense.shape[0], dense.shape[1]
    out = empty_matrix(dense, format, shape, analysis.entries, "int32", CANONICAL)
    run(_native.sparse_from_dense, dense, view, None, view, analysis.state, out.view)
    return out


def scale(
    x: Any, alpha: complex = 1, *, dtype: str | None = None, flags: int = 0, out: Any = None
) -> Any:
    """alpha x as `dtype`, for a dense array: also the way to copy, cast and conjugate one."""
    x_view, x = input_view(x, "x")
    if out is None:
        out = framework_of(x, "x").empty(x, x_view[3], dtype or _dtypes.name_of(x.dtype))
    view = output_view(out, "out")
    run(_native.sparse_scale, out, view, None, alpha, x_view, flags, view)
    return out


def analyze_multiply(a: Matrix) -> Analysis:
    return Analysis(_native.sparse_multiply_analyze, (a.view,), a.values)


def multiply(
    a: Matrix,
    x: Any,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    out: Any = None,
    transposed: bool = False,
    analysis: Analysis | None = None,
    kernel: str | None = None,
) -> Any:
    """alpha a x + beta out. With `transposed`, x and out are given as their transposes."""
    x_view, x = input_view(x, "x")
    if out is None:
        shape = x_view[3]
        shape = (*shape[:-1], a.shape[0]) if transposed else (a.shape[0], *shape[1:])
        out, beta = framework_of(x, "x").empty(x, shape, a.dtype), 0
    view = output_view(out, "out")
    if transposed:
        x_view, view = reversed_view(x_view), reversed_view(view)
    state = analysis and analysis.state
    run(_native.sparse_multiply, out, view, kernel, alpha, a.view, x_view, beta, view, 0, state)
    return out


def sample(
    x: Any,
    y: Any,
    c: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    kernel: str | None = None,
) -> Matrix:
    """In place, each value of `c` becomes alpha (x y)[row, column] + beta value."""
    (x_view, x), (y_view, y) = input_view(x, "x"), input_view(y, "y")
    view = output_view(c.values, "the data of c")
    run(_native.sparse_sample, c.values, view, kernel, alpha, x_view, y_view, beta, c.view, 0)
    return c


def analyze_add(a: Matrix, b: Matrix, flags: int = 0) -> Analysis:
    return Analysis(_native.sparse_add_analyze, (a.view, b.view, flags), a.values)


def add(
    a: Matrix,
    b: Matrix,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    flags: int = 0,
    out: Matrix | None = None,
    analysis: Analysis | None = None,
    kernel: str | None = None,
) -> Matrix:
    """alpha a + beta b, as canonical CSR."""
    analysis = analysis or analyze_add(a, b, flags)
    out = out or empty_matrix(a.values, "csr", a.shape, analysis.entries, a.index_dtype, CANONICAL)
    operands = alpha, a.view, beta, b.view, flags, analysis.state, out.view
    run(_native.sparse_add, out.values, out.view[6], kernel, *operands)
    return out


def analyze_product(a: Matrix, b: Matrix, d: Matrix | None = None) -> Analysis:
    return Analysis(_native.sparse_product_analyze, (a.view, b.view, d and d.view), a.values)


def product(
    a: Matrix,
    b: Matrix,
    d: Matrix | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    out: Matrix | None = None,
    analysis: Analysis | None = None,
    kernel: str | None = None,
) -> Matrix:
    """alpha a b + beta d, as canonical CSR."""
    analysis = analysis or analyze_product(a, b, d)
    shape = a.shape[0], b.shape[1]
    out = out or empty_matrix(a.values, "csr", shape, analysis.entries, a.index_dtype, CANONICAL)
    operands = alpha, a.view, b.view, beta, d and d.view, analysis.state, out.view
    run(_native.sparse_product, out.values, out.view[6], kernel, *operands)
    return out


def analyze_solve(a: Matrix, flags: int = 0) -> Analysis:
    return Analysis(_native.sparse_solve_analyze, (a.view, flags), a.values)


def solve(
    a: Matrix,
    b: Any,
    *,
    alpha: complex = 1,
    flags: int = 0,
    out: Any = None,
    pivot: Any = None,
    analysis: Analysis | None = None,
    kernel: str | None = None,
) -> Any:
    """Solves with a triangle of `a`; `out` may be b. With no `pivot` it waits, and may raise."""
    b_view, b = input_view(b, "b")
    if out is None:
        out = framework_of(b, "b").empty(b, b_view[3], a.dtype)
    view = output_view(out, "out")
    pivot_view = None if pivot is None else output_view(pivot, "pivot")
    operands = alpha, a.view, b_view, view, flags, pivot_view, analysis and analysis.state
    run(_native.sparse_solve, out, view, kernel, *operands)
    return out


def factor(a: Matrix, kind: int, *, pivot: Any = None, kernel: str | None = None) -> Any:
    """The values of the factors, in the structure of `a`."""
    out = a.framework.empty(a.values, (a.entries,), a.dtype)
    view = output_view(out, "out")
    pivot_view = None if pivot is None else output_view(pivot, "pivot")
    run(_native.sparse_factor, out, view, kernel, a.view, kind, view, pivot_view, None)
    return out
