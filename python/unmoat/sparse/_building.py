"""SciPy's constructors."""

import operator
from typing import Any, NamedTuple

import numpy as np

from unmoat import _devices
from unmoat.sparse import _calls, _interchange, _operands
from unmoat.sparse._interchange import Parts
from unmoat.sparse._matrix import CANONICAL, INT32_MAX, Matrix
from unmoat.sparse._operands import alike, as_dense, cast, destination, dtype_of, moved
from unmoat.sparse._restructuring import in_format
from unmoat.sparse._stored import Knowledge, Stored

_HOST = np.empty(0)
_FORMS = (
    "a dense or sparse matrix, a shape, (data, (row, col)), or for CSR and CSC "
    "(data, indices, indptr)"
)


class Wishes(NamedTuple):
    shape: tuple[int, int] | None = None
    dtype: str | None = None
    copy: bool = False
    device: object = None
    validate: bool = True


def build(format: str, source: Any, wishes: Wishes) -> Stored:
    if isinstance(source, Stored):
        stored = _from_ours(source, wishes)
    elif _interchange.is_foreign(source):
        stored = from_foreign(source, wishes)
    elif not isinstance(source, tuple):
        stored = _from_dense(format, source, wishes)
    elif all(isinstance(size, (int, np.integer)) for size in source):
        stored = _with_no_entries(format, read_shape(source), wishes)
    else:
        stored = _from_parts(_read_parts(format, source, wishes.shape), wishes, whole=False)
    a = stored.matrix()
    if wishes.shape not in (None, a.shape):
        raise ValueError(f"shape is {wishes.shape}, but the matrix has shape {a.shape}")
    return stored if a.format == format else Stored.of_result(in_format(a, format))


def from_foreign(source: Any, wishes: Wishes) -> Stored:
    return _from_parts(_interchange.parts_of(source), wishes, whole=True)


def read_shape(shape: Any) -> tuple[int, int]:
    try:
        sizes = tuple(map(operator.index, shape))
    except TypeError:
        raise TypeError(f"shape is {shape!r}; it must be two integers") from None
    if len(sizes) != 2 or not all(0 <= size <= 2**48 for size in sizes):  # UM_MAX_ELEMENTS
        raise ValueError(f"shape is {sizes}; it must be two sizes, from 0 to 2**48")
    return sizes[0], sizes[1]


def read_indices(array: Any, name: str) -> Any:
    dtype = np.dtype(dtype_of(array))
    if dtype.kind not in "iu" and 0 not in array.shape:
        raise TypeError(f"{name} has dtype {dtype}; it must hold integers")
    if dtype.kind not in "iu":  # as an empty list does not
        return moved(np.empty(tuple(array.shape), "int32"), array)
    return cast(array, "int32" if np.can_cast(dtype, "int32") else "int64")


def _read_parts(format: str, source: tuple[Any, ...], shape: tuple[int, int] | None) -> Parts:
    if len(source) == 3 and format != "coo":
        values, inner, outer = source
    elif len(source) == 2 and hasattr(source[1], "__len__") and len(source[1]) == 2:
        format, (values, (outer, inner)) = "coo", source
    else:
        raise TypeError(
            f"a tuple of {len(source)} items is no form of {format}_array; give {_FORMS}"
        )
    return Parts(format, shape or (), outer, inner, values)


def _from_parts(parts: Parts, wishes: Wishes, *, whole: bool) -> Stored:
    """`whole` says that the arrays are another matrix's."""
    names = ("row", "col") if parts.format == "coo" else ("indptr", "indices")
    values = as_dense(parts.values, "data", _HOST)
    like, natural = destination(wishes.device, values), _operands.promoted(dtype_of(values))
    given = (parts.outer, parts.inner, parts.values)
    arrays = []
    for name, array in zip((*names, "data"), (*given[:2], values), strict=True):
        array = as_dense(array, name, like)
        if len(array.shape) != 1:
            raise ValueError(f"{name} has shape {tuple(array.shape)}; it must have one dimension")
        if name != "data":
            array = read_indices(array, name)
        elif isinstance(array, np.ndarray):  # before it goes where float64 may be lacking
            array = cast(array, wishes.dtype or natural)
        if not alike(array, like):
            array = _brought(array, name, like, wishes)
        arrays.append(array)
    arrays[2] = cast(arrays[2], wishes.dtype or natural)
    shape = read_shape(parts.shape or _inferred_shape(parts.format, arrays[0], arrays[1]))
    if max(shape) > INT32_MAX or dtype_of(arrays[0]) != dtype_of(arrays[1]):
        arrays[:2] = cast(arrays[0], "int64"), cast(arrays[1], "int64")

    # A library that sorts the arrays in place must reach all of ours, or none.
    shared = [array is source for array, source in zip(arrays, given, strict=True)]
    lent = not wishes.copy and (all(shared) if whole else shared[2])
    if not lent:
        pairs = zip(arrays, shared, strict=True)
        arrays = [_calls.scale(array) if is_shared else array for array, is_shared in pairs]
    raw = Matrix(parts.format, shape, arrays[0], arrays[1], arrays[2])
    return Stored(raw, Knowledge(lent=lent, validate=wishes.validate))


def _brought(array: Any, name: str, like: Any, wishes: Wishes) -> Any:
    here, there = _operands.device_of(array), _operands.device_of(like)
    if wishes.device is None and here != there:
        raise ValueError(
            f"{name} is on {_devices.label(here)} and data on {_devices.label(there)}; "
            "pass device= to bring them together"
        )
    return moved(array, like)


def _inferred_shape(format: str, outer: Any, inner: Any) -> tuple[int, int]:
    if inner.shape[0] == 0 or outer.shape[0] == 0:
        raise ValueError("a shape cannot be inferred from empty indices; pass shape=")

    def extent(indices: Any) -> int:
        return max(int(_operands.on_host(indices).max()) + 1, 0)

    if format == "coo":
        return extent(outer), extent(inner)
    lines = outer.shape[0] - 1
    return (lines, extent(inner)) if format == "csr" else (extent(inner), lines)


def _from_ours(source: Stored, wishes: Wishes) -> Stored:
    a = source.matrix()
    like, dtype = destination(wishes.device, a.values), wishes.dtype or a.dtype
    values = cast(a.values, dtype)
    if like is not a.values:
        return Stored.of_result(
            a.with_arrays(*(moved(x, like) for x in (a.outer, a.inner, values)))
        )
    if dtype != a.dtype or wishes.copy:
        return Stored.of_result(_operands.copied(a, None if values is a.values else values))
    return source.sharing(a)


def _from_dense(format: str, source: Any, wishes: Wishes) -> Stored:
    dense = as_dense(source, "the matrix", _HOST)
    if len(dense.shape) != 2:
        raise ValueError(f"the matrix has shape {tuple(dense.shape)}; it must have two dimensions")
    like = destination(wishes.device, dense)
    natural = _operands.promoted(dtype_of(dense))
    a = _calls.from_dense(
        cast(dense if alike(dense, like) else moved(dense, like), natural), format
    )
    return Stored.of_result(_operands.cast_matrix(a, wishes.dtype or natural))


def _with_no_entries(format: str, shape: tuple[int, int], wishes: Wishes) -> Stored:
    like = destination(wishes.device, _HOST)
    index_dtype = "int64" if max(shape) > INT32_MAX else "int32"
    pointers = 0 if format == "coo" else shape[format == "csc"] + 1
    outer, inner = (_operands.filled(like, size, 0, index_dtype) for size in (pointers, 0))
    values = _operands.filled(like, 0, 0, wishes.dtype or "float64")
    return Stored.of_result(Matrix(format, shape, outer, inner, values, CANONICAL))
