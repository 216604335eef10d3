"""A CuPy program of two ranks: cupy_ranks.py (cupy | VERSION) (fork | mpi). Each prints a line."""

import contextlib
import multiprocessing
import sys

import numpy as np
import pytest

import unmoat as um
from cupy_stand_in import stand_in
from cupy_support import adapted, assert_close, dense, host, matrix


def same(result, expected):
    np.testing.assert_array_equal(host(result), expected, strict=True)


def dense_arrays(cp, comm):
    rank, other = comm.rank, 1 - comm.rank
    data = np.arange(24, dtype="f").reshape(2, 2, 6)  # by rank, and then by block

    def given(x):
        return cp.put(x, "C")

    def result(name, source, shape, *arguments):
        out = given(np.zeros(shape, "f"))
        assert getattr(comm, name)(given(source), out, *arguments) is None
        return out

    own = data[rank]
    for op in ("sum", "prod", "max", "min"):
        same(result("all_reduce", own, (2, 6), op), getattr(data, op)(0))
    same(result("reduce", own, (2, 6), 1, "sum"), data.sum(0) * rank)
    same(result("reduce_scatter", own, 6, 6, "sum"), data.sum(0)[rank])
    same(result("all_gather", own, (2, 6), 6), data[:, 0])
    same(result("send_recv", own, (2, 6), other), data[other])
    same(result("scatter", own, 6, 1), data[1, rank])
    same(result("gather", own, (2, 2, 6), 1), data * rank)
    same(result("all_to_all", own, (2, 6)), data[:, rank])
    for dtype in "bBiIlLqQefdFD":
        x = given(own.astype(dtype))
        comm.broadcast(x, 1)
        same(x, data[1].astype(dtype))
    x = given(own)
    (comm.recv if rank else comm.send)(x, other)
    same(x, data[0])
    columns = cp.put(np.zeros((2, 12), "f"), "F")
    comm.all_gather(cp.put(own, "F"), columns, own.size)
    same(columns, np.hstack(data))


def sparse_matrices(cp, comm):
    for format in ("csr", "csc", "coo"):
        both = [matrix(np.float32, 7, 7, format, seed) for seed in range(2)]
        own, out, gathered = cp.put(both[comm.rank]), cp.put(matrix(np.float32, 1, 2, format)), []
        for op, expected in (("sum", both[0] + both[1]), ("prod", both[0] @ both[1])):
            comm.all_reduce(own, out, op)
            assert_close(out, expected)
        comm.all_gather(own, gathered, 0)
        for found, expected in zip(gathered, both, strict=True):
            assert type(found) is type(own)
            assert_close(found, expected)


def refusals(cp, comm):
    x, z = cp.put(dense(np.float32, 4, 4)), cp.put(dense(np.complex64, 4))
    a, short = cp.put(matrix(np.float32, 4, 4)), cp.put(np.zeros(4, np.int16))
    for error, message, name, arguments in (
        (RuntimeError, "contiguous", "all_reduce", (x[::2, ::2], x[::2, ::2], "sum")),
        (RuntimeError, "avg", "all_reduce", (x, x, "avg")),
        (RuntimeError, "first dimension", "scatter", (x, x, 0)),
        (ValueError, "complex", "all_reduce", (z, z, "prod")),
        (ValueError, "sum or prod", "reduce", (a, a, 0, "max")),
        (TypeError, "int16", "broadcast", (short, 0)),
    ):
        with pytest.raises(error, match=message):
            getattr(comm, name)(*arguments)


def disagreement(cp, comm):
    def call():
        x = cp.put(np.zeros(4 + comm.rank, "f"))
        comm.all_reduce(x, x, "sum")
        host(x)  # a GPU's fault is raised by the next call
        comm.all_reduce(x, x, "sum")

    with pytest.raises(um.Error, match="disagree"):
        call()


def be_rank(cp, rank):
    from cupyx.distributed import NCCLBackend, init_process_group

    comm = init_process_group(2, rank, use_mpi=True)
    assert type(comm) is NCCLBackend
    assert comm.rank == rank
    for scenario in (refusals, dense_arrays, sparse_matrices):
        scenario(cp, comm)
        comm.barrier()
        comm.stop()
    second = init_process_group(2, rank, use_mpi=True)
    um.cupy.uninstall()
    dense_arrays(cp, second)
    disagreement(cp, comm)
    sys.stdout.write(f"rank {rank} is done\n")


def main(library, start):
    with contextlib.nullcontext() if library == "cupy" else stand_in(library), adapted() as cp:
        if start == "mpi":
            from mpi4py import MPI

            be_rank(cp, 1 - MPI.COMM_WORLD.Get_rank())
            return
        sys.modules["mpi4py"] = None
        fork = multiprocessing.get_context("fork")
        workers = [fork.Process(target=be_rank, args=(cp, rank)) for rank in range(2)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()


if __name__ == "__main__":
    main(*sys.argv[1:])
