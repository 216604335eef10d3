"""The collectives for sparse matrices: who sends which to whom, and what becomes of them."""

import operator
from typing import Any

import numpy as np

from unmoat.distributed import _manifests, _matrices
from unmoat.distributed._calls import ArgumentError, Kind
from unmoat.distributed._endpoint import Endpoint
from unmoat.distributed._exchange import Exchange, Plan
from unmoat.distributed._manifests import Call
from unmoat.sparse._interchange import is_spmatrix
from unmoat.sparse._matrix import FORMATS, Matrix

_OPS = ("sum", "prod", "avg")
_ROOTED = (Kind.BROADCAST, Kind.SCATTER, Kind.GATHER, Kind.REDUCE)
_PAIRED = (Kind.SEND, Kind.RECV, Kind.SEND_RECV)
_FROM_LISTS = (Kind.SCATTER, Kind.REDUCE_SCATTER, Kind.ALL_TO_ALL)
_TO_LISTS = (Kind.GATHER, Kind.ALL_GATHER, Kind.ALL_TO_ALL)


def is_sparse(value: Any) -> bool:
    return _matrices.is_matrix(value) or isinstance(value, (list, tuple))


def run(
    endpoint: Endpoint, kind: Kind, source: Any, target: Any, op: str | None, root: int, stream: Any
) -> None:
    """`root` is also the peer. It is complete on return."""
    given = [*(source if isinstance(source, (list, tuple)) else [source]), target]
    model = next(filter(_matrices.is_matrix, given), None)
    if model is None:
        raise TypeError("a list must hold sparse matrices; stack dense arrays into one")
    if not 0 <= operator.index(root) < endpoint.ranks:
        name = "peer" if kind in _PAIRED else "root"
        raise ValueError(f"{name} is {root}; it must be from 0 to {endpoint.ranks - 1}")
    like = _matrices.values_of(model) if model.format in FORMATS else np.empty(0)
    if stream is not None:
        endpoint.leave(stream, like)
    exchange = Exchange(endpoint, like, root if kind in _PAIRED else None)
    receives = _receives(kind, endpoint.rank, root)
    call, received = exchange.run(
        lambda: _plan(endpoint, kind, source, target, model, op, root), receives
    )

    def result() -> Matrix:
        matrices = [received[rank] for rank in _manifests.in_order_of_reduction(call, received)]
        return _matrices.reduced(matrices, op, call.as_matrices) if op else matrices[0]

    def plan_sharing() -> Plan:
        return call._replace(op=None), _to_all(endpoint, result()) if receives else {}

    if kind is Kind.ALL_REDUCE:  # one rank computes, so that all have the same bits
        _matrices.replace(target, exchange.run(plan_sharing, True)[1][0])
    elif receives and kind in _TO_LISTS:
        target.extend([_matrices.as_kind_of(model, received[rank]) for rank in sorted(received)])
    elif receives:
        _matrices.replace(target, result())
    exchange.wait()


def _receives(kind: Kind, rank: int, root: int) -> bool:
    if kind in (Kind.GATHER, Kind.REDUCE, Kind.ALL_REDUCE):
        return rank == root
    return rank != root if kind is Kind.BROADCAST else kind is not Kind.SEND


def _to_all(endpoint: Endpoint, a: Matrix) -> dict[int, Matrix]:
    return dict.fromkeys(range(endpoint.ranks), a)


def _plan(
    endpoint: Endpoint, kind: Kind, source: Any, target: Any, model: Any, op: str | None, root: int
) -> Plan:
    if kind in (Kind.REDUCE, Kind.ALL_REDUCE, Kind.REDUCE_SCATTER) and op not in _OPS:
        raise ValueError(f"op is {op!r}; for sparse matrices it must be one of {', '.join(_OPS)}")
    species = _matrices.species_of(model, "in_array" if source is not None else "out_array")
    if kind is Kind.ALL_REDUCE or _receives(kind, endpoint.rank, root):
        if kind not in _TO_LISTS:
            _matrices.check_alike(target, "out_array", model)
        elif not isinstance(target, list):
            raise TypeError(f"out_array is a {type(target).__name__}; it must be a list to extend")
    as_matrices = op == "prod" and is_spmatrix(model)
    named = Kind.SEND_RECV if kind in _PAIRED else kind
    call = Call(named, op, root if kind in _ROOTED else -1, *species, as_matrices)

    def outgoing(matrix: Any) -> Matrix:
        _matrices.check_alike(matrix, "in_array", model)
        return _matrices.outgoing(matrix)

    if kind is Kind.RECV or (kind in (Kind.BROADCAST, Kind.SCATTER) and endpoint.rank != root):
        return call, {}
    if kind in _FROM_LISTS:
        if not isinstance(source, (list, tuple)) or len(source) != endpoint.ranks:
            raise ArgumentError(f"in_array must be a list of {endpoint.ranks} sparse matrices")
        return call, dict(enumerate(map(outgoing, source)))
    if kind not in (Kind.BROADCAST, Kind.ALL_GATHER):
        return call, {root: outgoing(source)}
    matrices = _to_all(endpoint, outgoing(source))
    if kind is Kind.BROADCAST:
        del matrices[root]
    return call, matrices
