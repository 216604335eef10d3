"""What the tests of unmoat.cupy share."""

import contextlib
import importlib
from types import SimpleNamespace

import numpy as np
import scipy.sparse

import unmoat.cupy

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]


@contextlib.contextmanager
def adapted():
    """CuPy's modules, with the adapter installed. `put` sends an array or matrix to them."""
    cupy, cusparse, sparse = map(
        importlib.import_module, ("cupy", "cupyx.cusparse", "cupyx.scipy.sparse")
    )

    def put(x, order="F"):
        if not scipy.sparse.issparse(x):
            return cupy.array(x, order=order)
        made = getattr(sparse, f"{x.format}_matrix")(x.copy())
        if x.format == "coo":  # a copy forgets it
            made.has_canonical_format = x.has_canonical_format
        return made

    int64 = hasattr(cusparse, "_check_int32_indices")
    unmoat.cupy.install()
    try:
        yield SimpleNamespace(cupy=cupy, cusparse=cusparse, sparse=sparse, put=put, int64=int64)
    finally:
        unmoat.cupy.uninstall()


def host(x):
    return x.get() if hasattr(x, "get") else x


def dense(dtype, *shape, seed=0):
    parts = np.random.default_rng([seed, *shape]).uniform(-1, 1, (2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def matrix(dtype, rows, columns, format="csr", seed=0, diagonal=0):
    """Canonical, with about a third of its elements."""
    values = dense(dtype, rows, columns, seed=seed)
    values[np.abs(values.real) < 2 / 3] = 0
    values += diagonal * np.eye(rows, columns, dtype=dtype)
    return getattr(scipy.sparse, f"{format}_matrix")(values)


def assert_close(result, expected):
    result, expected = (
        x.toarray() if scipy.sparse.issparse(x) else x for x in (host(result), expected)
    )
    assert result.dtype == expected.dtype
    tolerance = 100 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance, strict=True)
