"""Sums, diagonals and indexing, each by way of a product or a conversion."""

from typing import Any

import numpy as np

from unmoat.sparse import _algebra, _calls, _operands
from unmoat.sparse._matrix import CANONICAL, GROUPED, Matrix
from unmoat.sparse._operands import filled, moved, on_host
from unmoat.sparse._restructuring import band, in_format
from unmoat.sparse._stored import Stored

_RUN = 256  # values summed in one pass, so that rounding grows with the logarithm of their count


def total(values: Any) -> Any:
    """A NumPy scalar."""
    dtype = _operands.dtype_of(values)
    one = filled(values, 1, 1, dtype)
    while (count := values.shape[0]) != 1:
        runs = max(-(-count // _RUN), 1)
        pointers = moved(np.minimum(np.arange(runs + 1) * _RUN, count), values)
        column = Matrix("csr", (runs, 1), pointers, filled(values, count, 0, "int64"), values)
        values = _calls.multiply(column, one)
    return on_host(values)[0]


def row_sums(stored: Stored, alpha: float, out: Any) -> Any:
    a = stored.matrix()
    return _algebra.times_dense(
        stored, filled(a.values, a.shape[1], 1, a.dtype), alpha=alpha, out=out
    )


def diagonal(a: Matrix, k: int) -> Any:
    rows, columns = a.shape
    size = max(min(rows + min(k, 0), columns - max(k, 0)), 0)
    found = _calls.convert(band(a, k, k), "coo", GROUPED)
    places = found.outer if k >= 0 else found.inner
    zeros = filled(a.values, found.entries, 0, found.index_dtype)
    return _operands.flat(
        _calls.to_dense(Matrix("coo", (size, 1), places, zeros, found.values, GROUPED))
    )


def select(a: Matrix, key: Any) -> Any:
    """A NumPy scalar, or a Matrix in new arrays."""
    key = key if isinstance(key, tuple) else (key,)
    if len(key) not in (1, 2):
        raise IndexError(f"{len(key)} indices are given for an array of two dimensions")
    key = [slice(None) if part is Ellipsis else part for part in (*key, slice(None))[:2]]
    rows, columns = (_positions(part, size) for part, size in zip(key, a.shape, strict=True))
    arrays = [part for part in (rows, columns) if isinstance(part, np.ndarray)]
    dimensions = [part.ndim for part in arrays]
    is_scalar = dimensions == [0, 0]
    is_mesh = dimensions == [2, 2] and arrays[0].shape[1] == 1 == arrays[1].shape[0]
    if dimensions not in ([], [1]) and not is_scalar and not is_mesh:
        raise NotImplementedError(
            "unmoat.sparse has no arrays of one dimension; index as in A[i, j], A[[i]], "
            "A[i:j, columns] or A[np.ix_(rows, columns)]"
        )
    if is_scalar:
        return _element(a, int(rows), int(columns))
    result = a
    if not _is_all(rows, a.shape[0]):
        result = _calls.product(_picker(a, rows, a.shape[0]), result, beta=0)
    if not _is_all(columns, a.shape[1]):
        picker = _picker(a, columns, a.shape[1]).transposed()
        result, picker = _algebra.aligned(result, picker)
        result = _calls.product(result, picker, beta=0)
    return _operands.copied(a) if result is a else in_format(result, a.format)


def _element(a: Matrix, row: int, column: int) -> Any:
    """By bands, since a product takes memory for each row of its operands, however many."""
    if a.format == "csc":
        return _element(a.transposed(), column, row)
    if a.format == "csr":
        line = _calls.product(_picker(a, np.asarray(row), a.shape[0]), a, beta=0)
        return total(band(line, column, column).values)
    found = band(a, column - row, column - row)
    zeros = filled(a.values, found.entries, 0, found.index_dtype)
    line = Matrix("coo", (1, a.shape[1]), zeros, found.inner, found.values, GROUPED)
    return total(band(line, column, column).values)


def _positions(index: Any, size: int) -> Any:
    """A range for a slice, and otherwise a NumPy array."""
    if isinstance(index, slice):
        return range(size)[index]
    if hasattr(index, "shape") and not isinstance(index, np.generic):
        index = on_host(index)
    positions = np.asarray(index)
    if positions.dtype == bool and positions.shape == (size,):
        return np.flatnonzero(positions)
    if positions.dtype.kind not in "iu" and (positions.size or positions.dtype == bool):
        raise IndexError(f"an index must be an integer, a slice, integers, or {size} booleans")
    outside = positions[(positions < -size) | (positions >= size)]
    if outside.size:
        raise IndexError(f"index {outside[0]} is out of range for a dimension of {size}")
    return np.asarray(positions.astype("int64") % max(size, 1))


def _is_all(positions: Any, size: int) -> bool:
    return isinstance(positions, range) and positions == range(size)


def _picker(a: Matrix, positions: Any, size: int) -> Matrix:
    """Those rows of the identity."""
    if isinstance(positions, range):
        positions = np.arange(positions.start, positions.stop, positions.step)
    count = positions.size
    pointers = _operands.counting(a.values, count + 1, a.index_dtype)
    indices = moved(positions.reshape(count).astype(a.index_dtype), a.values)
    ones = filled(a.values, count, 1, a.dtype)
    return Matrix("csr", (count, size), pointers, indices, ones, CANONICAL)
