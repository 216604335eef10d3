"""What ranks tell each other before they send sparse matrices, and what they must agree on.

Every rank of a call reads every manifest, so all refuse a call alike, before any matrix moves.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unmoat import _native
from unmoat.distributed._calls import REDUCTIONS, Kind
from unmoat.sparse._matrix import FORMATS, Matrix
from unmoat.sparse._operands import VALUE_DTYPES

_FORMATS, _OPS = list(FORMATS), [None, *REDUCTIONS]


class Call(NamedTuple):
    kind: Kind
    op: str | None
    root: int
    format: str
    dtype: str
    as_matrices: bool  # whether a product is the matrix product

    def __str__(self) -> str:
        op = self.op and f" ({'matrix ' * self.as_matrices}{self.op})"
        root = f" with root {self.root}" * (self.root >= 0)
        return f"{self.kind.name.lower()}{op or ''} of {self.format} {self.dtype} matrices{root}"


class Offer(NamedTuple):
    """A matrix on its way to one rank."""

    index_bits: int
    rows: int
    columns: int
    entries: int


class Manifest(NamedTuple):
    call: Call | None  # None if the rank has refused its own arguments
    receives: bool
    offers: dict[int, Offer]  # by receiver


_HEAD, _OFFER = len(Call._fields) + 1, len(Offer._fields)


def offer_of(a: Matrix) -> Offer:
    return Offer(8 * np.dtype(a.index_dtype).itemsize, *a.shape, a.entries)


def encode(manifest: Manifest, ranks: int) -> NDArray[np.int64]:
    words = np.zeros(_HEAD + ranks * _OFFER, np.int64)
    if call := manifest.call:
        species = _FORMATS.index(call.format), VALUE_DTYPES.index(call.dtype)
        head = call.kind, _OPS.index(call.op), call.root, *species, call.as_matrices
        words[:_HEAD] = *head, manifest.receives
        for receiver, offer in manifest.offers.items():
            words[_HEAD:].reshape(ranks, _OFFER)[receiver] = offer
    return words


def decode(words: NDArray[Any]) -> Manifest:
    kind, op, root, format, dtype, as_matrices, receives = words[:_HEAD].tolist()
    if not kind:
        return Manifest(None, False, {})
    call = Call(Kind(kind), _OPS[op], root, _FORMATS[format], VALUE_DTYPES[dtype], as_matrices == 1)
    rows = words[_HEAD:].reshape(-1, _OFFER).tolist()
    return Manifest(call, receives == 1, {to: Offer(*row) for to, row in enumerate(rows) if row[0]})


def check(manifests: dict[int, Manifest]) -> None:
    """Takes them by rank, in ascending order."""
    for rank, manifest in manifests.items():
        if manifest.call is None:
            raise _native.Error(f"rank {rank} refused its own part of this sparse call")
    (first, (call, _, _)), *others = manifests.items()
    assert call
    for rank, manifest in others:
        if manifest.call != call:
            raise _native.Error(
                f"ranks disagree: rank {first} calls {call}, and rank {rank} {manifest.call}"
            )
    for receiver, manifest in manifests.items():
        offers = {r: m.offers[receiver] for r, m in manifests.items() if receiver in m.offers}
        if bool(offers) != manifest.receives:
            what = "sent a matrix, and receives none" if offers else "sent no matrix to receive"
            raise _native.Error(f"ranks disagree: rank {receiver} is {what}")
        if call.op and offers:
            _check_shapes(call, offers)


def in_order_of_reduction(call: Call, ranks: Any) -> list[int]:
    """The root, and then the others in order."""
    return sorted(ranks, key=lambda rank: (rank != call.root, rank))


def _check_shapes(call: Call, offers: dict[int, Offer]) -> None:
    order = in_order_of_reduction(call, offers)
    for left, right in itertools.pairwise(order):
        a, b = offers[left], offers[right]
        if a.columns != b.rows if call.as_matrices else a[1:3] != b[1:3]:
            raise _native.Error(
                f"ranks disagree: in {call}, rank {left} gives shape {a[1:3]} and rank {right} "
                f"shape {b[1:3]}"
            )
