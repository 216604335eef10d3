"""CuPy's sparse matrices and solvers with the adapter installed, as on CUDA and as on ROCm."""

import importlib
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

import unmoat as um
import unmoat.sparse
from cupy_support import DTYPES, adapted, assert_close, dense, host, matrix

pytestmark = pytest.mark.cuda


@pytest.fixture(params=["cuda", "rocm"])
def cp(request, monkeypatch):
    """Any use of cuSPARSE's handle fails."""
    cupy = pytest.importorskip("cupy")
    linalg = importlib.import_module("cupyx.scipy.sparse.linalg")
    if request.param == "rocm":  # not everywhere, or CuPy would compile its kernels for AMD
        for name in ("_csr", "_csc", "_index", "linalg._solve"):
            monkeypatch.setattr(f"cupyx.scipy.sparse.{name}.runtime", SimpleNamespace(is_hip=True))
    monkeypatch.setattr(cupy.cuda.device, "get_cusparse_handle", None)
    with adapted() as modules:
        modules.linalg = linalg
        yield modules


def definite(dtype=np.float64, size=60):
    a = matrix(dtype, size, size)
    return scipy.sparse.csr_matrix(a + a.conj().T + size * scipy.sparse.eye(size, dtype=dtype))


@pytest.mark.parametrize("dtype", DTYPES[::3])
@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_operators(cp, dtype, format):
    a, b, x = matrix(dtype, 9, 9, format), matrix(dtype, 9, 9, "csc", seed=1), dense(dtype, 9, 3)
    left, right = cp.put(a), cp.put(b)
    assert_close(left @ cp.put(x[:, 0]), a @ x[:, 0])
    assert_close(left @ cp.put(x, "C"), a @ x)
    assert_close(left @ right, a @ b)
    assert_close(left - right, a - b)
    assert_close(left.toarray(), a)
    assert_close(left.T.tocsr().tocsc().tocoo(), a.T)
    assert_close(left.tocsr()[:, cp.put(np.array([4, 1]))], a.tocsr()[:, [4, 1]])


def test_work_is_queued_on_the_current_stream(cp):
    a, x = matrix(np.float64, 300, 300), dense(np.float64, 300)
    left, expected = cp.put(a), x
    with cp.cupy.cuda.Stream(non_blocking=True):
        y = cp.put(x)
        for _ in range(20):
            y, expected = left @ y / 8, a @ expected / 8
        np.testing.assert_allclose(y.get(), expected, atol=1e-12 * abs(expected).max())


def test_solvers(cp):
    a, x = definite(), dense(np.float64, 60)
    left, b = cp.put(a), cp.put(a @ x)
    ilu = cp.linalg.spilu(left, fill_factor=1)
    m = cp.linalg.LinearOperator(a.shape, ilu.solve, dtype=a.dtype)
    for solution, status in (cp.linalg.cg(left, b), cp.linalg.gmres(left, b, M=m)):
        assert status == 0
        np.testing.assert_allclose(solution.get(), x, atol=1e-3)
    lower = scipy.sparse.tril(a, format="csr")
    assert_close(cp.linalg.spsolve_triangular(cp.put(lower), cp.put(lower @ x)), x)
    largest = cp.linalg.eigsh(left, k=2, return_eigenvectors=False)
    np.testing.assert_allclose(host(largest), np.linalg.eigvalsh(a.toarray())[-2:], rtol=1e-9)


def test_our_matrices_and_preconditioners_serve_cupys_solvers(cp):
    a, x = definite(), dense(np.float64, 60)
    ours = um.sparse.csr_array(cp.put(a))
    for solve, m in ((cp.linalg.cg, um.sparse.ic0(ours)), (cp.linalg.gmres, um.sparse.ilu0(ours))):
        solution, status = solve(ours, cp.put(a @ x), M=m)
        assert status == 0
        np.testing.assert_allclose(solution.get(), x, atol=1e-3)
    largest = cp.linalg.eigsh(ours, k=2, return_eigenvectors=False)
    np.testing.assert_allclose(host(largest), np.linalg.eigvalsh(a.toarray())[-2:], rtol=1e-9)
