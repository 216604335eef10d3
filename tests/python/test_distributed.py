"""um.distributed on dense arrays."""

import pickle

import numpy as np
import pytest
import torch

import rank_programs as programs
import unmoat as um
from rank_programs import same, values
from ranks import each_count, on_processes, on_threads

X = np.ones((2, 3), np.float32)


@each_count
@pytest.mark.parametrize("kind", ["numpy", "torch", "own"])
def test_every_method_and_op(ranks, kind):
    def program(comm):
        programs.every_method(comm, kind, "cpu")
        programs.every_op(comm, kind, "cpu")

    on_threads(ranks, program)


@pytest.mark.parametrize("kind", ["numpy", "torch", "own"])
def test_every_dtype(kind):
    on_threads(
        3, lambda comm: [programs.every_method(comm, kind, "cpu", d) for d in programs.DTYPES]
    )


@pytest.mark.parametrize("kind", ["numpy", "torch"])
def test_ranks_whose_layouts_differ(kind):
    on_threads(3, programs.layouts, kind, "cpu")


def test_three_processes():
    on_processes(3, programs.every_method, "numpy", "cpu")


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["torch", "cupy", "own"])
def test_workers_forked_after_the_import_find_the_gpu(kind):
    if kind == "cupy":
        pytest.importorskip("cupy")
    for info in on_processes(2, programs.on_the_gpu, kind):
        assert (info["device"], info["device_engine"]) == ("cuda:0", "channels")


def test_opencl_arrays_are_staged_and_the_communicator_says_so(opencl):
    def program(comm):
        assert comm.info()["device"] == "cpu"
        programs.every_method(comm, "own", opencl)
        programs.every_sparse_method(comm, "own", opencl, "csr")
        programs.every_method(comm, "numpy", "cpu")
        return comm.info()

    for info in on_threads(2, program):
        assert (info["device"], info["device_engine"]) == (opencl, "staged")
        assert info["note"]


def test_odd_arrays():
    def program(comm):
        empty, scalar = np.empty((0, 4), np.float32), np.array(comm.rank + 1.0)
        deep = np.ones((1,) * 9 + (2,), np.int8)
        misaligned = np.zeros(17, np.uint8)[1:].view(np.float64)
        misaligned[:] = 5
        conjugate = torch.tensor([1 + 2j]).conj()
        parameter = torch.ones(2, 3, requires_grad=True)
        for array in (empty, scalar, deep, misaligned, conjugate, parameter, parameter.T):
            comm.all_reduce(array, array)
        assert (scalar, deep.sum(), list(misaligned)) == (3, 4, [10, 10])
        assert conjugate.item() == 2 - 4j
        assert (parameter == 4).all()
        constant = np.broadcast_to(np.float32(7), 4) if comm.rank == 0 else np.zeros(4, np.float32)
        comm.broadcast(constant)
        same(constant, np.full(4, 7, np.float32))

    on_threads(2, program)


def test_count_takes_the_first_elements_and_leaves_the_rest():
    def program(comm):
        out = np.full((2, 3), -1.0, order="F")
        comm.all_gather(np.arange(5.0) + 10 * comm.rank, out, 2)
        same(out, np.array([[0.0, 1, 10], [11, -1, -1]]))

    on_threads(2, program)


def test_every_rank_has_the_bits_of_a_sum_in_rank_order():
    given = np.random.default_rng(0).standard_normal((4, 100_003), np.float32)

    def program(comm):
        out = np.empty_like(given[0])
        comm.all_reduce(given[comm.rank], out)
        same(out, given[0] + given[1] + given[2] + given[3])

    on_threads(4, program)


def test_info_and_closing():
    def program(comm):
        info = comm.info()
        assert (info["ranks"], info["rank"], info["machines"]) == (2, comm.rank, 1)
        assert (info["device"], info["cpu_engine"]) == ("cpu", "shared_memory")
        assert f"rank {comm.rank} of 2" in repr(comm)
        with pytest.raises(TypeError, match="cannot be copied"):
            pickle.dumps(comm)
        comm.wait()
        comm.close()
        with pytest.raises(ValueError, match="closed"):
            comm.barrier()

    on_threads(2, program)


BAD_CALLS = [
    (lambda c: c.all_reduce(X, X.copy(), "mean"), RuntimeError, "op is 'mean'"),
    (lambda c: c.all_reduce(X, X.copy(), "mean"), ValueError, "sum, prod, max, min, avg"),
    (lambda c: c.all_reduce(X * 1j, X * 1j, "max"), ValueError, "complex|c64"),
    (lambda c: c.all_reduce(X > 0, X > 0, "avg"), TypeError, "bool have no avg"),
    (lambda c: c.all_reduce(*[X.astype("float8_e5m2")] * 2), TypeError, "float8_e5m2 have no sum"),
    (lambda c: c.all_reduce(X.astype(">f4"), X.copy()), TypeError, "byte order"),
    (lambda c: c.all_reduce(X, X.astype("float64")), ValueError, "f64"),
    (lambda c: c.all_reduce(X.astype("uint8"), X > 0), ValueError, "uint8, but out_array has bool"),
    (lambda c: c.all_reduce(X, X[0].copy()), ValueError, "3"),
    (lambda c: c.all_reduce(X, np.broadcast_to(X, X.shape)), ValueError, "read-only"),
    (lambda c: c.all_reduce(X, None), ValueError, "out"),
    (lambda c: c.all_reduce("x", X.copy()), TypeError, "in_array is a str"),
    (lambda c: c.all_reduce(*[torch.eye(2).to_sparse()] * 2), TypeError, "strided"),
    (lambda c: c.broadcast(None), TypeError, "None"),
    (lambda c: c.broadcast(X.copy(), 2), ValueError, "root"),
    (lambda c: c.send(X, -1), ValueError, "-1"),
    (lambda c: c.all_gather(X, X.copy(), 4), ValueError, "out_array has 6 elements.*8"),
    (lambda c: c.reduce_scatter(X, X.copy(), -1), ValueError, "count"),
    (lambda c: c.scatter(X.T, X[0].copy()), RuntimeError, r"shape \(3, 2\).*to be 2"),
    (lambda c: c.gather(X[0], X.T.copy()), RuntimeError, "first dimension"),
    (lambda c: c.all_to_all(X, X.T.copy()), RuntimeError, "out_array"),
    (lambda c: c.all_to_all(list(X), list(X)), TypeError, "stack dense arrays"),
    (lambda c: c.register(X), ValueError, "channels"),
]


def test_bad_calls_are_refused_and_the_communicator_goes_on():
    def program(comm):
        for call, error, message in BAD_CALLS:
            with pytest.raises(error, match=message):
                call(comm)
        array = values(comm.rank, 4)
        comm.all_reduce(array, array)
        same(array, values(0, 4) + values(1, 4))

    on_threads(2, program)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_devices": 0, "rank": 0}, "n_devices is 0"),
        ({"n_devices": 2, "rank": 2}, "rank is 2"),
        ({"n_devices": 2}, "both"),
        ({}, "mpiexec|torchrun"),
        ({"n_devices": 1, "rank": 0, "port": 70000}, "port is 70000"),
        ({"n_devices": 1, "rank": 0, "timeout": 0}, "timeout is 0"),
        ({"n_devices": 1, "rank": 0, "device": "tpu"}, "tpu"),
        ({"n_devices": 1, "rank": 0, "cpu_engine": "gloo"}, "gloo.*shared_memory"),
        ({"n_devices": 1, "rank": 0, "cpu_engine": "channels"}, "'channels'.*shared_memory"),
        ({"n_devices": 1, "rank": 0, "device_engine": "mpi"}, "'mpi'.*channels"),
    ],
)
def test_bad_options(arguments, message):
    with pytest.raises(ValueError, match=message):
        um.distributed.init_process_group(**{"device": "cpu", **arguments})
