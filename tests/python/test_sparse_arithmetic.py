"""Arithmetic on untidy random matrices of small integers, where SciPy's answer is exact."""

import itertools
import operator

import numpy as np
import pytest
import scipy.sparse as sp

import unmoat as um
from array_kinds import on_host
from sparse_support import (
    DTYPES,
    FORMATS,
    assert_equal,
    assert_same_entries,
    assert_same_storage,
    each_format,
    each_value_dtype,
    numbers,
    ours,
    put,
    untidy,
)
from support import on_each_kernel

each_index_dtype = pytest.mark.parametrize("index_dtype", ["int32", "int64"])
SHAPES = [(37, 23), (300, 400), (1, 9), (0, 5), (5, 0), (0, 0)]


@each_format
@each_value_dtype
@each_index_dtype
def test_products_with_dense_operands(format, dtype, index_dtype, device):
    for shape, columns in itertools.product(SHAPES, [(), (1,), (19,), (0,)]):
        S = untidy(shape, format, dtype, index_dtype)
        A, D = ours(S, device), S.toarray()
        x, z = numbers((shape[1], *columns), dtype), numbers((shape[0], *columns), dtype, 1)
        assert_equal(A @ put(x, device), D @ x)
        assert_equal(A.dot(put(np.asfortranarray(x), device)), D @ x)
        assert_equal(A.T @ put(z, device), D.T @ z)
        assert_equal(A.rmatvec(put(z, device)), D.conj().T @ z)
        assert_equal(put(z.T, device) @ A, z.T @ D)


@each_value_dtype
@pytest.mark.parametrize(("name", "columns"), [("spmv", ()), ("spmm", (16,))])
def test_alpha_beta_and_out_on_each_kernel(name, columns, dtype, device):
    S = untidy((90, 70), dtype=dtype)
    x, y = numbers((70, *columns), dtype), numbers((90, *columns), dtype, 1)
    alpha = np.complex64(2 - 1j) if "complex" in dtype else 2
    function, A = getattr(um.sparse, name), ours(S, device)

    def call(kernel, beta=0.5, start=y):
        out = put(start.copy(), device)
        assert function(A, put(x, device), alpha=alpha, beta=beta, out=out, kernel=kernel) is out
        return out

    for result in on_each_kernel(f"sparse.{name}", device, call).values():
        assert_equal(result, alpha * (S @ x) + 0.5 * y)
    assert_equal(call(None, beta=0, start=y * np.nan), alpha * (S @ x))


def test_out_may_be_the_operand(device):
    S, x = untidy((40, 40)), numbers(40)
    y = put(x.copy(), device)
    um.sparse.spmv(ours(S, device), y, beta=1, out=y)
    assert_equal(y, S @ x + x)


@each_format
@each_value_dtype
def test_sddmm(format, dtype, device):
    S, x, y = untidy((31, 45), format, dtype), numbers((31, 20), dtype), numbers((20, 45), dtype, 1)
    C, entries, expected = ours(S, device), S.tocoo(), S.copy()
    expected.data = 2 * (x @ y)[entries.row, entries.col] + 3 * S.data
    x, y = put(x, device), put(np.asfortranarray(y), device)
    assert_same_storage(um.sparse.sddmm(x, y, C, alpha=2, beta=3), expected)
    assert_same_storage(C, S)
    assert um.sparse.sddmm(x, y, C, alpha=2, beta=3, out=C) is C
    assert_same_storage(C, expected)


@pytest.mark.parametrize(("left", "right"), list(itertools.product(FORMATS, repeat=2)))
@each_value_dtype
def test_two_sparse_operands(left, right, dtype, device):
    for shape in SHAPES:
        S, R = untidy(shape, left, dtype), untidy(shape, right, dtype, "int64", seed=1)
        A, B = ours(S, device), ours(R, device)
        for operation in (operator.add, operator.sub, operator.mul):
            result, expected = operation(A, B), operation(S, R)
            assert result.nnz == expected.nnz
            assert_same_entries(result, expected)
        assert_same_entries(A @ B.T, S @ R.T)
        assert_same_entries(A.T.conj() @ B, S.T.conj() @ R)


@each_format
@each_value_dtype
def test_add_and_spgemm_keep_their_structure_for_out(format, dtype, device):
    S, R, E = (untidy((50, 50), format, dtype, seed=seed) for seed in range(3))
    A, B, D = (ours(matrix, device) for matrix in (S, R, E))
    total = um.sparse.add(A, B, alpha=2, beta=-3)
    product = um.sparse.spgemm(A, B, D, alpha=2, beta=-3)
    cancelled = um.sparse.add(A, A, beta=-1)
    assert (cancelled.nnz, cancelled.count_nonzero()) == (S.tocoo().tocsr().nnz, 0)
    for _ in range(3):
        assert_equal(total.toarray(), (2 * S - 3 * R).toarray())
        assert_equal(product.toarray(), (2 * (S @ R) - 3 * E).toarray())
        A.data += 1
        S.data += 1
        assert um.sparse.add(A, B, alpha=2, beta=-3, out=total) is total
        assert um.sparse.spgemm(A, B, D, alpha=2, beta=-3, out=product) is product
    with pytest.raises(ValueError, match=f"out has {total.nnz} entries"):
        um.sparse.add(A, A, out=total)


@pytest.mark.parametrize("other", [*DTYPES, "float16", "bool", "int8", "uint16", "int32", "int64"])
@each_value_dtype
def test_dtypes_are_promoted_as_in_scipy(dtype, other, device):
    S, x = untidy((12, 12), dtype=dtype), abs(numbers(12)).astype(other)
    A = ours(S, device)
    assert_equal(A @ put(x, device), S.toarray() @ x)
    if other in DTYPES:
        R = untidy((12, 12), "csc", other, seed=1)
        assert_same_entries(A + ours(R, device), S + R)
        assert_same_entries(A @ ours(R, device), S @ R)


@each_format
@each_value_dtype
def test_scalars(format, dtype, device):
    S = untidy((12, 9), format, dtype)
    A = ours(S, device)
    for scalar in (2, 0, 0.5, 2j, np.float32(4), np.float64(4), np.int64(2), np.array(2.0)):
        assert_same_storage(A * scalar, S * scalar)
        assert_same_storage(scalar * A, S * scalar)
        if scalar:
            assert_same_entries(A / scalar, S.copy() / scalar)
    assert_same_storage(-A, -S)
    assert_same_storage(0 - A, -S)
    assert_same_entries(sum([A, A]), S + S)
    data = A.data
    A *= 4
    A /= 2
    assert_equal(data, 2 * S.data)


@each_format
@each_value_dtype
def test_elementwise_with_dense_operands(format, dtype, device):
    S = untidy((12, 9), format, dtype)
    A = ours(S, device)
    for shape in [(12, 9), (9,), (1, 9), (12, 1)]:
        x = numbers(shape, dtype, 1)
        assert_same_entries(A * put(x, device), S * x)
        assert_same_entries(put(x, device) * A, S * x)
    x = numbers((12, 9), dtype, 1)
    assert_equal(A + put(x, device), S + x)
    assert_equal(A - put(x, device), S - x)
    assert_equal(put(x, device) - A, x - S)


def test_infinities_and_nans_spread_as_in_scipy(device):
    S = sp.csr_array([[np.inf, 0, 1], [0, np.nan, 0], [2, 0, np.inf]])
    R = sp.csr_array([[0, 3.0, 1], [0, 0, 0], [0, 0, 2]])
    A, B = ours(S, device), ours(R, device)
    for operation in (operator.add, operator.sub, operator.mul, operator.matmul):
        assert_same_entries(operation(A, B), operation(S, R))
    with np.errstate(invalid="ignore"):
        assert_same_storage(A * 0, S * 0)
    x = np.array([np.nan, 1, 1])
    assert_equal(B @ put(x, device), R @ x)


@each_format
@each_value_dtype
def test_reductions_and_diagonals(format, dtype, device):
    for shape in SHAPES:
        S = untidy(shape, format, dtype)
        A, D = ours(S, device), S.toarray()
        for axis in (None, 0, 1, -1, -2):
            assert_equal(A.sum(axis), D.sum(axis))
        for k in (0, 2, -3, 500, -500):
            assert_equal(A.diagonal(k), D.diagonal(k))
            assert_same_storage(um.sparse.tril(A, k), sp.tril(S, k))
            assert_same_storage(um.sparse.triu(A, k, "csr"), sp.triu(S, k, "csr"))
        assert_equal(A.trace(1), D.trace(1))
        assert A.count_nonzero() == np.count_nonzero(D)
    S = untidy((16, 8), format, dtype)
    for axis in (None, 0, 1):
        assert_equal(ours(S, device).mean(axis), S.toarray().mean(axis))


def test_a_long_float32_sum_stays_accurate(device):
    A = um.sparse.csr_array(put(np.full((1, 1 << 20), 0.1, "float32"), device))
    assert np.sum(A) == pytest.approx(0.1 * (1 << 20), rel=1e-5)


@each_format
def test_indexing(format, device):
    S = untidy((12, 9), format)
    A, D = ours(S, device), S.toarray()
    for key in [
        np.s_[2:7],
        np.s_[::-2, 1::3],
        np.s_[:, :],
        np.s_[5:2],
        np.s_[[0, 0, -1]],
        np.s_[..., [8, 1]],
        np.s_[np.arange(12) < 3, 2:],
        np.s_[[], :],
        np.ix_([4, 0], [1, 2, 1]),
    ]:
        assert A[key].format == format
        assert_equal(A[key].toarray(), D[key])
    assert [A[0, j] for j in range(-9, 0)] == list(D[0])


@each_format
@each_value_dtype
@pytest.mark.parametrize("lower", [True, False], ids=["lower", "upper"])
def test_triangular_solves(format, dtype, lower, device):
    """The other triangle is passed over, and duplicates on the diagonal add up."""
    R = untidy((24, 24), "coo", dtype)
    off, steps = R.row != R.col, np.tile(np.arange(24), 2)
    coordinates = np.r_[R.row[off], steps], np.r_[R.col[off], steps]
    S = sp.coo_array((np.r_[R.data[off], np.ones(48, dtype)], coordinates), shape=R.shape)
    A = ours(S.asformat(format), device)
    for columns, unit in itertools.product([(), (5,)], [False, True]):
        T = (np.tril if lower else np.triu)(S.toarray()) - unit * np.eye(24, dtype=dtype)
        x = numbers((24, *columns), dtype)
        b = put(T @ x, device)
        assert_equal(um.sparse.spsolve_triangular(A, b, lower, unit_diagonal=unit), x)
        assert_equal(b, T @ x)
        um.sparse.spsolve_triangular(A, b, lower, unit_diagonal=unit, alpha=2, out=b)
        assert_equal(b, 2 * x)


def test_results_are_the_same_bits_each_time(device):
    S = untidy((2000, 2000), "coo", "float32", entries=60000)
    S.data = np.random.default_rng(0).standard_normal(S.nnz, "float32")
    x = put(np.random.default_rng(1).standard_normal(2000, "float32"), device)

    def compute():
        A = ours(S, device)
        return [on_host(y).tobytes() for y in (A @ x, A.T @ x, (A @ A).data)]

    assert compute() == compute()
