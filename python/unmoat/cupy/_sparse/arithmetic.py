"""cupyx.cusparse's sums and products of CSR matrices."""

from typing import Any

import numpy as np

from unmoat.cupy._sparse.operands import (
    index_dtype,
    promoted,
    require,
    require_canonical,
    require_format,
    require_int32,
    require_number,
    scalar,
    view,
    wrap,
)
from unmoat.sparse import _calls
from unmoat.sparse._matrix import CANONICAL, Matrix

__all__ = ["csrgeam", "csrgeam2", "csrgemm", "csrgemm2", "spgeam", "spgemm"]


def _check(int32_only: str | None, **matrices: Any) -> None:
    """`int32_only` names the function, if it is one in which CuPy refuses 64-bit indices."""
    for a in matrices.values():
        require(a.ndim == 2, "expected 2-D matrices")
        require_format(a, "csr")
    if int32_only:
        require_int32(int32_only, *matrices.values())
    require_canonical(**matrices)


def _views(dtype: np.dtype[Any], *matrices: Any) -> list[Matrix]:
    index = index_dtype(*matrices)
    return [view(a, dtype, index, CANONICAL) for a in matrices]


def _add(a: Any, b: Any, alpha: Any, beta: Any, int32_only: str | None = None) -> Any:
    require_format(a, "csr")
    require_format(b, "csr")
    _check(int32_only, a=a, b=b)
    if a.shape != b.shape:
        raise ValueError(f"inconsistent shapes: {a.shape} and {b.shape}")
    dtype = result = promoted(a, b)
    if result.kind == "b" and index_dtype(a, b) == np.int64:  # the only bool sums that CuPy makes
        dtype = np.dtype(np.float32)
    x, y = _views(require_number(dtype), a, b)
    return wrap(_calls.add(x, y, alpha=scalar(alpha, dtype), beta=scalar(beta, dtype)), result)


def csrgeam(a: Any, b: Any, alpha: Any = 1, beta: Any = 1) -> Any:
    return _add(a, b, alpha, beta, "csrgeam")


def csrgeam2(a: Any, b: Any, alpha: Any = 1, beta: Any = 1) -> Any:
    return _add(a, b, alpha, beta)


def spgeam(a: Any, b: Any, alpha: Any = 1, beta: Any = 1) -> Any:
    return _add(a, b, alpha, beta)


def _product(
    operands: tuple[Any, ...], alpha: Any = 1, beta: Any = 1, transposes: tuple[Any, ...] = ()
) -> Any:
    """Of a, b and perhaps d."""
    dtype = require_number(promoted(*operands))
    views = _views(dtype, *operands)
    for which, transposed in enumerate(transposes):
        if transposed:
            views[which] = _calls.convert(views[which].transposed(), "csr").with_flags(CANONICAL)
    a, b, *addend = views
    if a.shape[1] != b.shape[0] or any(d.shape != (a.shape[0], b.shape[1]) for d in addend):
        raise ValueError(f"mismatched shape: {', '.join(str(x.shape) for x in views)}")
    return wrap(_calls.product(*views, alpha=scalar(alpha, dtype), beta=scalar(beta, dtype)))


def csrgemm(a: Any, b: Any, transa: bool = False, transb: bool = False) -> Any:
    _check("csrgemm", a=a, b=b)
    return _product((a, b), transposes=(transa, transb))


def csrgemm2(a: Any, b: Any, d: Any = None, alpha: Any = 1, beta: Any = 1) -> Any:
    if d is None:
        _check("csrgemm2", a=a, b=b)
        return _product((a, b), alpha)
    _check("csrgemm2", a=a, b=b, d=d)
    return _product((a, b, d), alpha, beta)


def spgemm(a: Any, b: Any, alpha: Any = 1) -> Any:
    _check(None, a=a, b=b)
    return _product((a, b), alpha)
