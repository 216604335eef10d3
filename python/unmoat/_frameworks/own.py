"""unmoat.Array. Operations on it are complete on return."""

import math
from typing import Any

from numpy.typing import NDArray

from unmoat import _dtypes, _native
from unmoat._array import Array
from unmoat._frameworks.base import Framework, Shape, View

_CONVERTED = ("int32", "int64", "float32", "float64", "complex64", "complex128")


class Own(Framework):
    is_synchronous = True

    def view(self, array: Array, name: str) -> View:
        code = _dtypes.numpy_code(array.dtype, name)
        return array._address, array._device, code, array.shape, None

    def flat_view(self, array: Array, name: str) -> View:
        code = _dtypes.movable_code(array.dtype, name)
        return array._address, array._device, code, (math.prod(array.shape),), None

    def astype(self, array: Array, dtype: str) -> Array:
        if array.dtype.name not in _CONVERTED or dtype not in _CONVERTED:
            raise TypeError(f"an unmoat.Array of {array.dtype} cannot be converted to {dtype}")
        out = self.empty(array, array.shape, dtype)
        x, y = self.flat_view(array, "x"), self.flat_view(out, "the result")
        self.run(_native.sparse_scale, (1, x, 0, y), array, array._device, None)
        return out

    def empty(self, like: Array, shape: Shape, dtype: str) -> Array:
        return Array._empty(shape, dtype, like._device)

    def from_numpy(self, like: Array, host: NDArray[Any]) -> Array:
        return Array._from_numpy(host, like._device)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return array.numpy()


FRAMEWORK = Own()
