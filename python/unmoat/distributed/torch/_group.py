"""The process group. Collectives run in the caller's thread, on its current stream."""

# PyTorch calls only one of the overloads that its stubs list for each method.
# mypy: disable-error-code="override,assignment"

import functools
import threading
import weakref
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import Store

from unmoat.distributed._calls import Kind, reduction_of
from unmoat.distributed._endpoint import Endpoint
from unmoat.distributed.torch import _joining, _lists
from unmoat.distributed.torch._lane import Lane
from unmoat.distributed.torch._work import Message, Queued

_OPS = {"SUM": "sum", "PRODUCT": "prod", "MAX": "max", "MIN": "min", "AVG": "avg"}
_OPS_BY_TYPE = {getattr(dist.ReduceOp, theirs): ours for theirs, ours in _OPS.items()}
_DONE = Queued([])


def _reduction(opts: Any, tensor: Tensor) -> int:
    """`opts` may be None or a bare ReduceOp, as in PyTorch's own overloads."""
    op = getattr(opts, "reduceOp", opts)
    op = dist.ReduceOp.SUM if op is None else getattr(op, "op", op)
    if op not in _OPS_BY_TYPE:
        raise ValueError(f"the op is {op.name}; the unmoat back end has {', '.join(_OPS)}")
    return reduction_of(_OPS_BY_TYPE[op], tensor)


def _root(opts: Any) -> int:
    return int(getattr(opts, "rootRank", opts) or 0)


def _only(tensors: Any) -> Any:
    if isinstance(tensors, Tensor):
        return tensors
    if len(tensors) != 1:
        raise ValueError(f"{len(tensors)} tensors were given; a rank has one device, and gives one")
    return tensors[0]


def _work(opts: Any, tensors: list[Tensor]) -> Queued:
    return Queued(tensors) if getattr(opts, "asyncOp", True) else _DONE


def _close(closed: threading.Event, lanes: dict[Any, Lane], endpoint: Endpoint) -> None:
    closed.set()
    while lanes:
        lanes.popitem()[1].close()
    endpoint.close()


class ProcessGroup(dist.ProcessGroup):
    """Its methods have PyTorch's names, some of them two."""

    supports_coalescing = supports_splitting = False

    def __init__(self, store: Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self._name = self._description = ""
        self._closed = threading.Event()
        self._join = functools.partial(
            _joining.join, store, rank=rank, timeout=timeout.total_seconds(), closed=self._closed
        )
        self._endpoint = self._join("all", list(range(size)))
        self._lanes: dict[tuple[int, int], Lane] = {}
        self._finalizer = weakref.finalize(self, _close, self._closed, self._lanes, self._endpoint)

    def getBackendName(self) -> str:
        return "unmoat"

    # PyTorch keeps these in a group's C++ back ends, of which this has none.

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def _get_backend(self, device: torch.device) -> Any:
        return self

    def shutdown(self) -> None:
        self._finalizer()

    abort = shutdown

    def barrier(self, opts: Any = None) -> Queued:
        """Also waits for this rank's calls on the GPU, as NCCL's does."""
        self._endpoint.wait()
        self._endpoint.barrier()
        return _work(opts, [])

    def broadcast(self, tensors: Any, opts: Any = None) -> Queued:
        tensor = _only(tensors)
        _lists.broadcast(self._endpoint, tensor, _root(opts))
        return _work(opts, [tensor])

    def allreduce(self, tensors: Any, opts: Any = None) -> Queued:
        tensor = _only(tensors)
        self._endpoint.run(Kind.ALL_REDUCE, tensor, tensor, _reduction(opts, tensor))
        return _work(opts, [tensor])

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Queued:
        for tensor in tensors:
            self._endpoint.run(Kind.ALL_REDUCE, tensor, tensor, _reduction(opts, tensor))
        return _work(opts, tensors)

    def reduce(self, tensors: Any, opts: Any = None) -> Queued:
        tensor, root = _only(tensors), _root(opts)
        result = tensor if self._endpoint.rank == root else None
        self._endpoint.run(Kind.REDUCE, tensor, result, _reduction(opts, tensor), root)
        return _work(opts, [tensor])

    def allgather(self, outputs: Any, inputs: Any, opts: Any = None) -> Queued:
        blocks = outputs if isinstance(inputs, Tensor) else _only(outputs)
        _lists.all_gather(self._endpoint, _only(inputs), blocks)
        return _work(opts, blocks)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Queued:
        self._endpoint.run(Kind.ALL_GATHER, input, output)
        return _work(opts, [output])

    def all_gather_single_coalesced(self, outputs: Any, inputs: Any, opts: Any = None) -> Queued:
        for output, input in zip(outputs, inputs, strict=True):
            self._endpoint.run(Kind.ALL_GATHER, input, output)
        return _work(opts, outputs)

    def reduce_scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Queued:
        output = _only(outputs)
        blocks = inputs if isinstance(outputs, Tensor) else _only(inputs)
        _lists.reduce_scatter(self._endpoint, blocks, output, _reduction(opts, output))
        return _work(opts, [output])

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Queued:
        self._endpoint.run(Kind.REDUCE_SCATTER, input, output, _reduction(opts, input))
        return _work(opts, [output])

    def reduce_scatter_single_coalesced(
        self, outputs: Any, inputs: Any, opts: Any = None
    ) -> Queued:
        for output, input in zip(outputs, inputs, strict=True):
            self._endpoint.run(Kind.REDUCE_SCATTER, input, output, _reduction(opts, input))
        return _work(opts, outputs)

    def gather(self, outputs: Any, inputs: Any, opts: Any = None) -> Queued:
        blocks = outputs if isinstance(inputs, Tensor) or not outputs else _only(outputs)
        _lists.gather(self._endpoint, _only(inputs), blocks, _root(opts))
        return _work(opts, blocks or [_only(inputs)])

    def gather_single(self, output: Tensor, input: Tensor, opts: Any = None) -> Queued:
        stack = output if self._endpoint.rank == _root(opts) else None
        self._endpoint.run(Kind.GATHER, input, stack, 0, _root(opts))
        return _work(opts, [output])

    def scatter(self, outputs: Any, inputs: Any, opts: Any = None) -> Queued:
        blocks = inputs if isinstance(outputs, Tensor) or not inputs else _only(inputs)
        _lists.scatter(self._endpoint, blocks, _only(outputs), _root(opts))
        return _work(opts, [_only(outputs)])

    def alltoall(self, outputs: Any, inputs: Any, opts: Any = None) -> Queued:
        _lists.all_to_all(self._endpoint, inputs, outputs)
        return _work(opts, outputs)

    def all_to_all_single(
        self, output: Tensor, input: Tensor, output_sizes: Any, input_sizes: Any, opts: Any = None
    ) -> Queued:
        if output_sizes or input_sizes:
            ranks = self._endpoint.ranks
            blocks = _lists.split(input, input_sizes, ranks)
            _lists.all_to_all(self._endpoint, blocks, _lists.split(output, output_sizes, ranks))
        else:
            self._endpoint.run(Kind.ALL_TO_ALL, input, output)
        return _work(opts, [output])

    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single

    def send(self, tensors: Any, peer: int, tag: int = 0) -> Message:
        return self._post(_only(tensors), self._endpoint.rank, peer, tag)

    def recv(self, tensors: Any, peer: int, tag: int = 0) -> Message:
        return self._post(_only(tensors), peer, self._endpoint.rank, tag)

    def recv_anysource(self, tensors: Any, tag: int = 0) -> Message:
        raise ValueError("the unmoat back end cannot receive from any rank; give src")

    def _post(self, tensor: Tensor, sender: int, receiver: int, tag: int) -> Message:
        pair, ranks = (sender, receiver), self._endpoint.ranks
        if sender == receiver or not all(0 <= rank < ranks for rank in pair):
            raise ValueError(
                f"a message from rank {sender} to rank {receiver} is refused; they must be two "
                f"different ranks, from 0 to {ranks - 1}"
            )
        if self._closed.is_set():
            raise ValueError("the process group is destroyed")
        if pair not in self._lanes:
            join = functools.partial(self._join, f"{sender} to {receiver}", [*pair])
            self._lanes[pair] = Lane(sender, receiver, join)
        return self._lanes[pair].post(Message(tensor, sender, tag))
