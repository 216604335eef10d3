"""Faults that users have reported in other sparse libraries, and mistakes that users make."""

import inspect
import re

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import unmoat as um
from array_kinds import on_host, to_jax
from sparse_support import assert_equal, each_format, put
from support import ROOT, output_of
from unmoat.sparse import coo_array, csc_array, csr_array


def test_over_two_billion_products_need_memory_only_for_the_result(device):
    script = f"""
import numpy as np, unmoat as um
A = um.sparse.csr_array(np.ones((1400, 1400), "float32"), device="{device}")
# ru_maxrss would start at the size of pytest itself.
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before = peak()
data = (A @ A).to_device("cpu").data
print(data.size, data.min(), data.max(), peak() - before)
"""
    size, least, most, kilobytes = map(float, output_of("-c", script).split())
    assert (size, least, most) == (1400 * 1400, 1400, 1400)
    assert kilobytes * 1024 < 16 * size * 8


def test_a_column_past_two_billion_survives(device):
    column = 2**31 + 5
    A = coo_array(([3.0], ([0], [column])), shape=(1, 2**31 + 8), device=device)
    for B in (A.tocsr().tocoo(), (A + A).tocoo(), A.T.tocsc().T.tocoo()):
        assert_equal(B.col, np.array([column], "int64"))
    narrow = np.zeros(1, "int32")
    assert coo_array(([3.0], (narrow, narrow)), shape=A.shape).col.dtype == "int64"


@pytest.mark.parametrize("size", [2**40, 2**48])
@pytest.mark.parametrize("format", ["csr", "coo"])
def test_an_element_of_a_very_wide_matrix(format, size, device):
    parts = [1.0, 2, 4, 8], ([0, 1, 0, 1], [5, size - 1, 5, 6])
    A = coo_array(parts, shape=(2, size), device=device).asformat(format)
    for row, column, value in [(0, 5, 5), (1, 5, 0), (1, 6, 8), (-1, -1, 2), (0, size - 1, 0)]:
        assert_equal(A[row, column], np.float64(value))
        assert_equal(A.T[column, row], np.float64(value))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "dia", "lil"])
def test_the_left_operand_says_what_a_star_means(format):
    D, E = np.array([[1.0, 2], [3, 4]]), np.array([[0.0, 1], [5, 2]])
    A, matrix = csr_array(E), sp.csr_matrix(D).asformat(format)
    assert_equal((matrix * A).toarray(), D @ E)
    assert_equal((A * matrix).toarray(), E * D)
    assert_equal((sp.csr_array(D) * A).toarray(), D * E)


def test_beta_without_its_matrix_changes_no_dtype():
    assert_equal(um.sparse.spgemm(wide(), wide().T, beta=1j).toarray(), np.full((2, 2), 3.0))


@pytest.mark.parametrize("factorise", [um.sparse.ilu0, um.sparse.ic0])
@pytest.mark.parametrize("trans", ["N", "T"])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_preconditioner_takes_a_jax_vector(factorise, trans, dtype):
    b = to_jax(np.array([8, 12], dtype), "cpu")
    x = factorise(np.array([[4, 2], [2, 5]], "float32")).solve(b, trans)
    assert type(x) is type(b)
    assert_equal(x, np.array([1, 2], dtype))
    assert_equal(b, np.array([8, 12], dtype))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_float64_with_jax_names_the_option(dtype):
    A, x = csr_array(np.eye(2)), to_jax(np.ones((2, 2), dtype), "cpu")
    with pytest.importorskip("jax").enable_x64(False):
        for call in (A.dot, A.multiply, A.__add__, A.__rmatmul__, um.sparse.ilu0(A).solve):
            with pytest.raises(TypeError, match="float64, for which JAX needs jax_enable_x64"):
                call(x)


def test_a_scalar_tensor_serves_where_no_gradient_is_wanted():
    with torch.no_grad():
        assert_equal((wide() * learned(2.0)).toarray(), np.full((2, 3), 2.0))


@pytest.mark.large
@pytest.mark.cuda
def test_over_two_billion_entries():
    """Its arrays take 26 GB."""
    entries, rows, device = 2**31 + 2**20, 2**10, "cuda"
    data = torch.ones(entries, device=device)
    indices = torch.zeros(entries, dtype=torch.int64, device=device)
    pointers = torch.arange(rows + 1, device=device) * (entries // rows)
    A = csr_array((data, indices, pointers), shape=(rows, 1))
    assert A.nnz == entries
    assert_equal(A @ torch.ones(1, device=device), np.full(rows, entries // rows, "float32"))


@pytest.mark.parametrize("validate", [True, False])
def test_padding_is_never_read(validate, device):
    parts = [5, 7, np.nan, np.nan], [0, 2, 77, 77], [0, 1, 2]
    A = csr_array(parts, shape=(2, 3), device=device, validate=validate)
    assert (A.nnz, on_host(A @ [1, 1, 1]).tolist()) == (2, [5, 7])
    with pytest.raises(ValueError, match="position 2 is 77"):
        coo_array((parts[0], ([0, 1, 1, 1], parts[1])), shape=(2, 3), device=device)


@each_format
@pytest.mark.parametrize("order", ["C", "F"])
def test_many_right_hand_sides_in_either_order(format, order, device):
    L = csr_array(put(np.array([[2.0, 0, 0], [1, 1, 0], [0, 3, 4]]), device)).asformat(format)
    B = put(np.array([[2.0, 4], [3, 3], [10, 11]], order=order), device)
    for matrix in (L, type(L)(L), L.copy()):
        assert on_host(um.sparse.spsolve_triangular(matrix, B)).tolist() == [[1, 2], [2, 1], [1, 2]]


@pytest.mark.parametrize(
    ("indices", "pointers", "message"),
    [
        ([0, 1, 2], [0, 2, 1, 3], "position 2 decreases"),
        ([0, 1, 2], [1, 1, 2, 3], "position 0 is 1"),
        ([0, 1, 2], [0, 1, 2, 4], "position 3 is 4"),
        ([0, 3, 2], [0, 1, 2, 3], "position 1 is 3"),
        ([0, 1, -1], [0, 1, 2, 3], "position 2 is -1"),
        ([0, 1, 2**32], [0, 1, 2, 3], "position 2 is 4294967296"),
    ],
)
def test_a_bad_structure_is_refused_with_its_position(indices, pointers, message, device):
    for kind in (csr_array, csc_array):
        with pytest.raises(ValueError, match=message):
            kind(([1.0, 2, 3], indices, pointers), shape=(3, 3), device=device)


def test_an_edit_that_breaks_the_structure_is_refused_each_time(device):
    A = csr_array(put(np.eye(3), device))
    A.indices[1] = 99
    for _ in range(2):
        with pytest.raises(ValueError, match="99"):
            A @ [1, 1, 1]
    A.indices[1] = 0
    assert on_host(A @ [1, 2, 3]).tolist() == [1, 1, 3]


def test_the_manual_gives_true_signatures():
    page = (ROOT / "docs/sparse.md").read_text()
    given = re.findall(r"^(?:\| )?`(\w+)\((.*?)\)`", page, re.MULTILINE)
    given = [(name, listed) for name, listed in given if name in um.sparse.__all__]
    assert len(given) == 10
    for name, listed in given:
        parameters = inspect.signature(getattr(um.sparse, name)).parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
        assert f"({listed})" == str(bare)


def wide():
    return csr_array(np.ones((2, 3)))


def learned(value):
    return torch.tensor(value, requires_grad=True)


def read_only(array):
    array.flags.writeable = False
    return array


X = np.ones(3)
MISTAKES = [
    (lambda: csr_array("text"), TypeError, "is a str"),
    (lambda: csr_array(X), ValueError, r"shape \(3,\); it must have two dimensions"),
    (lambda: csr_array((2, -1)), ValueError, r"shape is \(2, -1\)"),
    (lambda: csr_array((2, 2**48 + 1)), ValueError, r"from 0 to 2\*\*48"),
    (lambda: csr_array((2, 2), shape=(2.0, 2)), TypeError, "two integers"),
    (lambda: csr_array(wide(), shape=(3, 3)), ValueError, r"has shape \(2, 3\)"),
    (lambda: csr_array(wide(), dtype=int), TypeError, "dtype is int64"),
    (lambda: csr_array([["a"]]), TypeError, "U1"),
    (lambda: csr_array(np.ones((2, 2), np.longdouble)), TypeError, "float128"),
    (lambda: csr_array(np.ma.ones((2, 2))), TypeError, "masked"),
    (lambda: csr_array((X, [0, 1], [0, 2])), ValueError, r"indices has shape \(2,\)"),
    (lambda: csr_array((X, [0, 1, 2], [0, 3]), shape=(2, 3)), ValueError, "indptr has shape"),
    (lambda: csr_array((X, X, [0, 3])), TypeError, "indices has dtype float64"),
    (lambda: csr_array(([[1.0]], [0], [0, 1])), ValueError, "data has shape"),
    (lambda: coo_array((X, [0, 1, 2], [0, 3])), TypeError, "3 items is no form of coo_array"),
    (lambda: coo_array(([], ([], []))), ValueError, "pass shape="),
    (lambda: csr_array(wide(), device="tpu"), ValueError, "'tpu' is unknown"),
    (lambda: csr_array(torch.eye(2).to_sparse_bsr(1)), TypeError, "sparse_bsr"),
    (lambda: um.sparse.sparray((2, 2)), TypeError, "make a csr_array"),
    (lambda: wide() @ X[:2], ValueError, r"shapes \(2, 3\) and \(2,\)"),
    (lambda: X @ wide(), ValueError, r"shapes \(3,\) and \(2, 3\)"),
    (lambda: wide() @ np.ones((3, 3, 3)), ValueError, "cannot multiply"),
    (lambda: wide() @ wide(), ValueError, r"shapes \(2, 3\) and \(2, 3\)"),
    (lambda: wide() @ torch.ones(3, requires_grad=True), TypeError, "no gradients"),
    (lambda: wide() * learned(2.0), TypeError, "no gradients"),
    (lambda: wide().__rmul__(learned(2.0)), TypeError, "no gradients"),
    (lambda: wide().__imul__(learned(2.0)), TypeError, "no gradients"),
    (lambda: wide() / learned(2.0), TypeError, "no gradients"),
    (lambda: wide() + learned(0.0), TypeError, "no gradients"),
    (lambda: wide() + wide().T, ValueError, "inconsistent shapes"),
    (lambda: wide() * X[:2], ValueError, "inconsistent shapes"),
    (lambda: wide() * wide()[:1], NotImplementedError, "broadcast"),
    (lambda: wide() + 1, NotImplementedError, "scalar other than 0"),
    (lambda: wide() / wide(), NotImplementedError, "only by scalars"),
    (lambda: wide() != wide(), NotImplementedError, "comparisons"),
    (lambda: wide().__imul__(1j), TypeError, "cannot hold"),
    (lambda: wide().__setitem__((0, 0), 1), NotImplementedError, "assignment"),
    (lambda: wide()[0], NotImplementedError, "one dimension"),
    (lambda: wide()[[0], [1]], NotImplementedError, "np.ix_"),
    (lambda: wide()[2, 0], IndexError, "index 2 is out of range"),
    (lambda: wide()[0.5, 0], IndexError, "must be an integer"),
    (lambda: bool(wide()), ValueError, "ambiguous"),
    (lambda: wide().asformat("lil"), ValueError, "'lil' is not one of"),
    (lambda: wide().astype("f4", casting="safe"), TypeError, "'safe'"),
    (lambda: wide().sum(axis=2), ValueError, "axis is 2"),
    (lambda: wide().eliminate_small(np.nan), ValueError, "tolerance is nan"),
    (lambda: wide().toarray(out=np.ones((3, 2))), ValueError, "shape"),
    (lambda: setattr(wide(), "data", torch.ones(6)), ValueError, "must be a ndarray"),
    (lambda: um.sparse.spmv(X, X), TypeError, "A is a ndarray"),
    (lambda: um.sparse.spmm(wide(), X), ValueError, "spmm a matrix"),
    (lambda: um.sparse.spmv(wide(), X, beta=1), ValueError, "no `out`"),
    (lambda: um.sparse.spmv(wide(), X, alpha="2"), TypeError, "must be numbers"),
    (lambda: um.sparse.spmv(wide(), X, alpha=1j, out=np.ones(2)), TypeError, "complex128"),
    (lambda: um.sparse.spmv(wide(), X, out=np.ones(3)), ValueError, "shape"),
    (lambda: um.sparse.spmv(wide(), X, out=X[:2]), ValueError, "overlaps"),
    (lambda: um.sparse.spmv(wide(), X, out=read_only(np.ones(2))), ValueError, "read-only"),
    (lambda: um.sparse.spmv(wide(), X, kernel="nonesuch"), ValueError, "nonesuch"),
    (lambda: um.sparse.add(A := wide(), A, out=A), ValueError, "not be one of the operands"),
    (lambda: um.sparse.add(wide(), wide(), out=wide().T), ValueError, "out must be a csr"),
    (lambda: um.sparse.spgemm(wide(), wide().T, wide()), ValueError, "inconsistent shapes"),
    (lambda: um.sparse.sddmm(np.ones((2, 4)), np.ones((5, 3)), wide()), ValueError, "shape"),
    (lambda: um.sparse.spsolve_triangular(wide(), X), ValueError, "must be square"),
    (lambda: um.sparse.spsolve_triangular(np.eye(2), X), ValueError, r"b has shape \(3,\)"),
    (lambda: um.sparse.ic0([[1, 2], [2, 1]]), np.linalg.LinAlgError, "row 1 is"),
    (lambda: um.sparse.ilu0([[1, 2], [2, 4]]), np.linalg.LinAlgError, "row 1 is"),
    (lambda: um.sparse.mmread("nonesuch.mtx"), FileNotFoundError, "nonesuch"),
]


@pytest.mark.filterwarnings("ignore:Sparse BSR")
@pytest.mark.parametrize(("call", "error", "message"), MISTAKES)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
