"""Constructors, conversions, and the arrays that a matrix is made of."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import unmoat as um
from sparse_support import (
    DTYPES,
    FORMATS,
    arrays_of,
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
from support import output_of


def classes(format):
    return getattr(um.sparse, f"{format}_array"), getattr(sp, f"{format}_array")


@each_format
@each_value_dtype
def test_constructors(format, dtype, device):
    mine, theirs = classes(format)
    C, dense = untidy((9, 7), "coo", dtype), numbers((9, 7), dtype)
    sources = [
        dense,
        dense.T,
        dense.tolist(),
        (4, 6),
        (0, 0),
        (C.data, C.coords),
        (C.data, np.array(C.coords)),
        C.todok(),
        sp.csr_matrix(C),
    ]
    sources += [untidy((9, 7), other, dtype) for other in FORMATS]
    if format != "coo":
        sources.append(arrays_of(untidy((9, 7), format, dtype))[::-1])
    for source in sources:
        A = mine(source, dtype=dtype, device=device)
        assert A.device.startswith(device)
        assert (A.ndim, A.size, um.sparse.issparse(A)) == (2, A.nnz, True)
        assert_same_entries(A, theirs(source, dtype=dtype))
        assert A.nnz == theirs(source).nnz
        assert_same_storage(mine(A), A.to_scipy())


def test_lists_go_to_the_device_of_data(device):
    A = um.sparse.csr_array((put(np.array([5.0, 7]), device), [0, 2], [0, 1, 2]))
    assert_equal(A @ [1, 1, 1], np.array([5.0, 7]))
    assert um.sparse.coo_array(([], ([], [])), shape=(2, 2), device=device).nnz == 0


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "int64", "uint64"])
def test_integers_become_float64(dtype, device):
    dense = abs(numbers((4, 5))).astype(dtype)
    for source in (dense, sp.csr_array(dense)):
        assert_equal(um.sparse.csr_array(source, device=device).toarray(), dense.astype(float))


@pytest.mark.parametrize(
    ("pointers", "indices", "expected"),
    [("i2", "u1", "int32"), ("i4", "i4", "int32"), ("i4", "i8", "int64"), ("u4", "i4", "int64")],
)
def test_index_dtypes(pointers, indices, expected, device):
    parts = [1.0, 2], np.array([2, 0], indices), np.array([0, 1, 2], pointers)
    S = um.sparse.csr_array(parts, device=device).tocsc().to_scipy()
    assert S.indices.dtype == S.indptr.dtype == expected
    assert S.toarray().tolist() == [[0, 0, 1], [2, 0, 0]]


@each_format
@each_value_dtype
def test_conversions_keep_the_order_that_scipy_does(format, dtype, device):
    for shape in [(37, 23), (0, 4), (4, 0)]:
        S = untidy(shape, format, dtype)
        A = ours(S, device)
        for other in FORMATS:
            assert_same_storage(A.asformat(other), S.asformat(other))
        assert_same_storage(A.T, S.T)
        assert_same_storage(A.conj(), S.conj())
        assert_equal(A.toarray(), S.toarray())
        assert_equal(A.todense(order="F"), S.toarray())
        out = put(np.full(shape, np.nan, dtype), device)
        assert_equal(A.toarray(out=out), S.toarray())


@each_format
@pytest.mark.parametrize("dtype", DTYPES[2:])
def test_astype(format, dtype, device):
    S = untidy((9, 7), format, "float32")
    A = ours(S, device)
    assert A.astype("float32", copy=False) is A
    assert_same_storage(A.astype(dtype), S.astype(dtype))
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_same_entries((A * (1 + 2j)).astype("float32"), S)


@each_format
@each_value_dtype
def test_tidying(format, dtype, device):
    S = untidy((37, 23), format, dtype)
    A = ours(S, device)
    assert (A.has_sorted_indices, A.has_canonical_format) == (False, False)

    entries = S.tocoo()
    order = np.lexsort(entries.coords if format == "csc" else entries.coords[::-1])
    assert_equal(A.sorted_indices().data, S.data[order])
    A.sort_indices()
    assert_equal(A.data, S.data[order])
    assert (A.has_sorted_indices, A.has_canonical_format) == (True, False)

    for method in ("sum_duplicates", "eliminate_zeros"):
        getattr(A, method)()
        getattr(S, method)()
        assert_same_storage(A, S)
    assert A.has_canonical_format

    A.eliminate_small(2)
    S.data[abs(S.data) <= 2] = 0
    S.eliminate_zeros()
    assert_same_storage(A, S)


@each_format
def test_copies_and_pickles(format, device):
    S = untidy((9, 7), format, "complex64", "int64")
    A = ours(S, device)
    copies = [
        A.copy(),
        copy.deepcopy(A),
        pickle.loads(pickle.dumps(A)),
        A.T.transpose(copy=True),
        A.conj().conj(),
    ]
    shallow = copy.copy(A)
    A *= 2
    for other in copies:
        assert other.device == A.device
        assert_same_storage(other, S)
    assert_same_storage(shallow, 2 * S)
    assert f"{format}_array of shape (9, 7) and dtype complex64, with {S.nnz} stored" in repr(A)


def test_arrays_may_be_assigned_one_by_one(device):
    A, R = ours(untidy((9, 7)), device), untidy((9, 7), seed=1, entries=50, index_dtype="int64")
    A.indptr, A.indices = put(R.indptr, device), put(R.indices, device)
    with pytest.raises(ValueError, match="indices has shape"):
        A.toarray()
    A.data = put(R.data, device)
    assert_same_storage(A, R)


def test_validation_may_be_waived(device):
    parts = [1.0], [7], [0, 1]
    A = um.sparse.csr_array(parts, shape=(1, 3), device=device, validate=False)
    with pytest.raises(ValueError, match="7"):
        A.check_format()
    S = untidy((9, 7))
    A = um.sparse.csr_array(S, device=device, validate=False)
    assert_same_entries(A + A, S + S)


def test_import_does_not_load_scipy():
    script = """
import sys, unmoat as um
print(*um.sparse.csr_array([[1, 2], [0, 3]]) @ [1, 1], "scipy" in sys.modules)
"""
    assert output_of("-c", script).split() == ["3.0", "3.0", "False"]
