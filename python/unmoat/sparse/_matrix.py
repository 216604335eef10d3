"""um_sparse: a view of three arrays."""

from typing import Any, TypeAlias

from unmoat import _dtypes
from unmoat._frameworks import framework_of
from unmoat._frameworks.base import View

FORMATS = {"csr": 1, "csc": 2, "coo": 3}  # um_sparse_format
_TRANSPOSED = {"csr": "csc", "csc": "csr", "coo": "coo"}

# Its flags. Each of the first three includes those before it.
GROUPED, SORTED, CANONICAL = 1, 3, 7
CONJUGATED = 8

INT32_MAX = 2**31 - 1

# Format, flags, rows, columns, and the outer indices, the inner ones and the values.
MatrixView: TypeAlias = tuple[int, int, int, int, View, View, View]


class Matrix:
    """Never changed once made, but for what its arrays hold. Nothing here is validated.

    `outer` is indptr, or in COO the rows; `inner` is indices, or in COO the columns.
    """

    __slots__ = (
        "arrays",
        "device",
        "flags",
        "format",
        "framework",
        "inner",
        "outer",
        "shape",
        "values",
        "view",
    )

    def __init__(
        self,
        format: str,
        shape: tuple[int, int],
        outer: Any,
        inner: Any,
        values: Any,
        flags: int = 0,
    ) -> None:
        views = _view(outer, "indptr"), _view(inner, "indices"), _view(values, "data")
        self._fill(format, shape, flags, (outer, inner, values), views)

    def _fill(
        self,
        format: str,
        shape: tuple[int, int],
        flags: int,
        arrays: tuple[Any, Any, Any],
        views: tuple[View, View, View],
    ) -> "Matrix":
        self.format, self.shape, self.flags = format, shape, flags
        self.outer, self.inner, self.values = self.arrays = arrays
        self.view: MatrixView = (FORMATS[format], flags, *shape, *views)
        self.framework, self.device = framework_of(self.values, "data"), views[2][1]
        return self

    @property
    def dtype(self) -> str:
        return _dtypes.name_of(self.values.dtype)

    @property
    def index_dtype(self) -> str:
        return _dtypes.name_of(self.inner.dtype)

    @property
    def entries(self) -> int:
        """The length of its arrays, with any that lie past the last pointer."""
        return self.view[6][3][0]

    def transposed(self) -> "Matrix":
        format, flags, arrays, views = (
            _TRANSPOSED[self.format],
            self.flags,
            self.arrays,
            self.view[4:],
        )
        if format == "coo":
            flags &= ~CANONICAL
            arrays, views = (self.inner, self.outer, self.values), (views[1], views[0], views[2])
        return Matrix.__new__(Matrix)._fill(format, self.shape[::-1], flags, arrays, views)

    def conjugated(self) -> "Matrix":
        return self.with_flags(self.flags ^ CONJUGATED)

    def adjoint(self) -> "Matrix":
        return self.transposed().conjugated()

    def with_flags(self, flags: int) -> "Matrix":
        return Matrix.__new__(Matrix)._fill(
            self.format, self.shape, flags, self.arrays, self.view[4:]
        )

    def with_values(self, values: Any) -> "Matrix":
        return self.with_arrays(self.outer, self.inner, values)

    def with_arrays(self, outer: Any, inner: Any, values: Any) -> "Matrix":
        return Matrix(self.format, self.shape, outer, inner, values, self.flags)


def _view(array: Any, name: str) -> View:
    return framework_of(array, name).view(array, name)


def empty_matrix(
    like: Any, format: str, shape: tuple[int, int], entries: int, index_dtype: str, flags: int
) -> Matrix:
    """Room for a result, with the dtype and device of `like`. Indices widen if they must."""
    empty = framework_of(like, "data").empty
    if max(entries, *shape) > INT32_MAX:
        index_dtype = "int64"
    outer_size = entries if format == "coo" else shape[format == "csc"] + 1
    outer, inner = empty(like, (outer_size,), index_dtype), empty(like, (entries,), index_dtype)
    values = empty(like, (entries,), _dtypes.name_of(like.dtype))
    return Matrix(format, shape, outer, inner, values, flags)
