"""Each operation against SciPy, on matrices from applications."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as linalg

import unmoat as um
from array_kinds import on_host
from sparse_support import (
    FORMATS,
    PUBLISHED,
    assert_close,
    assert_equal,
    assert_same_entries,
    assert_same_storage,
    each_format,
    each_published,
    matrix_path,
    ours,
    published,
    put,
)


def normal(shape, dtype):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape))
    return real + 1j * imaginary if dtype.kind == "c" else real


@each_published
def test_mmread_gives_the_published_checksum(name, device):
    shape, entries, checksum, scale = PUBLISHED[name]
    A = um.sparse.mmread(matrix_path(name), device=device)
    assert (A.format, A.shape, A.tocsr().nnz) == ("coo", shape, entries)
    assert A.device.startswith(device)
    y = A @ um.to_device(np.arange(1.0, shape[1] + 1), device)
    assert abs(y.numpy().sum() - checksum) <= 1e-12 * scale


@each_published
@each_format
def test_products_with_dense_operands(name, format, device):
    S = published(name, format)
    A, size = ours(S, device), abs(published(name))
    for columns in [(), (5,)]:
        x, z = (normal((extent, *columns), S.dtype) for extent in S.shape[::-1])
        assert_close(A @ put(x, device), S @ x, size @ abs(x))
        assert_close(A.T @ put(z, device), S.T @ z, size.T @ abs(z))
        assert_close(A.rmatvec(put(z, device)), S.conj().T @ z, size.T @ abs(z))
        assert_close(put(z.T, device) @ A, z.T @ S, abs(z.T) @ size)

    x, y = normal((S.shape[0], 7), S.dtype), normal((7, S.shape[1]), S.dtype)
    sampled = um.sparse.sddmm(put(x, device), put(y, device), A, alpha=2, beta=-1)
    entries = S.tocoo()
    terms = x[entries.row] * y.T[entries.col]
    scale = 2 * abs(terms).sum(1) + abs(entries.data)
    assert_close(sampled.data, 2 * terms.sum(1) - entries.data, scale)


@each_published
@each_format
def test_sums_and_products_of_sparse_matrices(name, format, device):
    S = published(name, format)
    A, size = ours(S, device), abs(published(name))
    assert_close(A @ A.T, S @ S.T, size @ size.T)
    assert (A - A).nnz == 0
    R = sp.random_array(S.shape, density=min(4 / S.shape[1], 1), format="csr", rng=1)
    assert_same_entries(A + ours(R, device), S + R)
    assert_same_entries(A * ours(R, device), S * R)
    if S.shape[0] == S.shape[1]:
        assert_same_entries(A - A.T, S - S.T)
        result = um.sparse.spgemm(A, A, A.T, alpha=2, beta=-3)
        assert_close(result, 2 * (S @ S) - 3 * S.T, 2 * (size @ size) + 3 * size.T)


@each_published
@each_format
def test_conversions_and_parts(name, format, device):
    S = published(name, format)
    A, size = ours(S, device), abs(published(name))
    for other in FORMATS:
        assert_same_storage(A.asformat(other), S.asformat(other))
    assert_same_storage(um.sparse.tril(A, -1), sp.tril(S, -1))
    assert_equal(A.diagonal(), S.diagonal())
    assert_close(A.sum(axis=0), S.sum(axis=0), size.sum(axis=0))
    assert_close(A.sum(), S.copy().sum(), size.sum())
    assert A.count_nonzero() == S.copy().count_nonzero()
    if S.shape[0] < 2000:
        dense = S.toarray()
        assert_equal(A.toarray(), dense)
        assert_same_storage(type(A)(put(dense, device)), type(S)(dense))
    A.eliminate_zeros()
    S.eliminate_zeros()
    assert_same_storage(A, S)


@pytest.mark.parametrize(
    ("name", "zeros"), [("west0479", 22), ("bayer10", 23332), ("zenios", 25877)]
)
def test_stored_zeros_stay_until_eliminated(name, zeros, device):
    A = ours(published(name), device)
    A.eliminate_zeros()
    assert A.nnz == PUBLISHED[name][1] - zeros


SQUARE = [name for name, facts in PUBLISHED.items() if facts[0][0] == facts[0][1]]


@pytest.mark.parametrize("name", SQUARE)
@pytest.mark.parametrize("lower", [True, False], ids=["lower", "upper"])
def test_triangular_solves(name, lower, device):
    S = published(name)
    b = normal((S.shape[0], 3), S.dtype)
    if (zeros := np.flatnonzero(S.diagonal() == 0)).size:
        with pytest.raises(np.linalg.LinAlgError, match=f"row {zeros[0]} is"):
            um.sparse.spsolve_triangular(ours(S, device), put(b, device), lower)
    S = S + sp.diags_array(2 * abs(S).sum(axis=1) + 1)
    triangle = (sp.tril if lower else sp.triu)(S, format="csr")
    expected = linalg.spsolve_triangular(triangle, b, lower)
    for format in FORMATS:
        x = um.sparse.spsolve_triangular(ours(S.asformat(format), device), put(b, device), lower)
        assert_close(x, expected, abs(expected).max())


def assert_factors_match_on_the_pattern(M, S):
    """Which, with the factors' structure, defines them."""
    L, U = M.L.to_scipy(), M.U.to_scipy()
    pattern = S.copy()
    pattern.data[:] = 1
    assert (L.nnz, U.nnz) == (sp.tril(pattern).nnz, sp.triu(pattern).nnz)
    assert sp.triu(L, 1).nnz == sp.tril(U, -1).nnz == 0
    assert np.all(((abs(L @ U - S) - 1e-12 * (abs(L) @ abs(U))) * pattern.real).data <= 0)


@pytest.mark.parametrize("name", ["494_bus", "mhd1280b"])
def test_ic0(name, device):
    S = published(name)
    M = um.sparse.ic0(ours(S, device))
    assert_factors_match_on_the_pattern(M, S)
    assert_same_entries(M.U, M.L.to_scipy().conj().T.tocsr())


@pytest.mark.parametrize("name", ["494_bus", "bcsstk13", "mhd1280b", "young1c", "cryg2500", "full"])
def test_ilu0(name, device):
    S = published(name)
    M = um.sparse.ilu0(ours(S.tocsc(), device))
    assert_factors_match_on_the_pattern(M, S)
    assert (on_host(M.L.diagonal()) == 1).all()


@pytest.mark.parametrize(
    ("factorise", "name", "row"), [("ic0", "bcsstk13", 95), ("ilu0", "west0479", 0)]
)
def test_a_failed_pivot_names_its_row(factorise, name, row, device):
    with pytest.raises(um.sparse.PivotError, match=f"row {row} is") as caught:
        getattr(um.sparse, factorise)(ours(published(name), device))
    assert caught.value.row == row
    assert isinstance(caught.value, ValueError)
