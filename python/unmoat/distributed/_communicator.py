"""init_process_group, and the communicator that it makes."""

import operator
from typing import Any, Self

from unmoat import _devices, _native
from unmoat._frameworks import current_gpu, framework_of
from unmoat.distributed import _sparse
from unmoat.distributed._calls import ArgumentError, Kind, engine_of, reduction_of
from unmoat.distributed._endpoint import Endpoint, Options
from unmoat.distributed._exchange import explained
from unmoat.distributed._sparse import is_sparse


class Communicator:
    """One rank of a group. Every rank makes the same collective calls, in the same order.

    Elements are matched in C order, whatever an array's layout. Calls on a GPU are queued on
    `stream`, or else on the framework's current one. After `unmoat.Error`, close it.
    """

    def __init__(
        self,
        n_devices: int | None = None,
        rank: int | None = None,
        host: str | None = None,
        port: int | None = None,
        timeout: float = 300,
        *,
        device: object = None,
        token: str | None = None,
        use_mpi: bool = False,
        cpu_engine: str = "auto",
        device_engine: str = "auto",
    ) -> None:
        if (n_devices is None) != (rank is None):
            raise ValueError("give both n_devices and rank, or neither under mpiexec or torchrun")
        if n_devices is not None and rank is not None:
            if not 0 < operator.index(n_devices) < 2**31:
                raise ValueError(f"n_devices is {n_devices}; it must be a count of 1 or more")
            if not 0 <= operator.index(rank) < n_devices:
                raise ValueError(f"rank is {rank}; it must be from 0 to {n_devices - 1}")
        if port is not None and not 0 < operator.index(port) < 2**16:
            raise ValueError(f"port is {port}; it must be from 1 to 65535")
        if not timeout > 0:
            raise ValueError(f"timeout is {timeout}; it must be more than 0 seconds")
        engines = engine_of(cpu_engine, "cpu_engine"), engine_of(device_engine, "device_engine")
        options = Options(
            n_devices or 0, rank or 0, timeout, host, port or 0, token, bool(use_mpi), *engines
        )
        place = current_gpu() or _devices.CPU if device is None else _devices.parse(device)
        self._endpoint = Endpoint(options, place)

    @property
    def rank(self) -> int:
        return self._endpoint.rank

    @property
    def ranks(self) -> int:
        return self._endpoint.ranks

    def info(self) -> dict[str, Any]:
        """ranks, rank, machines, device, cpu_engine, device_engine, scratch_bytes, and note."""
        return self._endpoint.describe()

    def close(self) -> None:
        """Waits for all this process's work on the device, but not for other ranks to close."""
        self._endpoint.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        device = _devices.label(self._endpoint.device)
        return f"<unmoat.distributed.Communicator: rank {self.rank} of {self.ranks}, on {device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a communicator cannot be copied; each rank makes its own")

    def wait(self, stream: Any = None) -> None:
        """Waits for `stream`, or else the last call's, and raises a fault of any call so far."""
        self._endpoint.wait(stream)

    def barrier(self) -> None:
        """Returns when every rank has called it. It waits for no stream."""
        self._endpoint.barrier()

    def all_reduce(
        self, in_array: Any, out_array: Any, op: str = "sum", stream: Any = None
    ) -> None:
        """`op` is sum, prod, max, min or avg. Every rank gets the same bits."""
        if is_sparse(in_array):
            _sparse.run(self._endpoint, Kind.ALL_REDUCE, in_array, out_array, op, 0, stream)
        else:
            reduction = reduction_of(op, in_array)
            self._dense(Kind.ALL_REDUCE, in_array, out_array, reduction, 0, stream)

    def reduce(
        self, in_array: Any, out_array: Any, root: int = 0, op: str = "sum", stream: Any = None
    ) -> None:
        """Only the root needs `out_array`."""
        out_array = out_array if self.rank == root else None
        if is_sparse(in_array):
            _sparse.run(self._endpoint, Kind.REDUCE, in_array, out_array, op, root, stream)
        else:
            self._dense(Kind.REDUCE, in_array, out_array, reduction_of(op, in_array), root, stream)

    def broadcast(self, in_out_array: Any, root: int = 0, stream: Any = None) -> None:
        source, target = (in_out_array, None) if self.rank == root else (None, in_out_array)
        self._move(Kind.BROADCAST, source, target, root, stream)

    def reduce_scatter(
        self,
        in_array: Any,
        out_array: Any,
        count: int | None = None,
        op: str = "sum",
        stream: Any = None,
    ) -> None:
        """Rank r gets the reduction of every rank's block r, of `count` elements."""
        if is_sparse(in_array):
            _sparse.run(self._endpoint, Kind.REDUCE_SCATTER, in_array, out_array, op, 0, stream)
        else:
            counts = None if count is None else (operator.index(count) * self.ranks, count)
            reduction = reduction_of(op, in_array)
            self._dense(Kind.REDUCE_SCATTER, in_array, out_array, reduction, 0, stream, counts)

    def all_gather(
        self, in_array: Any, out_array: Any, count: int | None = None, stream: Any = None
    ) -> None:
        """Gives the first `count` elements of each rank, in order."""
        if is_sparse(in_array):
            _sparse.run(self._endpoint, Kind.ALL_GATHER, in_array, out_array, None, 0, stream)
        else:
            counts = None if count is None else (count, operator.index(count) * self.ranks)
            self._dense(Kind.ALL_GATHER, in_array, out_array, 0, 0, stream, counts)

    def send(self, array: Any, peer: int, stream: Any = None) -> None:
        """It may wait for the peer's `recv`."""
        self._move(Kind.SEND, array, None, peer, stream)

    def recv(self, out_array: Any, peer: int, stream: Any = None) -> None:
        self._move(Kind.RECV, None, out_array, peer, stream)

    def send_recv(self, in_array: Any, out_array: Any, peer: int, stream: Any = None) -> None:
        """Both at once. `peer` may be this rank."""
        self._move(Kind.SEND_RECV, in_array, out_array, peer, stream)

    def scatter(self, in_array: Any, out_array: Any, root: int = 0, stream: Any = None) -> None:
        """Rank r gets in_array[r]. Only the root needs `in_array`."""
        self._check_stack("scatter", in_array, "in_array")
        self._move(Kind.SCATTER, in_array if self.rank == root else None, out_array, root, stream)

    def gather(self, in_array: Any, out_array: Any, root: int = 0, stream: Any = None) -> None:
        """out_array[r] comes from rank r. Only the root needs `out_array`."""
        self._check_stack("gather", out_array, "out_array")
        self._move(Kind.GATHER, in_array, out_array if self.rank == root else None, root, stream)

    def all_to_all(self, in_array: Any, out_array: Any, stream: Any = None) -> None:
        """out_array[r] is rank r's block for this rank."""
        self._check_stack("all_to_all", in_array, "in_array")
        self._check_stack("all_to_all", out_array, "out_array")
        self._move(Kind.ALL_TO_ALL, in_array, out_array, 0, stream)

    def register(self, array: Any) -> int:
        """Shares a GPU array of each rank with the others, and gives the region's number.

        A collective call, which waits. Calls whose arrays all lie in regions skip the scratch.
        """
        view = framework_of(array, "array").flat_view(array, "array")
        if view is None:
            raise ValueError("array must be in C order, with no gaps")
        return self._endpoint.register(view, array)

    def unregister(self, region: int) -> None:
        """A collective call, which waits for the device."""
        self._endpoint.unregister(region)

    def channel(self, region: int, peer: int) -> bytes:
        """The um_channel of unmoat/channel.h, to pass by value to a kernel."""
        return _native.comm_channel(self._endpoint.comm_for(self._endpoint.device), region, peer)

    def _check_stack(self, call: str, array: Any, name: str) -> None:
        shape = None if is_sparse(array) else getattr(array, "shape", None)
        if shape is not None and (not shape or shape[0] != self.ranks):
            raise ArgumentError(
                f"{name} has shape {tuple(shape)}; {call} needs its first dimension to be "
                f"{self.ranks}, the number of ranks"
            )

    def _move(self, kind: Kind, source: Any, target: Any, root: int, stream: Any) -> None:
        if is_sparse(target if source is None else source):
            _sparse.run(self._endpoint, kind, source, target, None, root, stream)
        else:
            self._dense(kind, source, target, 0, root, stream)

    def _dense(
        self,
        kind: Kind,
        source: Any,
        target: Any,
        reduction: int,
        root: int,
        stream: Any,
        counts: tuple[int, int] | None = None,
    ) -> None:
        try:
            self._endpoint.run(kind, source, target, reduction, root, root, stream, counts)
        except _native.Error as error:
            raise explained(error) from None


def init_process_group(
    n_devices: int | None = None,
    rank: int | None = None,
    host: str | None = None,
    port: int | None = None,
    timeout: float = 300,
    *,
    device: object = None,
    token: str | None = None,
    use_mpi: bool = False,
    cpu_engine: str = "auto",
    device_engine: str = "auto",
) -> Communicator:
    """Returns when all `n_devices` ranks have joined. Under mpiexec or torchrun, give neither.

    Rank 0 listens at `host` and `port`, and anywhere but on loopback needs a `token`. `timeout`
    bounds joining and every wait, in seconds. Without `device` it serves the current GPU of CuPy
    or PyTorch if one is in use, and otherwise that of the first GPU array. It also serves the CPU.
    """
    return Communicator(
        n_devices,
        rank,
        host,
        port,
        timeout,
        device=device,
        token=token,
        use_mpi=use_mpi,
        cpu_engine=cpu_engine,
        device_engine=device_engine,
    )
