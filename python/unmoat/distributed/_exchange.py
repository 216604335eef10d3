"""Moves sparse matrices between ranks: manifests first, and then three arrays of each."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from unmoat import _dtypes, _native
from unmoat._devices import CPU
from unmoat._frameworks import framework_of
from unmoat._frameworks.base import View
from unmoat.distributed import _manifests, _matrices
from unmoat.distributed._calls import Kind
from unmoat.distributed._endpoint import Endpoint
from unmoat.distributed._manifests import Call, Manifest, Offer
from unmoat.sparse._matrix import Matrix, empty_matrix
from unmoat.sparse._operands import copied, device_of

# Manifests travel with the data, as a dtype that no dense array has. So the library sees a dense
# call that meets a sparse one.
_MANIFEST_DTYPE, _MANIFEST_DTYPE_NAME = _dtypes.CODES["float4_e2m1fn_x2"], "e2m1_x2"

Plan: TypeAlias = tuple[Call, dict[int, Matrix]]  # with the matrix for each receiver


def explained(error: _native.Error) -> _native.Error:
    if _MANIFEST_DTYPE_NAME not in str(error):
        return error
    return _native.Error(f"{error} ({_MANIFEST_DTYPE_NAME} stands for a call on sparse matrices)")


class Exchange:
    """Among all ranks, or with `peer` alone. Arrays are of the kind and device of `like`."""

    def __init__(self, endpoint: Endpoint, like: Any, peer: int | None) -> None:
        self.endpoint, self.like, self.peer = endpoint, like, peer
        self.framework = framework_of(like, "data")

    def wait(self) -> None:
        if device_of(self.like) != CPU:
            self.endpoint.wait()

    def run(self, plan: Callable[[], Plan], receives: bool) -> tuple[Call, dict[int, Matrix]]:
        """Gives the matrices by sender, in new arrays. If `plan` raises, so do the other ranks."""
        try:
            call, outgoing = plan()
        except Exception:
            self._share(Manifest(None, False, {}))
            raise
        offers = {to: _manifests.offer_of(a) for to, a in outgoing.items()}
        manifests = self._share(Manifest(call, receives, offers))
        _manifests.check(manifests)
        rank = self.endpoint.rank
        incoming = {
            sender: self._room(call, manifest.offers[rank])
            for sender, manifest in manifests.items()
            if rank in manifest.offers and sender != rank
        }
        self._transfer(outgoing, incoming)
        self.wait()
        if rank in outgoing:
            incoming[rank] = copied(outgoing[rank]).with_flags(0)
        return call, {sender: _matrices.validated(a, sender) for sender, a in incoming.items()}

    def _share(self, manifest: Manifest) -> dict[int, Manifest]:
        endpoint, peer = self.endpoint, self.peer
        if peer == endpoint.rank:
            return {peer: manifest}
        senders = range(endpoint.ranks) if peer is None else [peer]
        words = _manifests.encode(manifest, endpoint.ranks)
        own = self.framework.from_numpy(self.like, words)
        stack = self.framework.empty(self.like, (len(senders), words.size), "int64")
        views = self._as_manifests(own), self._as_manifests(stack)
        kind = Kind.ALL_GATHER if peer is None else Kind.SEND_RECV
        try:
            endpoint.run_views(kind, *views, 0, peer or 0, peer or 0, None, self.framework)
            self.wait()
        except _native.Error as error:
            raise explained(error) from None
        theirs = map(_manifests.decode, self.framework.to_numpy(stack))
        manifests = dict(zip(senders, theirs, strict=True)) | {endpoint.rank: manifest}
        return dict(sorted(manifests.items()))

    def _as_manifests(self, words: Any) -> View:
        address, device, _, shape, _ = self.framework.view(words, "the manifests")
        return address, device, _MANIFEST_DTYPE, (8 * int(np.prod(shape)),), None

    def _room(self, call: Call, offer: Offer) -> Matrix:
        shape, index_dtype = (offer.rows, offer.columns), f"int{offer.index_bits}"
        return empty_matrix(self.like, call.format, shape, offer.entries, index_dtype, 0)

    def _transfer(self, outgoing: dict[int, Matrix], incoming: dict[int, Matrix]) -> None:
        for to, sender in self.endpoint.ring():
            sent, received = outgoing.get(to), incoming.get(sender)
            if sent or received:
                kind = Kind.RECV if not sent else Kind.SEND_RECV if received else Kind.SEND
                for part in range(3):
                    arrays = sent and sent.arrays[part], received and received.arrays[part]
                    self.endpoint.run(kind, *arrays, 0, to, sender)
