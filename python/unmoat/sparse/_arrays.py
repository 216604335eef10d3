"""csr_array, csc_array and coo_array."""

import math
import operator
from typing import Any, NoReturn, Self

import numpy as np

from unmoat.sparse import _algebra, _building, _calls, _interchange, _operands, _selection
from unmoat.sparse._matrix import Matrix
from unmoat.sparse._operands import as_scalar
from unmoat.sparse._operator import Operator
from unmoat.sparse._restructuring import canonical, in_format, without_small
from unmoat.sparse._storage import Storage, wrap, wrap_result
from unmoat.sparse._stored import Stored


def as_stored(value: Any) -> Stored | None:
    """For a sparse matrix, ours or another library's."""
    if isinstance(value, Storage):
        return value._stored
    if not _interchange.is_foreign(value):
        return None
    return _building.from_foreign(value, _building.Wishes())


def _transposed(stored: Stored) -> Stored:
    return stored.sharing(stored.matrix().transposed(), transposing=True)


def _sum(left: Stored, right: Stored, sign: int) -> "sparray":
    return wrap_result(without_small(_algebra.add(left, right, 1, sign)))


def _product(left: Stored, right: Stored) -> "sparray":
    return wrap_result(without_small(_algebra.product(left, right)))


def _lacking(what: str) -> Any:
    def refuse(*_: Any) -> NoReturn:
        raise NotImplementedError(f"unmoat.sparse has no {what}; use to_scipy() or toarray()")

    return refuse


class sparray(Storage, Operator):
    """SciPy's sparse array, of two dimensions, on any device."""

    __array_ufunc__ = None  # so NumPy and CuPy leave `x @ A` to us

    def transpose(self, axes: Any = None, copy: bool = False) -> "sparray":
        if axes is not None and tuple(axes) != (1, 0):
            raise ValueError(f"axes is {axes}; it must be None or (1, 0)")
        return wrap(_transposed((self.copy() if copy else self)._stored))

    @property
    def T(self) -> "sparray":
        return self.transpose()

    def conjugate(self, copy: bool = True) -> "sparray":
        a = self._stored.matrix()
        if self.dtype.kind != "c":
            return self.copy() if copy else self
        return wrap_result(_operands.copied(a, _calls.scale(a.values, flags=_calls.CONJUGATE_X)))

    conj = conjugate

    def _apply(self, x: Any, adjoint: bool) -> Any:
        stored = _transposed(self._stored) if adjoint else self._stored
        return _algebra.times_dense(stored, x, conjugated=adjoint and self.dtype.kind == "c")

    def _resident(self) -> Matrix:
        return self._stored.raw

    def __matmul__(self, other: Any) -> Any:
        right = as_stored(other)
        return _product(self._stored, right) if right else _algebra.times_dense(self._stored, other)

    def __rmatmul__(self, other: Any) -> Any:
        if left := as_stored(other):
            return _product(left, self._stored)
        return _algebra.times_dense(_transposed(self._stored), other, transposed=True)

    def dot(self, other: Any) -> Any:
        return self @ other if as_scalar(other) is None else self * other

    def _plus(self, other: Any, own_sign: int, other_sign: int) -> Any:
        if (scalar := as_scalar(other)) is not None:
            if scalar != 0:
                raise NotImplementedError("adding a scalar other than 0 would fill a sparse array")
            return self * own_sign
        if stored := as_stored(other):
            left, right = (self._stored, stored) if own_sign > 0 else (stored, self._stored)
            return _sum(left, right, own_sign * other_sign)
        return _algebra.plus_dense(self._stored.matrix(), other, own_sign, other_sign)

    def __add__(self, other: Any) -> Any:
        return self._plus(other, 1, 1)

    def __sub__(self, other: Any) -> Any:
        return self._plus(other, 1, -1)

    def __rsub__(self, other: Any) -> Any:
        return self._plus(other, -1, 1)

    def __neg__(self) -> "sparray":
        return self.multiply(-1)

    def multiply(self, other: Any) -> "sparray":
        """Elementwise. A dense operand may be a row or a column."""
        a = self._stored.matrix()
        if (scalar := as_scalar(other)) is not None:
            return wrap_result(_algebra.scaled(a, scalar))
        if stored := as_stored(other):
            return wrap_result(without_small(_algebra.elementwise(a, stored.matrix())))
        return wrap_result(in_format(_algebra.elementwise_dense(a, other), "coo"))

    __radd__, __mul__ = __add__, multiply

    def __rmul__(self, other: Any) -> Any:
        """The left operand says what `*` means, as in SciPy."""
        return self.__rmatmul__(other) if _interchange.is_spmatrix(other) else self.multiply(other)

    def __truediv__(self, other: Any) -> "sparray":
        if (scalar := as_scalar(other)) is None:
            raise NotImplementedError("unmoat.sparse divides only by scalars")
        dtype = "float64" if self.dtype.kind == "f" else None  # as SciPy does
        return wrap_result(_algebra.scaled(self._stored.matrix(), 1 / scalar, dtype))

    def __imul__(self, other: Any) -> Self:  # type: ignore[misc]
        if (scalar := as_scalar(other)) is None:
            return NotImplemented
        if np.iscomplexobj(scalar) and self.dtype.kind != "c":
            raise TypeError(f"an array of {self.dtype} cannot hold its product with {scalar}")
        _calls.scale(self.data, scalar, out=self.data)
        return self

    def __itruediv__(self, other: Any) -> Self:
        scalar = as_scalar(other)
        return NotImplemented if scalar is None else self.__imul__(1 / scalar)

    def sum(self, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
        """Of everything, a NumPy scalar."""
        return self._reduce(axis, dtype, out, averaged=False)

    def mean(self, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
        return self._reduce(axis, dtype, out, averaged=True)

    def _reduce(self, axis: int | None, dtype: Any, out: Any, averaged: bool) -> Any:
        if axis not in (None, -2, -1, 0, 1):
            raise ValueError(f"axis is {axis}; it must be None, or from -2 to 1")
        source = self if dtype is None else self.astype(dtype, copy=False)
        count = math.prod(self.shape) if axis is None else self.shape[axis]
        alpha = 1 / count if averaged else 1
        if axis is not None:
            stored = source._stored if axis % 2 else _transposed(source._stored)
            return _selection.row_sums(stored, alpha, out)
        if out is not None:
            raise NotImplementedError("`out` needs an axis")
        return _selection.total(_calls.scale(source._stored.matrix().values, alpha))

    def diagonal(self, k: int = 0) -> Any:
        return _selection.diagonal(self._stored.matrix(), operator.index(k))

    def trace(self, offset: int = 0) -> Any:
        return _selection.total(self.diagonal(offset))

    def count_nonzero(self, axis: None = None) -> int:
        if axis is not None:
            raise NotImplementedError("count_nonzero takes no axis; use to_scipy()")
        return without_small(canonical(self._stored.matrix())).entries

    def __getitem__(self, key: Any) -> Any:
        found = _selection.select(self._stored.matrix(), key)
        return wrap_result(found) if isinstance(found, Matrix) else found

    def __bool__(self) -> bool:
        if self.shape != (1, 1):
            raise ValueError("the truth of an array with more than one element is ambiguous")
        return self.nnz != 0

    def __len__(self) -> int:
        raise TypeError("the length of a sparse array is ambiguous; use shape[0] or nnz")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _lacking("comparisons")
    __setitem__ = _lacking("assignment to elements")
    __iter__ = _lacking("iteration")


def _indices(position: int, name: str) -> Any:
    """Reading one drops the analyses, since the reader may write to it."""
    return property(
        lambda self: self._stored.expose().arrays[position],
        lambda self, array: self._assign_indices(position, array, name),
    )


class csr_array(sparray):
    """Compressed rows."""

    format = "csr"
    indptr, indices = _indices(0, "indptr"), _indices(1, "indices")


class csc_array(sparray):
    """Compressed columns."""

    format = "csc"
    indptr, indices = _indices(0, "indptr"), _indices(1, "indices")


class coo_array(sparray):
    """Coordinates."""

    format = "coo"
    row, col = _indices(0, "row"), _indices(1, "col")

    @property
    def coords(self) -> tuple[Any, Any]:
        return self.row, self.col

    @coords.setter
    def coords(self, coords: tuple[Any, Any]) -> None:
        self.row, self.col = coords
