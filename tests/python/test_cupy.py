"""cupyx.cusparse's functions on our kernels, against SciPy: on CuPy, and on stand-ins for it."""

import contextlib
import importlib
import pickle

import numpy as np
import pytest
import scipy.sparse

import unmoat.cupy
from cupy_stand_in import FUNCTIONS, stand_in
from cupy_support import DTYPES, adapted, assert_close, dense, host, matrix

each_dtype = pytest.mark.parametrize("dtype", DTYPES)
each_format = pytest.mark.parametrize("format", ["csr", "csc", "coo"])


@pytest.fixture(params=["13.6.0", "14.2.0", pytest.param("cupy", marks=pytest.mark.cuda)])
def cp(request):
    real = request.param == "cupy" and pytest.importorskip("cupy")
    with contextlib.nullcontext() if real else stand_in(request.param), adapted() as modules:
        yield modules


def test_install_is_idempotent_and_wholly_undone(cp):
    names = "_csc", "_index", "linalg._eigen", "linalg._iterative"
    owners = [importlib.import_module(f"cupyx.scipy.sparse.{name}") for name in names]
    owners += [cp.cusparse, cp.cusparse.MatDescriptor]
    unmoat.cupy.uninstall()
    before = [dict(vars(owner)) for owner in owners]
    unmoat.cupy.install()
    unmoat.cupy.install()
    assert all(dict(vars(owner)) != was for owner, was in zip(owners, before, strict=True))
    assert vars(cp.cusparse).keys() == before[-2].keys()
    assert all(getattr(cp.cusparse, name).__module__.startswith("unmoat") for name in FUNCTIONS)
    unmoat.cupy.uninstall()
    unmoat.cupy.uninstall()
    assert [dict(vars(owner)) for owner in owners] == before


def test_another_release_is_refused():
    with stand_in("15.0.0"), pytest.raises(RuntimeError, match=r"15\.0\.0; it must be 13 or 14"):
        unmoat.cupy.install()


def test_dropped_functions_are_available_and_unknown_ones_refused(cp):
    assert all(map(cp.cusparse.check_availability, ["csrmv", "csrgemm", "csrsm2", "dense2csr"]))
    with pytest.raises(ValueError, match="No available version"):
        cp.cusparse.check_availability("csrxyz")


def test_descriptors_differ_and_their_pickles_do_not_need_us(cp):
    first, second = (cp.cusparse.MatDescriptor.create() for _ in range(2))
    assert first.descriptor == first.descriptor != second.descriptor
    assert b"unmoat" not in pickle.dumps(first)
    assert isinstance(pickle.loads(pickle.dumps(first)).descriptor, int)


@each_dtype
@each_format
@pytest.mark.parametrize("transa", [False, True])
def test_products_with_dense_operands(cp, dtype, format, transa):
    a = matrix(dtype, 9, 7, format)
    op = a.T if transa else a
    x, y = dense(dtype, op.shape[1], 3), dense(dtype, op.shape[0], 3)
    expected = 2 * (op @ x) - y
    for name in ["spmv", "csrmv"][: 1 + (format == "csr")]:
        out = cp.put(y[:, 0])
        assert getattr(cp.cusparse, name)(cp.put(a), cp.put(x[:, 0]), out, 2, -1, transa) is out
        assert_close(out, expected[:, 0])
    for name in ["spmm", "csrmm", "csrmm2"][: 1 + 2 * (format == "csr")]:
        out = cp.put(y)
        assert getattr(cp.cusparse, name)(cp.put(a), cp.put(x), out, 2, -1, transa) is out
        assert_close(out, expected)
    made = cp.cusparse.spmm(cp.put(a), cp.put(x.T), beta=5, transa=transa, transb=True)
    assert made.flags.f_contiguous
    assert_close(made, op @ x)


def test_dtypes_promote_and_strided_vectors_are_read_as_such(cp):
    a, x = matrix(np.float32, 5, 4), dense(np.complex128, 8)
    assert_close(cp.cusparse.spmv(cp.put(a), cp.put(x)[::2]), a @ x[::2])


def test_an_empty_matrix_still_scales_y(cp):
    a, y = scipy.sparse.csr_matrix((3, 2)), dense(np.float64, 3)
    assert_close(cp.cusparse.spmv(cp.put(a), cp.put(np.ones(2)), cp.put(y), beta=2), 2 * y)


@each_dtype
def test_sums_and_products_of_matrices(cp, dtype):
    a, b, d = matrix(dtype, 6, 8), matrix(dtype, 8, 5), matrix(dtype, 6, 5)
    other, put, cusparse = matrix(dtype, 6, 8, seed=1), cp.put, cp.cusparse
    for result, expected in [
        (cusparse.csrgeam(put(a), put(other), 2, -1), 2 * a - other),
        (cusparse.csrgeam2(put(a), put(other)), a + other),
        (cusparse.spgemm(put(a), put(b), 2), 2 * a @ b),
        (cusparse.csrgemm2(put(a), put(b), put(d), 2, -1), 2 * a @ b - d),
        (cusparse.csrgemm(put(a.T.tocsr()), put(b.T.tocsr()), True, True), a @ b),
        (cusparse.spgemm(put(a), put(scipy.sparse.csr_matrix(b.shape, dtype=dtype))), 0 * d),
    ]:
        assert (result.format, result.has_canonical_format) == ("csr", True)
        assert_close(result, expected)


def test_64_bit_indices_are_kept_or_refused_and_never_narrowed(cp):
    a, b = cp.put(matrix(np.float64, 4, 4)), cp.put(matrix(np.float64, 4, 4, seed=1))
    expected = host(a) @ host(b)
    a.indices, a.indptr = a.indices.astype(np.int64), a.indptr.astype(np.int64)
    if cp.int64:
        assert_close(cp.cusparse.spgemm(a, b), expected)
        with pytest.raises(ValueError, match="int64"):
            cp.cusparse.csrgemm2(a, b)
    else:
        with pytest.raises(ValueError, match="needs 64-bit indices"):
            cp.cusparse.spgemm(a, b)


@each_dtype
@each_format
@pytest.mark.parametrize("transa", ["N", "T", "H"])
@pytest.mark.parametrize(("lower", "unit", "order"), [(True, False, "F"), (False, True, "C")])
def test_triangular_solves(cp, dtype, format, transa, lower, unit, order):
    a, b = matrix(dtype, 6, 6, format, diagonal=4), dense(dtype, 6, 2)
    t = (np.tril if lower else np.triu)(a.toarray())
    if unit:
        np.fill_diagonal(t, 1)
    expected = np.linalg.solve({"N": t, "T": t.T, "H": t.conj().T}[transa], 2 * b)
    options = 2, lower, unit, transa
    assert_close(cp.cusparse.spsm(cp.put(a), cp.put(b, order), *options), expected)
    x = cp.put(b, order)
    if format == "coo" or (format, transa, x.dtype.kind) == ("csc", "H", "c"):
        with pytest.raises(ValueError, match="CSC"):
            cp.cusparse.csrsm2(cp.put(a), x, *options)
    else:
        assert cp.cusparse.csrsm2(cp.put(a), x, *options) is None
        assert_close(x, expected)


@each_dtype
def test_ilu_of_a_full_matrix_is_its_lu(cp, dtype):
    full = dense(dtype, 5, 5) + 4 * np.eye(5, dtype=dtype)
    a = cp.put(scipy.sparse.csr_matrix(full))
    cp.cusparse.csrilu02(a)
    both = host(a).toarray()
    assert_close((np.tril(both, -1) + np.eye(5, dtype=dtype)) @ np.triu(both), full)


def test_a_bad_pivot_is_named_and_nothing_is_overwritten(cp):
    missing = scipy.sparse.csr_matrix(np.array([[2.0, 1], [4, 0]]))
    singular = scipy.sparse.csr_matrix(np.array([[2.0, 1], [4, 2]]))
    for given, message in ((missing, r"a\(1,1\) is missing"), (singular, r"u\(1,1\) is zero")):
        a = cp.put(given)
        with pytest.raises(ValueError, match=message):
            cp.cusparse.csrilu02(a)
        assert_close(a, given)
    b = cp.put(np.ones(2))
    with pytest.raises(ValueError, match="row 1"):
        cp.cusparse.csrsm2(cp.put(missing), b)
    assert_close(b, np.ones(2))


@pytest.mark.parametrize("dtype", [np.complex64, bool])
@pytest.mark.parametrize("by", ["r", "c"])
def test_coosort_is_stable_and_moves_the_values(cp, dtype, by):
    row, col, data = np.random.default_rng(0).integers(4, size=(3, 40), dtype=np.int32)
    a = cp.put(scipy.sparse.coo_matrix((data.astype(dtype), (row, col))))
    cp.cusparse.coosort(a, by)
    order = np.lexsort((col, row) if by == "r" else (row, col))
    for found, expected in zip((a.row, a.col, a.data), (row, col, data.astype(dtype)), strict=True):
        np.testing.assert_array_equal(host(found), expected[order])


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_compressed_sorts_keep_duplicates_in_order(cp, format):
    parts = np.arange(5.0), np.array([2, 0, 2, 1, 0], np.int32), np.array([0, 3, 3, 5], np.int32)
    a = cp.put(getattr(scipy.sparse, f"{format}_matrix")(parts, shape=(3, 3)))
    getattr(cp.cusparse, f"{format}sort")(a)
    assert (a.indices.tolist(), a.data.tolist()) == ([0, 2, 2, 0, 1], [1, 0, 2, 4, 3])


@each_dtype
@pytest.mark.parametrize("scale", [1, 0], ids=["some", "empty"])
def test_conversions(cp, dtype, scale):
    full = matrix(dtype, 5, 7).toarray() * scale
    csr, csc, coo = (cp.cusparse.denseToSparse(cp.put(full), f) for f in ("csr", "csc", "coo"))
    assert csr.nnz == csc.nnz == coo.nnz == np.count_nonzero(full)
    for name, *arguments in [
        *(("dense2csr", cp.put(full, "C")), ("dense2csc", cp.put(full, "C"))),
        *(("csr2csc", csr), ("csc2csr", csc), ("coo2csr", coo), ("coo2csc", coo)),
        *(("csr2coo", csr, csr.data, csr.indices), ("csc2coo", csc, csc.data, csc.indices)),
        *(("csr2dense", csr), ("csc2dense", csc), ("sparseToDense", coo)),
    ]:
        result = getattr(cp.cusparse, name)(*arguments)
        assert name.lower().endswith(getattr(result, "format", "dense"))
        assert_close(result, full)
    large = np.where(abs(full) > 0.9, full, 0)
    assert cp.cusparse.csr2csr_compress(csr, 0.9).nnz == np.count_nonzero(large)


def test_refusals_have_cupys_types(cp):
    a, x = cp.put(matrix(np.float64, 4, 4, diagonal=4)), cp.put(np.ones((4, 2)))
    csc, wide = cp.put(host(a).tocsc()), cp.put(matrix(np.float64, 3, 5))
    parts = np.ones(2), np.array([1, 0], np.int32), np.array([0, 2, 2, 2, 2], np.int32)
    unsorted = cp.put(scipy.sparse.csr_matrix(parts, shape=(4, 4)))
    asserted = ValueError if cp.int64 else AssertionError
    for error, message, name, *arguments in [
        (asserted, "canonical", "spmv", unsorted, x[:, 0]),
        (asserted, "canonical", "spgemm", a, unsorted),
        (asserted, "F-contiguous", "spmm", a, cp.put(np.ones((4, 2)), "C")),
        (asserted, "2-D", "spmm", a, x[:, 0]),
        (ValueError, "dimension mismatch", "spmm", wide, x),
        (ValueError, "dimension mismatch", "csrmv", a, x[:, 0], x[:3, 0]),
        (ValueError, "inconsistent shapes", "csrgeam2", a, wide),
        (ValueError, "mismatched shape", "csrgemm2", a, a, wide),
        (ValueError, "Unknown lower", "spsm", a, x, 1, "yes"),
        (ValueError, "sort_by", "coosort", cp.put(host(a).tocoo()), "x"),
        (TypeError, "unsupported type", "csrgeam", a, csc),
        (TypeError, "unsupported format", "denseToSparse", x, "dia"),
        (TypeError, "dtype mismatch", "spsm", a, x.astype(np.float32)),
        (TypeError, "must be CSR", "csrilu02", csc),
    ]:
        with pytest.raises(error, match=message):
            getattr(cp.cusparse, name)(*arguments)


@each_format
def test_the_solvers_product_follows_changed_values(cp, format):
    make = importlib.import_module("cupyx.scipy.sparse.linalg._iterative")._make_fast_matvec
    given, x = matrix(np.float64, 6, 6, format), dense(np.float64, 6)
    a = cp.put(given)
    matvec = make(a)
    a.data *= 2
    assert_close(matvec(cp.put(x)), 2 * given @ x)
    assert make(cp.put(given.toarray())) is None
