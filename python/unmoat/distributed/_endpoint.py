"""One rank's end of a group: its um_comm, and the way of dense arrays to it."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unmoat import _devices, _native
from unmoat._devices import CPU, Device
from unmoat._frameworks import framework_of
from unmoat._frameworks.base import Framework, View
from unmoat.distributed import _streams
from unmoat.distributed._calls import ENGINES, Kind, check_byte_dtypes
from unmoat.sparse._operands import device_of

_START_BY_MPI = 1


class Options(NamedTuple):
    """um_comm_options, but for the device."""

    ranks: int
    rank: int
    timeout: float
    host: str | None = None
    port: int = 0
    token: str | None = None
    use_mpi: bool = False
    cpu_engine: int = 0
    device_engine: int = 0
    all_gather: Callable[[bytes], bytes] | None = None


class Endpoint:
    """Made for the CPU alone, it makes a second um_comm when it first meets a device's array."""

    def __init__(self, options: Options, device: Device = CPU) -> None:
        self.device = device
        self._comms: dict[Device, Any] = {}
        self._kept: list[Any] = []  # every um_comm, for the finalizer
        self._stream: Any = None  # of the last call on the device
        self._stream_address: int | None = None
        self._regions: dict[int, Any] = {}  # their arrays, which must outlive them
        weakref.finalize(self, _close, self._kept, self._regions)
        self._comms[CPU] = self._join(options, device)
        info = self.describe()
        self.ranks: int = info["ranks"]
        self.rank: int = info["rank"]
        self._options = options._replace(ranks=self.ranks, rank=self.rank)

    def _join(self, options: Options, device: Device) -> Any:
        comm = _native.comm_create(
            options.ranks,
            options.rank,
            device,
            options.host,
            options.token,
            options.port,
            options.timeout,
            _START_BY_MPI * options.use_mpi,
            options.cpu_engine,
            options.device_engine if device != CPU else 0,
            options.all_gather,
        )
        self._kept.append(comm)
        self.device, self._comms[device] = device, comm
        return comm

    def comm_for(self, device: Device) -> Any:
        if device in self._comms:
            return self._comms[device]
        if self.device != CPU:
            raise ValueError(
                f"an array is on {_devices.label(device)}, and the communicator on "
                f"{_devices.label(self.device)}; choose the device before making it"
            )
        options = self._options._replace(port=0)
        if not options.all_gather and not options.use_mpi:
            options = options._replace(all_gather=self._all_gather_bytes)
        return self._join(options, device)

    def _all_gather_bytes(self, own: bytes) -> bytes:
        stack = np.empty(self.ranks * len(own), np.uint8)
        try:
            self.run(Kind.ALL_GATHER, np.frombuffer(own, np.uint8), stack)
        except (_native.Error, _native.UnsupportedError) as error:
            raise _native.Error(
                f"{error}. This was the first call on a device, which every rank must join unless "
                "init_process_group was given device="
            ) from None
        return stack.tobytes()

    def close(self) -> None:
        _close(self._kept, self._regions)

    def describe(self) -> dict[str, Any]:
        infos = [_native.comm_describe(comm) for comm in self._kept]
        return infos[-1] | {
            "device": _devices.label(self.device),
            "cpu_engine": ENGINES[infos[0]["cpu_engine"]],
            "device_engine": ENGINES[infos[-1]["device_engine"]],
            "scratch_bytes": sum(info["scratch_bytes"] for info in infos),
        }

    def barrier(self) -> None:
        _native.comm_run(self._comms[CPU], Kind.BARRIER, None, None, 0, 0, 0, 0)

    def wait(self, stream: Any = None) -> None:
        """For `stream`, or else for that of the last call."""
        address = self._stream_address or 0 if stream is None else _streams.address_of(stream)
        _native.comm_run(self._comms[self.device], Kind.WAIT, None, None, 0, 0, 0, address)

    def register(self, view: View, array: Any) -> int:
        region = _native.comm_register(self.comm_for(view[1]), view)
        self._regions[region] = array
        return region

    def unregister(self, region: int) -> None:
        _native.comm_unregister(self._comms[self.device], region)
        del self._regions[region]

    def ring(self) -> list[tuple[int, int]]:
        """For each step, where to send and whence to receive, so that no rank waits in vain."""
        rank, ranks = self.rank, self.ranks
        return [((rank + step) % ranks, (rank - step) % ranks) for step in range(1, ranks)]

    def run(
        self,
        kind: Kind,
        source: Any,
        target: Any,
        reduction: int = 0,
        root: int = 0,
        sender: int = 0,
        stream: Any = None,
        counts: tuple[int, int] | None = None,
    ) -> None:
        """Either array may be None. `root` is also where a send goes. `counts` takes a prefix."""
        source_view = target_view = None
        if target is not None:
            framework = framework_of(target, "out_array")
            target_view = framework.flat_view(target, "out_array")
            if framework.is_read_only(target):
                raise ValueError("out_array is read-only")
            if source is target:
                source_view = target_view
        if source is not None and source is not target:
            framework = framework_of(source, "in_array")
            source_view = framework.flat_view(source, "in_array")
            if target is not None and kind != Kind.SEND_RECV:  # whose two messages may differ
                check_byte_dtypes(source, target)
        if (not source_view and source is not None) or (not target_view and target is not None):
            self._run_on_copies(kind, source, target, reduction, root, sender, stream, counts)
            return
        if counts:
            source_view = _first(source_view, counts[0], "in_array")
            target_view = _first(target_view, counts[1], "out_array")
        if not (source_view or target_view):
            raise TypeError("the array is None")
        self.run_views(kind, source_view, target_view, reduction, root, sender, stream, framework)

    def run_views(
        self,
        kind: Kind,
        source: View | None,
        target: View | None,
        reduction: int,
        root: int,
        sender: int,
        stream: Any,
        framework: Framework,
    ) -> None:
        device = (source or target)[1]  # type: ignore[index]
        if device == CPU:
            _native.comm_run(self._comms[CPU], kind, source, target, reduction, root, sender, 0)
            return
        comm = self.comm_for(device)
        address = framework.stream(device) if stream is None else _streams.address_of(stream)
        if address != self._stream_address:
            self._switch(framework.stream_object(device) if stream is None else stream, address)
        _native.comm_run(comm, kind, source, target, reduction, root, sender, address)
        if framework.is_synchronous:
            self.wait()

    def _switch(self, stream: Any, address: int) -> None:
        """Calls share the scratch, so one must not overtake another on a different stream."""
        if self._stream is not None and not _streams.follow(self._stream, stream):
            self.wait()
        self._stream, self._stream_address = stream, address

    def _run_on_copies(
        self,
        kind: Kind,
        source: Any,
        target: Any,
        reduction: int,
        root: int,
        sender: int,
        stream: Any,
        counts: tuple[int, int] | None,
    ) -> None:
        """Frameworks copy on their current stream, so we wait on both sides of any other."""
        is_apart = stream is not None and self.leave(stream, target if source is None else source)
        dense_target = _dense(target)
        dense_source = dense_target if source is target else _dense(source)
        self.run(kind, dense_source, dense_target, reduction, root, sender, None, counts)
        if dense_target is not target:
            framework_of(target, "out_array").assign(target, dense_target)
        if is_apart:
            self.wait()

    def leave(self, stream: Any, like: Any) -> bool:
        """Waits for `stream` if it is not the current one of `like`, and says whether it did."""
        device, address = device_of(like), _streams.address_of(stream)
        if device == CPU or address == framework_of(like, "an array").stream(device):
            return False
        _native.stream_wait(device, address)
        return True


def _close(comms: list[Any], regions: dict[int, Any]) -> None:
    for comm in reversed(comms):
        _native.comm_close(comm)
    regions.clear()


def _dense(array: Any) -> Any:
    if array is None:
        return None
    framework = framework_of(array, "an array")
    return array if framework.flat_view(array, "an array") else framework.in_c_order(array)


def _first(view: View | None, count: int, name: str) -> View | None:
    if view and not 0 <= count <= view[3][0]:
        raise ValueError(f"{name} has {view[3][0]} elements, and count asks for {count}")
    return view and (*view[:3], (count,), None)
