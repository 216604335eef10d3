"""unmoat.Array. Operations on it are complete on return."""

import math
from typing import Any

from numpy.typing import NDArray

from unmoat import _dtypes
from unmoat._array import Array
from unmoat._frameworks.base import Framework, Shape, View


class Own(Framework):
    is_synchronous = True

    def view(self, array: Array, name: str) -> View:
        code = _dtypes.numpy_code(array.dtype, name)
        return array._address, array._device, code, array.shape, None

    def flat_view(self, array: Array, name: str) -> View:
        code = _dtypes.movable_code(array.dtype, name)
        return array._address, array._device, code, (math.prod(array.shape),), None

    def empty(self, like: Array, shape: Shape, dtype: str) -> Array:
        return Array._empty(shape, dtype, like._device)

    def from_numpy(self, like: Array, host: NDArray[Any]) -> Array:
        return Array._from_numpy(host, like._device)

    def to_numpy(self, array: Array) -> NDArray[Any]:
        return array.numpy()


FRAMEWORK = Own()
