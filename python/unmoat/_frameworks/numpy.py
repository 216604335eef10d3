"""NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmoat import _devices, _dtypes
from unmoat._frameworks.base import Framework, Shape, View, element_strides


class NumPy(Framework):
    def view(self, array: Any, name: str) -> View:
        code = _dtypes.numpy_code(array.dtype, name)
        return array.ctypes.data, _devices.CPU, code, array.shape, element_strides(array, name)

    def flat_view(self, array: Any, name: str) -> View | None:
        code, address = _dtypes.movable_code(array.dtype, name), array.ctypes.data
        if not array.flags.c_contiguous or address % array.itemsize:
            return None
        return address, _devices.CPU, code, (array.size,), None

    def is_read_only(self, array: Any) -> bool:
        return not array.flags.writeable

    def viewable(self, array: Any) -> Any:
        # NumPy aligns a complex number only as it does one part.
        is_split = array.dtype.kind == "c" and array.ctypes.data % array.itemsize
        return array if array.flags.aligned and not is_split else array.copy()

    def writable(self, array: Any) -> bool:
        return bool(array.flags.behaved)

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        return np.empty(shape, dtype)

    def from_numpy(self, like: Any, host: NDArray[Any]) -> Any:
        return host

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)


FRAMEWORK = NumPy()
