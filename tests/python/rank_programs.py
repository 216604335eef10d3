"""What each rank of um.distributed does and checks, for any kind of array."""

import functools
import operator

import numpy as np
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_array_equal

import unmoat as um

FLOATS = ["float16", "bfloat16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [*FLOATS, *INTEGERS, "complex64", "complex128", "bool"]


def put(kind, device, host):
    """A copy."""
    if kind == "own":
        return um.to_device(host, device)
    if kind == "torch":
        bits = torch.tensor(np.array(host, order="C").reshape(-1).view(np.uint8), device=device)
        return bits.view(getattr(torch, host.dtype.name)).view(host.shape)
    return __import__(kind).array(host, order="C")


def get(array):
    return um.to_device(array, "cpu").numpy()


def same(array, expected):
    assert_array_equal(get(array), expected, strict=True)


def values(rank, shape, dtype="float32"):
    """Small, so that sums over eight ranks are exact in every dtype."""
    rng = np.random.default_rng(rank)
    drawn = rng.integers(0, 2 if dtype == "bool" else 8, shape)
    return (drawn + 1j * rng.integers(0, 8, shape) if "complex" in dtype else drawn).astype(dtype)


def every_method(comm, kind, device, dtype="float32"):
    ranks, rank, root = comm.ranks, comm.rank, comm.ranks // 2
    stacks = np.stack([values(r, (ranks, 3, 5), dtype) for r in range(ranks)])
    blocks = stacks[:, 0]
    stack, block = (put(kind, device, array[rank]) for array in (stacks, blocks))

    def check(call, expected, root=rank):
        out = put(kind, device, np.zeros_like(expected))
        assert call(out) is None
        same(out, expected if rank == root else np.zeros_like(expected))

    total = functools.reduce(operator.add, stacks)
    check(lambda out: comm.all_reduce(stack, out), total)
    check(lambda out: comm.reduce(stack, out, root), total, root)
    check(lambda out: comm.reduce_scatter(stack, out, 15), total[rank])
    check(lambda out: comm.all_gather(stack, out, 15), blocks)
    check(lambda out: comm.all_gather(block, out), blocks)
    check(lambda out: comm.scatter(stack, out, root), stacks[root, rank])
    check(lambda out: comm.gather(block, out, root), blocks, root)
    check(lambda out: comm.all_to_all(stack, out), stacks[:, rank])
    check(lambda out: comm.send_recv(block, out, ranks - 1 - rank), blocks[ranks - 1 - rank])
    comm.barrier()
    if rank:
        check(lambda out: comm.recv(out, rank - 1), blocks[rank - 1])
    if rank + 1 < ranks:
        comm.send(block, rank + 1)
    same(stack, stacks[rank])
    comm.broadcast(block, root)
    same(block, blocks[root])
    comm.all_reduce(stack, stack)
    same(stack, total)


def every_op(comm, kind, device):
    given = np.stack([values(rank, 33) % 3 + 1 for rank in range(comm.ranks)])
    expected = {op: getattr(given, op)(axis=0) for op in ("sum", "prod", "max", "min")}
    for op, result in {**expected, "avg": given.sum(axis=0) / np.float32(comm.ranks)}.items():
        array = put(kind, device, given[comm.rank])
        comm.all_reduce(array, array, op)
        same(array, result)


def layouts(comm, kind, device, **options):
    """Each rank lays out its input and its output in another way."""
    arrangements = [
        lambda host: put(kind, device, host),
        lambda host: put(kind, device, host.T).T,
        lambda host: put(kind, device, host.repeat(2, axis=1))[:, ::2],
    ]
    given = np.stack([values(rank, (comm.ranks, 6)) for rank in range(comm.ranks)])
    for turn in range(3):
        source = arrangements[(comm.rank + turn) % 3](given[comm.rank])
        target = arrangements[(comm.rank + 2 * turn) % 3](np.zeros_like(given[0]))
        comm.wait(0)
        comm.all_to_all(source, target, **options)
        comm.all_reduce(source, source, **options)
        comm.wait()
        same(target, given[:, comm.rank])
        same(source, given.sum(axis=0))


def matrix(seed, format="csr", shape=(6, 6), dtype="float32"):
    dense = values(seed, shape, dtype) * (values(seed + 100, shape) < seed % 4 + 1)
    return getattr(scipy.sparse, f"{format}_array")(dense)


def as_sparse(kind, device, a):
    """`kind` is "own", or a library and the end of its class names, as in "scipy_matrix"."""
    if kind == "own":
        return getattr(um.sparse, f"{a.format}_array")(a, device=device, copy=True)
    library, suffix = kind.split("_")
    if library == "scipy":
        return getattr(scipy.sparse, f"{a.format}_{suffix}")(a, copy=True)
    import cupyx.scipy.sparse

    return getattr(cupyx.scipy.sparse, f"{a.format}_{suffix}")(a)


def every_sparse_method(comm, kind, device, format, dtype="float32"):
    ranks, rank, root = comm.ranks, comm.rank, comm.ranks // 2
    table = [
        [matrix(r * ranks + c, format, dtype=dtype) for c in range(ranks)] for r in range(ranks)
    ]
    firsts = [row[0] for row in table]
    row = [as_sparse(kind, device, a) for a in table[rank]]
    blank = matrix(3, format, (2, 9), dtype)

    def equal(found, expected):
        assert (type(found), found.shape) == (type(row[0]), expected.shape)
        same(found.toarray(), expected.toarray())

    def check(call, expected, root=rank):
        out = as_sparse(kind, device, blank)
        call(out)
        equal(out, expected if rank == root else blank)

    def check_list(call, expected, root=rank):
        out = ["kept"]
        call(out)
        assert out.pop(0) == "kept"
        for found, wanted in zip(out, expected if rank == root else [], strict=True):
            equal(found, wanted)

    times = operator.matmul if kind.endswith("matrix") else operator.mul
    root_first = [firsts[root], *firsts[:root], *firsts[root + 1 :]]
    check(lambda out: comm.all_reduce(row[0], out), sum(firsts))
    check(lambda out: comm.reduce(row[0], out, root), sum(firsts), root)
    if ranks <= 4:  # beyond that, products are not exact
        product = functools.reduce(times, root_first)
        check(lambda out: comm.reduce(row[0], out, root, "prod"), product, root)
        check(lambda out: comm.all_reduce(row[0], out, "prod"), functools.reduce(times, firsts))
    check(lambda out: comm.reduce_scatter(row, out, 1), sum(other[rank] for other in table))
    check(lambda out: comm.scatter(row, out, root), table[root][rank])
    check(lambda out: comm.send_recv(row[0], out, ranks - 1 - rank), firsts[ranks - 1 - rank])
    check_list(lambda out: comm.all_gather(row[0], out, 1), firsts)
    check_list(lambda out: comm.gather(row[0], out, root), firsts, root)
    check_list(lambda out: comm.all_to_all(row, out), [other[rank] for other in table])
    if rank:
        check(lambda out: comm.recv(out, rank - 1), firsts[rank - 1])
    if rank + 1 < ranks:
        comm.send(row[0], rank + 1)
    equal(row[0], firsts[rank])
    comm.broadcast(row[0], root)
    equal(row[0], firsts[root])


def on_the_gpu(comm, kind):
    """The communicator was made before anything had touched the GPU."""
    assert comm.info()["device"] == "cpu"
    for dtype in ("float32", "int16", "complex64", "bool"):
        every_method(comm, kind, "cuda", dtype)
    every_op(comm, kind, "cuda")
    every_method(comm, "numpy", "cpu")
    if kind != "own":
        layouts(comm, kind, "cuda")
    if kind != "torch":
        for format in ("csr", "coo"):
            every_sparse_method(comm, "own" if kind == "own" else "cupy_matrix", "cuda", format)
    info = comm.info()
    if kind != "own":
        _streams_regions_and_a_fault(comm, kind)
    return info


def _streams_regions_and_a_fault(comm, kind):
    stream = (
        torch.cuda.Stream() if kind == "torch" else __import__(kind).cuda.Stream(non_blocking=True)
    )
    layouts(comm, kind, "cuda", stream=stream)
    array = put(kind, "cuda", np.full(1 << 20, comm.rank + 1, "float32"))
    region = comm.register(array)
    assert len(comm.channel(region, 1 - comm.rank)) % 8 == 0
    comm.all_reduce(array, array)
    comm.all_reduce(array, array, stream=stream)
    comm.all_reduce(array, array)
    same(array, np.full(1 << 20, 12, "float32"))
    comm.unregister(region)
    with pytest.raises(um.Error, match="max"):  # noqa: PT012  (either call may report it)
        comm.all_reduce(array, array, "max" if comm.rank else "min")
        comm.wait()
