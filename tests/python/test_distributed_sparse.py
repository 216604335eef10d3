"""um.distributed on sparse matrices."""

import numpy as np
import pytest
import scipy.sparse

import unmoat as um
from rank_programs import every_sparse_method, matrix, same
from ranks import each_count, on_threads


@each_count
def test_every_method(ranks):
    on_threads(ranks, every_sparse_method, "own", "cpu", "csr")


@pytest.mark.parametrize("kind", ["own", "scipy_array", "scipy_matrix"])
@pytest.mark.parametrize(
    ("format", "dtype"), [("csr", "float64"), ("csc", "complex64"), ("coo", "complex128")]
)
def test_every_kind_and_format(kind, format, dtype):
    on_threads(3, every_sparse_method, kind, "cpu", format, dtype)


def test_every_rank_gets_the_same_bits_in_place():
    def given(rank):
        return scipy.sparse.random_array((40, 50), density=0.3, format="csr", rng=rank)

    def program(comm):
        a = given(comm.rank)
        comm.all_reduce(a, a, "avg")
        same(a.toarray(), (given(0) + given(1) + given(2) + given(3)).toarray() / 4)
        return a.indptr.tobytes(), a.indices.tobytes(), a.data.tobytes()

    assert len(set(on_threads(4, program))) == 1


def test_kinds_index_widths_and_empty_matrices_mix():
    def program(comm):
        wide = matrix(1)
        wide.indices, wide.indptr = wide.indices.astype("int64"), wide.indptr.astype("int64")
        a = [um.sparse.csr_array(wide), matrix(2), um.sparse.csr_array((6, 6), dtype="float32")]
        out = scipy.sparse.csr_matrix((1, 1), dtype="float32")
        comm.all_reduce(a[comm.rank], out)
        same(out.toarray(), (matrix(1) + matrix(2)).toarray())

    on_threads(3, program)


def test_a_product_of_matrices_takes_a_chain_of_shapes():
    chain = [matrix(3, shape=shape) for shape in [(2, 5), (5, 3), (3, 4)]]

    def program(comm):
        a = scipy.sparse.csr_matrix(chain[comm.rank], copy=True)
        comm.all_reduce(a, a, "prod")
        same(a.toarray(), (chain[0] @ chain[1] @ chain[2]).toarray())

    on_threads(3, program)


def test_a_receiver_forgets_its_old_order_and_shares_no_arrays():
    def program(comm):
        unsorted = scipy.sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3]), shape=(1, 3))
        out = matrix(1, dtype="float64")
        assert out.has_canonical_format
        comm.send_recv(unsorted, out, 0)
        assert not out.has_sorted_indices
        out.sum_duplicates()
        assert (list(out.data), list(unsorted.data)) == ([2, 4], [1, 2, 3])
        repeated, gathered = unsorted.tocoo(), []
        comm.gather(repeated, gathered)
        assert (gathered[0].nnz, repeated.nnz) == (2, 3)

    on_threads(1, program)


def _sum(comm, a):
    comm.all_reduce(a, a)


DISAGREEMENTS = [
    (lambda c, odd: _sum(c, matrix(1, dtype="float64" if odd else "float32")), "float64"),
    (lambda c, odd: _sum(c, matrix(1, "csc" if odd else "csr")), "csc"),
    (lambda c, odd: _sum(c, matrix(1, shape=(6, 6 + odd))), r"shape \(6, 7\)"),
    (lambda c, odd: c.broadcast(matrix(1), root=int(odd)), "root 1"),
    (lambda c, odd: c.all_reduce(matrix(1), matrix(1), "prod" if odd else "sum"), "prod"),
    (lambda c, odd: c.all_gather(matrix(1), []) if odd else _sum(c, matrix(1)), "all_gather"),
    (
        lambda c, odd: c.all_reduce(
            *[scipy.sparse.csr_matrix(matrix(1)) if odd else matrix(1)] * 2, "prod"
        ),
        "matrix prod",
    ),
]


def test_a_disagreement_is_an_error_on_every_rank_and_the_communicator_goes_on():
    def program(comm):
        for call, message in DISAGREEMENTS:
            with pytest.raises(um.Error, match=f"ranks disagree.*{message}"):
                call(comm, comm.rank == 2)
        if comm.rank < 2:
            call = comm.recv if comm.rank else comm.send
            with pytest.raises(um.Error, match=r"csr.*coo"):
                call(matrix(1, "coo" if comm.rank else "csr"), 1 - comm.rank)
            with pytest.raises(um.Error, match="receives none"):
                comm.send(matrix(1), 1 - comm.rank)
        every_sparse_method(comm, "own", "cpu", "csr")

    on_threads(3, program)


@pytest.mark.parametrize("method", ["all_gather", "recv"])
def test_dense_against_sparse_is_an_error_on_every_rank(method):
    def program(comm):
        words = np.zeros((3, 15), np.int64)  # the size of the sparse call's first message
        calls = {
            "all_gather": [
                lambda: comm.all_gather(matrix(1), []),
                lambda: comm.all_gather(words[0], words[1:]),
            ],
            "recv": [lambda: comm.send(matrix(1), 1), lambda: comm.recv(words[0], 0)],
        }
        with pytest.raises(um.Error, match="sparse matrices"):
            calls[method][comm.rank]()

    on_threads(2, program)


def _malformed():
    a = matrix(3)
    a.indices[0] = 6
    return a


REFUSALS = [
    (lambda c: c.all_reduce(matrix(1), matrix(1), "max"), ValueError, "sum, prod, avg"),
    (lambda c: c.all_reduce(matrix(1), matrix(1, "coo")), ValueError, "same format"),
    (lambda c: c.all_reduce(matrix(1), np.empty(3)), TypeError, "out_array is a ndarray"),
    (lambda c: _sum(c, matrix(1, dtype="int32")), TypeError, "int32"),
    (lambda c: _sum(c, matrix(1, "dok")), TypeError, "CSR, CSC or COO"),
    (lambda c: _sum(c, _malformed()), ValueError, "6"),
    (lambda c: c.all_to_all([matrix(1)], []), RuntimeError, "list of 2"),
    (lambda c: c.reduce_scatter(matrix(1), matrix(1), 1), ValueError, "list of 2"),
    (lambda c: c.all_gather(matrix(1), matrix(1), 1), TypeError, "must be a list"),
]


def test_one_ranks_bad_arguments_are_an_error_on_the_others():
    def program(comm):
        for call, error, message in REFUSALS:
            if comm.rank == 1:
                with pytest.raises(error, match=message):
                    call(comm)
            else:
                with pytest.raises(um.Error, match="rank 1 refused"):
                    _sum(comm, matrix(1))

    on_threads(2, program)


def test_a_received_structure_is_validated():
    def program(comm):
        if comm.rank == 0:
            comm.send(um.sparse.csr_array(_malformed(), validate=False), 1)
            return
        out = matrix(2)
        with pytest.raises(ValueError, match="from rank 0 is malformed"):
            comm.recv(out, 0)
        same(out.toarray(), matrix(2).toarray())

    on_threads(2, program)
