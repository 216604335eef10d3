"""What stands behind cupyx.distributed's NCCLBackend.

Only its constructor is replaced, so a communicator keeps its transport for life, and the class
keeps its identity, its methods' signatures and its subclasses.
"""

import functools
import time
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from unmoat import _devices, _native
from unmoat._frameworks import current_gpu
from unmoat.distributed import Communicator
from unmoat.distributed._endpoint import Endpoint, Options
from unmoat.distributed._sparse import is_sparse

_DTYPES = "bBiIlLqQefdFD"
_OPS, _SPARSE_OPS = ("sum", "prod", "max", "min"), ("sum", "prod")
_OP_POSITIONS = {"all_reduce": 2, "reduce": 3, "reduce_scatter": 3}
_OF_ONE_ARRAY = ("broadcast", "send", "recv")
_BY_INDEX = ("scatter", "gather", "all_to_all")
_POLL_SECONDS = 1e-3


def _check_op(op: str, source: Any) -> None:
    if is_sparse(source):
        if op not in _SPARSE_OPS:
            raise ValueError(f"op is {op!r}; for sparse matrices it must be sum or prod")
    elif op not in _OPS:
        raise RuntimeError(f"op is {op!r}; it must be one of {', '.join(_OPS)}")
    elif source.dtype.kind == "c" and op != "sum":
        raise ValueError(f"op is {op!r}; for complex arrays it must be sum")


def _dense(array: Any, by_index: bool) -> Any:
    """CuPy pairs elements in the order of their memory."""
    if not array.flags.c_contiguous and not array.flags.f_contiguous:
        raise RuntimeError(f"an array has strides {array.strides}; it must be C- or F-contiguous")
    if array.dtype.char not in _DTYPES:
        raise TypeError(f"cupyx.distributed does not take arrays of dtype {array.dtype}")
    return array if by_index or array.flags.c_contiguous else array.T


class _Member(Communicator):
    """It is also the back end's store, which has `barrier` and `stop`."""

    def __init__(self, options: Options) -> None:
        self._endpoint = Endpoint(options, current_gpu() or _devices.CPU)

    def dispatch(self, name: str, arguments: tuple[Any, ...]) -> None:
        """Refuses what CuPy does, with its types of exception."""
        if name in _OP_POSITIONS:
            _check_op(arguments[_OP_POSITIONS[name]], arguments[0])
        if not is_sparse(arguments[0]):
            is_giver = name == "reduce" and arguments[2] != self.rank
            count = 1 if name in _OF_ONE_ARRAY or is_giver else 2
            arrays = (_dense(array, name in _BY_INDEX) for array in arguments[:count])
            arguments = (*arrays, *arguments[count:])
        getattr(self, name)(*arguments)

    def stop(self) -> None:
        """There is no server to stop, and in CuPy the collectives outlive it."""


def _gather_by_mpi(world: Any, timeout: float, own: bytes) -> Any:
    stack = np.empty((world.Get_size(), len(own)), np.uint8)
    source = np.frombuffer(own, np.uint8)
    request, deadline = world.Iallgather(source, stack), time.monotonic() + timeout
    while not request.Test():
        if time.monotonic() > deadline:
            _abandoned.append((request, source, stack))
            raise _native.Error(f"a process of MPI_COMM_WORLD did not join within {timeout:g} s")
        time.sleep(_POLL_SECONDS)
    return stack


_abandoned: list[Any] = []  # MPI cannot cancel a collective, and may yet write to its buffers


def _meeting_by_mpi(world: Any, ranks: int, rank: int, timeout: float) -> Callable[[bytes], bytes]:
    """CuPy lets a rank differ from that in MPI."""
    given = _gather_by_mpi(world, timeout, np.int64(rank).tobytes()).view(np.int64).ravel()
    if sorted(given) != list(range(ranks)):
        raise ValueError(
            f"MPI's processes gave ranks {given.tolist()}; they must be each of 0 to {ranks - 1}"
        )
    return lambda own: _gather_by_mpi(world, timeout, own)[given.argsort()].tobytes()


def replacements(
    distributed: ModuleType, timeout: Callable[[], float]
) -> list[tuple[Any, str, Any]]:
    """Each owner, name, and what to put there."""
    theirs = distributed._nccl_comm

    @functools.wraps(theirs.NCCLBackend.__init__)
    def construct(
        self: Any,
        n_devices: int,
        rank: int,
        host: str = "127.0.0.1",
        port: int = 13333,
        use_mpi: bool = False,
    ) -> None:
        if not 0 <= rank < n_devices:
            raise ValueError(f"rank is {rank} of {n_devices}; it must be from 0 to n_devices - 1")
        options = Options(n_devices, rank, timeout())
        if use_mpi and theirs._mpi_available:
            meeting = _meeting_by_mpi(theirs.MPI.COMM_WORLD, n_devices, rank, options.timeout)
            member = _Member(options._replace(all_gather=meeting))
        else:
            member = _Member(options._replace(host=host, port=port))
        self._n_devices, self.rank, self._use_mpi = n_devices, rank, False
        self._store = self._store_proxy = member
        self._dispatch_arg_type = member.dispatch

    return [
        (theirs.NCCLBackend, "__init__", construct),
        (distributed._init, "nccl", SimpleNamespace(available=True)),
    ]
