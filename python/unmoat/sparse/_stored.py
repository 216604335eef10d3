"""A matrix, with what has been learned of its structure, and the rules that keep that true.

We never rearrange a matrix's arrays: sorting makes new ones. But SciPy and CuPy sort theirs in
place, unasked, and these may be the same arrays. That breaks no promise of order, but it does
spoil an analysis, so none is kept for arrays that another library may hold and may want to sort.

Whoever sorts, tidies or refills a matrix moves its indices and values together. So two matrices
share all three arrays or none: one that is assigned an array takes copies of the others.
"""

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakSet

from unmoat import _devices, _native
from unmoat.sparse import _calls
from unmoat.sparse._matrix import CANONICAL, GROUPED, INT32_MAX, SORTED, Matrix
from unmoat.sparse._operands import cast, dtype_of, first, last
from unmoat.sparse._running import Analysis


class Knowledge:
    """Of two index arrays, for all the matrices that have them, transposes too."""

    def __init__(self, *, lent: bool, validate: bool) -> None:
        self.lent = lent  # whether another library may hold them
        self.validate = validate
        self.holders: WeakSet[Stored] = WeakSet()  # weak, since most transposes are fleeting
        self.forget()

    def forget(self) -> None:
        self.epoch = object()
        self.checked = False
        self.promises = [0, 0]  # as made, and transposed; these differ only in COO
        self.sortable: bool | None = None
        self.analyses: dict[Hashable, Analysis] = {}


class Stored:
    __slots__ = ("__weakref__", "assembling", "epoch", "known", "raw", "transposed")

    def __init__(self, raw: Matrix, known: Knowledge, transposed: bool = False) -> None:
        self.raw = raw  # as last seen; after an assignment, its arrays may not agree
        self.known, self.transposed = known, transposed
        self.epoch: object = None  # that of `known` when `raw` was last tidied
        self.assembling = False  # assigned to, and not used since
        known.holders.add(self)

    @classmethod
    def of_result(cls, matrix: Matrix) -> "Stored":
        """For arrays that the library has just made."""
        self = cls(matrix, Knowledge(lent=False, validate=True))
        self.rewritten(matrix.flags)
        return self

    def rewritten(self, order: int) -> None:
        """After the library has written the index arrays."""
        self.known.forget()
        self.epoch, self.known.checked = self.known.epoch, True
        self.promise(order)

    def sharing(self, raw: Matrix, *, transposing: bool = False) -> "Stored":
        """Another matrix with these index arrays."""
        other = Stored(raw, self.known, self.transposed != transposing)
        other.epoch = self.epoch
        return other

    def matrix(self) -> Matrix:
        """Ready for a call."""
        known, raw = self.known, self.raw
        if self.epoch is not known.epoch or (known.lent and _has_shrunk(raw)):
            self.raw, self.epoch = _tidied(raw), known.epoch
            if known.validate and not known.checked:
                try:
                    self.check()
                except ValueError:
                    self.epoch = None
                    raise
            self.assembling = False
        flags = known.promises[self.transposed]
        if self.raw.flags != flags:
            self.raw = self.raw.with_flags(flags)
        return self.raw

    def check(self) -> int:
        found = _calls.check(self.raw.with_flags(0))
        self.known.checked = True
        self.promise(found)
        return found

    def promise(self, order: int) -> None:
        promises = self.known.promises
        if order & CANONICAL & ~promises[self.transposed]:
            self.known.analyses.clear()  # they were made for less, or before a sort
        promises[self.transposed] |= order & CANONICAL
        if self.raw.format != "coo":
            promises[not self.transposed] = promises[self.transposed]
        if order & SORTED == SORTED:
            self.known.sortable = False

    def has(self, order: int) -> bool:
        return self.matrix().flags & order == order or self.check() & order == order

    def lend(self) -> Matrix:
        """For another library to hold."""
        self.known.lent = True
        return self.matrix()

    def glance(self) -> Matrix:
        """Never refused, since a caller may be halfway through changing the arrays."""
        return self.matrix() if self.epoch is self.known.epoch else self.raw

    def expose(self) -> Matrix:
        """For a caller who may write to the index arrays."""
        raw = self.glance()
        self.known.lent = True
        self.known.forget()
        return raw

    def with_values(self, values: Any) -> "Stored":
        if values is self.raw.values:
            return self
        old = self.glance()
        if values.shape != old.values.shape or self.epoch is not self.known.epoch:
            return self.with_arrays(old.outer, old.inner, values)
        if not self._is_shared():
            return self.sharing(old.with_values(values))
        other = Stored.of_result(_detached(old.with_values(values), old))
        other.known.validate = self.known.validate
        return other

    def with_arrays(self, outer: Any, inner: Any, values: Any) -> "Stored":
        """Checked when next used, so that they may be assigned one by one."""
        old = self.raw
        lent = outer is not old.outer or inner is not old.inner
        if not lent and values is old.values:
            self.known.forget()
            return self
        new = old.with_arrays(outer, inner, values)
        if self._is_shared():
            new = _detached(new, old)
        else:
            lent = lent or self.known.lent
        other = Stored(new, Knowledge(lent=lent, validate=self.known.validate))
        other.assembling = True
        return other

    def _is_shared(self) -> bool:
        # Arrays that are assigned one by one may be all three of another matrix's, and stay so.
        return len(self.known.holders) > 1 or (self.known.lent and not self.assembling)

    def is_stable(self) -> bool:
        known = self.known
        if not known.lent:
            return True
        if known.sortable is None:
            known.sortable = self._is_sortable()
        return not known.sortable

    def _is_sortable(self) -> bool:
        order = self.matrix().flags
        if order & SORTED != SORTED:
            order = self.check()
        if order & SORTED == SORTED or self.raw.format != "coo":
            return order & SORTED != SORTED
        # Nobody sorts COO in place, but its arrays may be those of a CSR or CSC matrix.
        by_columns = self.sharing(self.raw.transposed(), transposing=True).check()
        return by_columns & SORTED != SORTED and GROUPED in (order, by_columns)

    def analysed(
        self, analyze: Callable[..., Analysis], a: Matrix, *options: Hashable
    ) -> tuple[Matrix, Analysis | None]:
        """`a`, this matrix with any values, and `analyze(a, *options)` if that can be kept."""
        if not self.is_stable():
            return a, None
        order = self.known.promises[self.transposed]  # which that may have improved
        if a.flags & CANONICAL != order:
            a = a.with_flags(a.flags | order)
        key = analyze, self.transposed, a.flags, a.view[6][2:4], options  # with dtype and length
        return a, self.known.analyses.get(key) or self.keep(key, analyze(a, *options), a)

    def keep(self, key: Hashable, analysis: Analysis, a: Matrix) -> Analysis:
        # Once it is complete, any stream may use it.
        _native.stream_wait(a.device, a.framework.stream(a.device))
        self.known.analyses[key] = analysis
        return analysis

    def identity(self) -> Hashable:
        """The same for as long as the structure is."""
        epoch = self.known.epoch if self.is_stable() else object()
        return epoch, self.transposed, self.matrix().entries, self.raw.flags


def _detached(new: Matrix, old: Matrix) -> Matrix:
    """With a copy of each array that starts where one of `old` does."""
    taken = [view[0] for view in old.view[4:]]
    pairs = zip(new.arrays, new.view[4:], strict=True)
    return new.with_arrays(*(_calls.scale(x) if view[0] in taken else x for x, view in pairs))


def _has_shrunk(a: Matrix) -> bool:
    """As it does under SciPy's sum_duplicates and eliminate_zeros. CuPy's make new arrays."""
    return a.device == _devices.CPU and a.format != "coo" and last(a.outer) != a.entries


def _tidied(a: Matrix) -> Matrix:
    """With arrays of the right lengths and one index dtype, and nothing past the last pointer."""
    outer, inner, values = a.arrays
    names = ("row", "col", "data") if a.format == "coo" else ("indptr", "indices", "data")
    lengths = (
        a.entries if a.format == "coo" else a.shape[a.format == "csc"] + 1,
        a.entries,
        a.entries,
    )
    for name, array, length in zip(names, a.arrays, lengths, strict=True):
        if tuple(array.shape) != (length,):
            raise ValueError(
                f"{name} has shape {tuple(array.shape)}; it must be ({length},) in a {a.format} "
                f"array of shape {a.shape} whose data has {a.entries} elements"
            )
    if max(a.entries, *a.shape) > INT32_MAX or dtype_of(outer) != dtype_of(inner):
        outer, inner = cast(outer, "int64"), cast(inner, "int64")
    if a.format != "coo" and (used := last(outer)) != a.entries:
        if not 0 <= used < a.entries:
            raise ValueError(
                f"the pointer at position {lengths[0] - 1} is {used}; the last must be from 0 to "
                f"the {a.entries} entries"
            )
        inner, values = first(inner, used), first(values, used)
    return a.with_arrays(outer, inner, values)
