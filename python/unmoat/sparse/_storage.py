"""The half of a sparse array that holds entries: making, converting and tidying it."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from unmoat import _devices
from unmoat._array import Array
from unmoat.sparse import _building, _calls, _interchange, _operands
from unmoat.sparse._matrix import CANONICAL, SORTED, Matrix
from unmoat.sparse._restructuring import canonical, in_format, without_small
from unmoat.sparse._stored import Stored

if TYPE_CHECKING:
    from unmoat.sparse._arrays import sparray

_CLASSES: dict[str, type["sparray"]] = {}


def wrap(stored: Stored) -> "sparray":
    array = object.__new__(_CLASSES[stored.raw.format])
    array._stored = stored
    return array


def wrap_result(matrix: Matrix) -> "sparray":
    return wrap(Stored.of_result(matrix))


def _order_property(order: int) -> Any:
    def promise(self: "Storage", holds: bool) -> None:
        if holds:
            self._stored.matrix()
            self._stored.promise(order)
        else:
            self._stored.known.forget()

    return property(lambda self: self._stored.has(order), promise)


class Storage:
    format: ClassVar[str]
    ndim = 2
    _stored: Stored

    def __init_subclass__(cls) -> None:
        if "format" in vars(cls):
            _CLASSES.setdefault(cls.format, cls)  # type: ignore[arg-type]

    def __init__(
        self,
        arg1: Any,
        shape: Any = None,
        dtype: Any = None,
        copy: bool = False,
        *,
        device: object = None,
        validate: bool = True,
    ) -> None:
        """SciPy's arguments. `device` copies the arrays there, unless they are there already.

        A bad structure raises ValueError. `validate=False` skips that pass over the indices.
        """
        if not hasattr(self, "format"):
            raise TypeError("make a csr_array, a csc_array or a coo_array")
        shape = None if shape is None else _building.read_shape(shape)
        dtype = None if dtype is None else _operands.value_dtype(dtype)
        wishes = _building.Wishes(shape, dtype, copy, device, validate)
        source = arg1._stored if isinstance(arg1, Storage) else arg1
        self._stored = _building.build(self.format, source, wishes)

    @property
    def shape(self) -> tuple[int, int]:
        return self._stored.raw.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._stored.raw.dtype)

    @property
    def device(self) -> str:
        return _devices.label(self._stored.raw.device)

    @property
    def nnz(self) -> int:
        """Stored entries, with zeros and duplicates."""
        return self._stored.matrix().entries

    size = nnz

    @property
    def data(self) -> Any:
        return self._stored.glance().values

    @data.setter
    def data(self, values: Any) -> None:
        values = self._assigned(values, "data")
        dtype = _operands.promoted(_operands.dtype_of(values))
        self._stored = self._stored.with_values(_operands.cast(values, dtype))

    def _assigned(self, array: Any, name: str) -> Any:
        like = self._stored.raw.values
        array = _operands.as_dense(array, name, like)
        if len(array.shape) != 1 or not _operands.alike(array, like):
            kind = type(like).__name__
            raise ValueError(f"{name} must be a {kind} of one dimension, on {self.device}")
        return array

    def _assign_indices(self, position: int, array: Any, name: str) -> None:
        arrays = list(self._stored.glance().arrays)
        arrays[position] = _building.read_indices(self._assigned(array, name), name)
        self._stored = self._stored.with_arrays(*arrays)

    def _become(self, matrix: Matrix) -> None:
        if matrix.values is self._stored.raw.values:
            self._stored.promise(matrix.flags)
        else:
            self._stored = Stored.of_result(matrix)

    has_sorted_indices = _order_property(SORTED)
    has_canonical_format = _order_property(CANONICAL)

    def check_format(self, full_check: bool = True) -> None:
        """Raises ValueError for a bad structure. Call it after another library has edited that."""
        self._stored.known.forget()
        self._stored.matrix()
        if full_check and not self._stored.known.checked:
            self._stored.check()

    def sort_indices(self) -> None:
        if not self.has_sorted_indices:
            self._become(_calls.convert(self._stored.matrix(), self.format, SORTED))

    def sorted_indices(self) -> "sparray":
        return wrap_result(_calls.convert(self._stored.matrix(), self.format, SORTED))

    def sum_duplicates(self) -> None:
        self._become(canonical(self._stored.matrix()))

    def eliminate_zeros(self) -> None:
        self.eliminate_small(0.0)

    def eliminate_small(self, tolerance: float) -> None:
        """Drops each stored entry of magnitude `tolerance` or less."""
        if not tolerance >= 0:
            raise ValueError(f"tolerance is {tolerance}; it must be 0 or more")
        self._become(without_small(self._stored.matrix(), tolerance))

    def copy(self) -> Self:
        return type(self)(self, copy=True)

    def astype(self, dtype: Any, casting: Any = "unsafe", copy: bool = True) -> Self:
        """Another dtype also sums duplicates, as in SciPy."""
        name = _operands.value_dtype(dtype)
        if not np.can_cast(self.dtype, name, casting):
            raise TypeError(f"cannot cast {self.dtype} to {name} by the rule {casting!r}")
        if name == self.dtype:
            return self.copy() if copy else self
        result = type(self)(self, dtype=name)
        result.sum_duplicates()
        return result

    def to_device(self, device: object) -> Self:
        return type(self)(self, device=device)

    def asformat(self, format: str | None, copy: bool = False) -> Any:
        if format is None or format == self.format:
            return self.copy() if copy else self
        return wrap_result(in_format(self._stored.matrix(), format))

    def tocsr(self, copy: bool = False) -> Any:
        return self.asformat("csr", copy)

    def tocsc(self, copy: bool = False) -> Any:
        return self.asformat("csc", copy)

    def tocoo(self, copy: bool = False) -> Any:
        return self.asformat("coo", copy)

    def toarray(self, order: str | None = None, out: Any = None) -> Any:
        """An array of the kind of `data`."""
        a = self._stored.matrix()
        if order not in (None, "C", "F") or (order and out is not None):
            raise ValueError(f"order is {order!r}; it must be 'C' or 'F', and None with `out`")
        if order != "F":
            return _calls.to_dense(a, out=out)
        if isinstance(a.values, Array):
            raise NotImplementedError("an unmoat.Array is always in C order")
        return _calls.to_dense(a.transposed()).T

    todense = toarray

    def to_scipy(self) -> Any:
        """Shares arrays that are NumPy's or on PyTorch's CPU, and copies others."""
        return _interchange.to_scipy(self._stored.lend())

    def to_cupy(self) -> Any:
        """Shares arrays that are on a GPU of CuPy's, and copies others."""
        return _interchange.to_cupy(self._stored.lend())

    def to_torch(self) -> Any:
        """Shares arrays, unless CSR or CSC must first be made canonical, as PyTorch requires."""
        if self.format == "coo" or self.has_canonical_format:
            return _interchange.to_torch(self._stored.lend())
        return _interchange.to_torch(canonical(self._stored.matrix()))

    def __copy__(self) -> Self:
        return type(self)(self)

    def __reduce__(self) -> tuple[Any, ...]:
        a = self._stored.matrix()
        return type(self), (_interchange.arguments(a.format, *a.arrays), a.shape, None, True)

    def __repr__(self) -> str:
        return (
            f"<unmoat.sparse.{self.format}_array of shape {self.shape} and dtype {self.dtype}, "
            f"with {self._stored.raw.entries} stored elements on {self.device}>"
        )
