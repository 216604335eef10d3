"""An array in the library's own memory."""

import math
import weakref
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from unmoat import _devices, _dtypes, _native


class Array:
    """A dense array on any device, with no framework. `unmoat.to_device` makes one."""

    _shape: tuple[int, ...]
    _dtype: np.dtype[Any]
    _device: _devices.Device
    _address: int  # on OpenCL a cl_mem, so never add to it
    _owner: "Array"  # of the memory, in a view

    def __init__(self) -> None:
        raise TypeError("an unmoat.Array is made by unmoat.to_device")

    @classmethod
    def _empty(cls, shape: tuple[int, ...], dtype: Any, device: _devices.Device) -> Self:
        self = cls.__new__(cls)
        self._shape, self._dtype, self._device = shape, np.dtype(dtype), device
        _dtypes.movable_code(self._dtype, "the array")
        self._address = _native.memory_allocate(device, self.nbytes)
        # At exit the driver may be gone, and the memory goes with the process.
        weakref.finalize(self, _native.memory_free, device, self._address).atexit = False
        return self

    @classmethod
    def _from_numpy(cls, host: NDArray[Any], device: _devices.Device) -> Self:
        self = cls._empty(host.shape, host.dtype, device)
        dense = np.ascontiguousarray(host)
        _native.memory_write(device, self._address, dense.ctypes.data, dense.nbytes)
        return self

    def _first(self, count: int) -> Self:
        """A flat view of the first elements."""
        view = type(self).__new__(type(self))
        view._shape, view._dtype, view._device = (count,), self._dtype, self._device
        view._address, view._owner = self._address, self
        return view

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def device(self) -> str:
        return _devices.label(self._device)

    @property
    def nbytes(self) -> int:
        return math.prod(self._shape) * self._dtype.itemsize

    def numpy(self) -> NDArray[Any]:
        """A copy in host memory."""
        host = np.empty(self._shape, self._dtype)
        _native.memory_read(self._device, self._address, host.ctypes.data, host.nbytes)
        return host

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        # Or NumPy would silently wrap this in an array of one object.
        raise TypeError(f"an unmoat.Array on {self.device} is copied to NumPy by .numpy()")

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the address would outlive the memory.
        return Array._from_numpy, (self.numpy(), self._device)

    def __repr__(self) -> str:
        return f"unmoat.Array(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"
