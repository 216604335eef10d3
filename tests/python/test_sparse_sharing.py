"""Memory shared with other libraries, and analyses that must not outlive the structure."""

import copy
import gc

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import unmoat as um
from array_kinds import each_kind, on_host
from sparse_support import (
    arrays_of,
    assert_equal,
    assert_same_entries,
    assert_same_storage,
    each_format,
    numbers,
    ours,
    put,
    untidy,
)
from unmoat.sparse import _calls


def tidy(*arguments, **options):
    matrix = untidy(*arguments, **options)
    matrix.sum_duplicates()
    return matrix


def sharing(matrix, **options):
    return getattr(um.sparse, f"{matrix.format}_array")(matrix, **options)


@pytest.fixture
def analyses(monkeypatch):
    """The operations analysed so far."""
    made, analysis = [], _calls.Analysis
    monkeypatch.setattr(
        _calls, "Analysis", lambda *given: made.append(given[0]) or analysis(*given)
    )
    return made


def exercise(A, S, convert):
    """One of each operation, with dense operands that `convert` makes."""
    D, x = S.toarray(), numbers((12, 3), S.dtype)
    operand = convert(x)
    assert type(A @ operand) is type(operand)
    assert_equal(A @ operand, D @ x)
    assert_equal(convert(x.T.copy()) @ A, x.T @ D)
    assert_same_entries(A @ A.T - 2 * A, S @ S.T - 2 * S)
    assert_equal(A.tocsc().tocoo().toarray(), D)
    assert_equal(A.diagonal(-1), D.diagonal(-1))
    assert (A[0, 3], A.sum()) == (D[0, 3], D.sum())
    b = convert(np.tril(D, -1) @ x + x)
    assert_equal(um.sparse.spsolve_triangular(A, b, unit_diagonal=True), x)


@each_kind
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_each_kind_of_array(place, convert, dtype):
    S = untidy((12, 12), dtype=dtype)
    parts = tuple(convert(array.copy(), place) for array in arrays_of(S)[::-1])
    exercise(um.sparse.csr_array(parts, shape=S.shape), S, lambda x: convert(x, place))


def test_opencl(opencl):
    S = untidy((12, 12), dtype="float32")
    A = um.sparse.csr_array(S, device=opencl)
    exercise(A, S, lambda x: um.to_device(x, opencl))
    assert_same_storage(A.to_device("cpu"), S)
    with pytest.raises(ValueError, match=opencl):
        A @ np.ones(12, "float32")


def test_lazy_and_misaligned_views(device):
    S, x = untidy((12, 12), dtype="complex64"), numbers(12, "complex64")
    A = ours(S, device)
    assert_equal(A @ torch.tensor(x, device=device).conj(), S @ x.conj())
    if device == "cpu":
        split = np.zeros(25, "float32")[1:].view("complex64")
        split[:] = x
        assert_equal(A @ split, S @ x)
        assert_equal(A @ x[::-1], S @ x[::-1])


@each_format
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_scipy_shares_both_ways(format, index_dtype):
    S = untidy((12, 9), format, index_dtype=index_dtype)
    for A, shared in [
        (sharing(S), True),
        (sharing(S, copy=True), False),
        (sharing(S, dtype="f4"), False),
    ]:
        for given, back in zip(arrays_of(S), arrays_of(A.T.T.to_scipy()), strict=True):
            assert np.shares_memory(given, back) == shared


@each_format
def test_torch_shares_both_ways(format, device):
    S = tidy((12, 9), format)
    A = ours(S, device)
    tensor = A.to_torch()
    assert tensor.layout == getattr(torch, f"sparse_{format}")
    B = type(A)(tensor)
    B.data *= 2
    assert_same_storage(A, 2 * S)
    assert_equal(tensor.to_dense(), 2 * S.toarray())
    S = untidy((12, 9), format)
    assert_equal(ours(S, device).to_torch().to_dense(), S.toarray())


@pytest.mark.cuda
@each_format
@pytest.mark.parametrize("place", ["cuda:0", torch.device("cuda", 0)], ids=["own", "torch"])
def test_cupy_shares_both_ways(format, place):
    cupy = pytest.importorskip("cupy")
    S = tidy((12, 9), format)
    A = sharing(S, device=place)
    theirs = A.to_cupy()
    B = sharing(theirs)
    assert isinstance(B.data, cupy.ndarray)
    B.data *= 2
    assert_same_storage(A, 2 * S)
    assert_equal(B.to_torch().to_dense(), 2 * S.toarray())
    tensor = A.to_torch()
    del A, B
    gc.collect()
    assert_equal(theirs.data, 2 * S.data)
    assert_equal(tensor.to_dense(), 2 * S.toarray())


@each_format
def test_a_loop_analyses_once_and_sees_new_values(format, device, analyses):
    S, x = untidy((30, 30), format), numbers(30)
    A = ours(S, device)
    for step in range(4):
        assert_equal(A.T @ put(x, device), S.T @ x)
        assert_equal(put(x, device) @ A, x @ S)
        assert_equal(A @ put(x, device), S @ x)
        S.data[:] = numbers(S.nnz, seed=step)
        if step % 2:
            A.data[:] = put(S.data, device)
        else:
            A.data = put(S.data.copy(), device)
    assert len(analyses) == 2


@pytest.mark.cuda
@pytest.mark.parametrize("place", [0, 5_000_001, -1])
def test_one_new_value_is_seen_where_the_analysis_has_copied_them(place):
    size, entries = 2**20, 2**24 + 3  # scattered, and beyond the cache
    rows, columns = torch.randint(size, (2, entries), device="cuda")
    A = um.sparse.coo_array((torch.ones(entries, device="cuda"), (rows, columns)), (size, size))
    x, counts = torch.ones(size, device="cuda"), torch.bincount(rows, minlength=size).float()
    assert torch.equal(A @ x, counts)
    A.data[place] = 2
    counts[rows[place]] += 1
    assert torch.equal(A @ x, counts)


@each_format
def test_a_sorted_matrix_of_scipy_is_analysed_once(format, analyses):
    A = sharing(tidy((30, 30), format))
    for _ in range(3):
        A.T @ numbers(30)
    assert len(analyses) == 1


def test_a_result_that_is_refilled_keeps_its_analysis(device, analyses):
    S = untidy((30, 30))
    A, B = ours(S, device), ours(S, device)
    out = um.sparse.spgemm(A, B.T)
    for _ in range(3):
        um.sparse.spgemm(A, B.T, out=out)
    assert len(analyses) == 2
    for matrix in (A, B):
        reverse_in_place(matrix)
    assert_equal(um.sparse.spgemm(A, B.T, out=out).toarray(), (S @ S.T).toarray())
    assert len(analyses) == 3


def reverse_in_place(A):
    indices = A.col if A.format == "coo" else A.indices
    indices[:] = 29 - indices


def assign_reversed(A):
    name = "col" if A.format == "coo" else "indices"
    setattr(A, name, 29 - getattr(A, name))


@each_format
@pytest.mark.parametrize(
    "change",
    [
        reverse_in_place,
        assign_reversed,
        um.sparse.sparray.sort_indices,
        um.sparse.sparray.sum_duplicates,
        um.sparse.sparray.eliminate_zeros,
    ],
)
def test_changing_the_structure_drops_analyses(format, change, device):
    x = numbers(30)
    for S in (untidy((30, 30), format), tidy((30, 30), format)):
        A = ours(S, device)
        earlier = A.T
        for _ in range(2):
            for B in (A, A.T, earlier):
                y = B @ put(x, device)
                assert_equal(y, B.copy().to_scipy() @ x)
            change(A)


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("method", ["sort_indices", "sum_duplicates", "eliminate_zeros"])
@pytest.mark.parametrize("make", [untidy, tidy])
@pytest.mark.parametrize("direction", ["borrowed", "lent"])
def test_scipy_may_tidy_shared_arrays_in_place(format, method, make, direction):
    S, x = make((30, 30), format), numbers(30)
    D, A = S.toarray(), sharing(S, copy=direction == "lent")
    transpose, b = A.T, np.tril(D, -1) @ x + x
    for _ in range(2):
        assert_equal(A @ x, D @ x)
        assert_equal(transpose @ x, D.T @ x)
        assert_equal(um.sparse.spsolve_triangular(A, b, unit_diagonal=True), x)
        assert_equal(A.tocoo().toarray(), D)
        S = A.to_scipy() if direction == "lent" else S
        getattr(S, method)()
    assert (A.nnz, A.has_sorted_indices) == (S.nnz, S.has_sorted_indices)


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_scipy_may_sort_arrays_that_are_shared_in_part(format):
    S, integers, x = untidy((30, 30), format), untidy((30, 30), format, "int64"), numbers(30)
    D, assigned = S.toarray(), sharing(S)
    assigned.data = S.data.copy()
    matrices = [sharing(S.tocoo(copy=False)), sharing(integers), assigned]
    for _ in range(2):
        for A in matrices:
            assert_equal(A @ x, D @ x)
            assert_equal(A.T @ x, D.T @ x)
        S.sort_indices()
        integers.sort_indices()


ASSIGNMENTS = {
    "data": lambda A: setattr(A, "data", A.data.copy()),
    "view": lambda A: setattr(A, "data", A.data[:]),
    "indices": lambda A: setattr(A, "indices", A.indices.astype("int64")),
    "indptr": lambda A: setattr(A, "indptr", A.indptr.copy()),
    "read": lambda A: setattr(A, "data", A.data + 0 * A.indices),
}


def pair(link, S):
    """One of ours, and a way to one of SciPy's that has the same arrays."""
    A = sharing(S, copy=link != "borrowed")
    if link == "transposed":
        return A.T.T, A.to_scipy
    if link == "lent":
        S = A.to_scipy()
    elif link == "read":
        S = type(S)((A.data, A.indices, A.indptr), shape=A.shape)
    elif link == "assigned":
        A.indptr, A.indices, A.data = arrays_of(S)
        assert A.nnz == S.nnz
    return A, lambda: S


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("link", ["borrowed", "lent", "transposed", "read", "assigned"])
@pytest.mark.parametrize("assign", ASSIGNMENTS.values(), ids=ASSIGNMENTS)
def test_assigning_one_array_ends_the_sharing_of_all(format, link, assign):
    x = numbers(30)
    for method in ("sort_indices", "sum_duplicates", "eliminate_zeros", "__abs__"):
        unsorted = untidy((30, 30), format)
        for S in (unsorted.sorted_indices(), tidy((30, 30), format), unsorted):
            D, (A, theirs) = S.toarray(), pair(link, S)
            assign(A)
            assert_equal(A @ x, D @ x)
            getattr(theirs(), method)()
            assert_equal(A @ x, D @ x)
            assert_equal(A.toarray(), D)


@pytest.mark.parametrize("names", [("data", "indices", "indptr"), ("indptr", "indices", "data")])
@pytest.mark.parametrize("entries", [120, 50])
def test_all_three_arrays_may_be_assigned_from_one_matrix(names, entries):
    A, S = sharing(untidy((30, 30))), untidy((30, 30), seed=1, entries=entries)
    for name in names:
        setattr(A, name, getattr(S, name))
    S.sum_duplicates()
    assert_same_storage(A, S)


@pytest.mark.parametrize("assigned", [0, 1])
def test_refilling_spares_a_matrix_with_values_of_its_own(assigned, device):
    eye, flip = (ours(sp.csr_array(D), device) for D in (np.eye(2), np.eye(2)[::-1]))
    C = um.sparse.add(eye, eye)
    D = copy.copy(C)
    (C, D)[assigned].data = put(np.array([7.0, 8]), device)
    um.sparse.add(flip, flip, out=C)
    assert_equal(C.toarray(), 2 * np.eye(2)[::-1])
    assert_equal(D.toarray(), np.diag([7.0, 8] if assigned else [2.0, 2]))


@each_format
@pytest.mark.parametrize("read", [False, True])
def test_a_loop_of_assignments_copies_the_structure_once(format, read, analyses):
    S, x = tidy((30, 30), format), numbers(30)
    A, held = sharing(S), []
    if read:
        arrays_of(A)
    for step in range(4):
        A.data = values = step * S.data
        assert A.data is values
        assert_equal(A.T @ x, step * S.T @ x)
        held.append(A._stored.raw.inner)
    assert len(analyses) == 1
    assert all(inner is held[0] for inner in held)


@pytest.mark.cuda
def test_an_analysis_serves_other_streams_and_graphs():
    S, x = untidy((50000, 50000), "csc", entries=1 << 21), numbers(50000)
    A, operand = ours(S, "cuda"), put(x, "cuda")
    torch.cuda.synchronize()
    results = []
    for stream in (torch.cuda.Stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            if not results:
                torch.cuda._sleep(1 << 26)
            results.append(A @ operand)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = A @ operand
    operand *= 2
    graph.replay()
    for result in (*results, captured / 2):
        np.testing.assert_array_equal(on_host(result), S @ x)


def test_scipys_matrices_are_operands_too():
    S, R = untidy((12, 12)), untidy((12, 12), seed=1)
    A = ours(S)
    assert_same_entries(A @ R, S @ R)
    assert_same_entries(sp.csr_array(R) @ A, R @ S)
    assert_same_entries(R - A, R - S)
