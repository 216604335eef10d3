"""CuPy arrays."""

from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from unmoat import _devices, _dtypes
from unmoat._devices import Device
from unmoat._frameworks.base import Framework, Shape, View, element_strides

_GPU = _devices.HIP if cupy.cuda.runtime.is_hip else _devices.CUDA


class CuPy(Framework):
    def view(self, array: Any, name: str) -> View:
        code = _dtypes.numpy_code(array.dtype, name)
        device = (_GPU, array.device.id)
        return array.data.ptr, device, code, array.shape, element_strides(array, name)

    def flat_view(self, array: Any, name: str) -> View | None:
        code = _dtypes.movable_code(array.dtype, name)
        if not array.flags.c_contiguous:
            return None
        return array.data.ptr, (_GPU, array.device.id), code, (array.size,), None

    def in_c_order(self, array: Any) -> Any:
        with cupy.cuda.Device(array.device.id):
            return array.copy(order="C")

    def assign(self, array: Any, values: Any) -> None:
        with cupy.cuda.Device(array.device.id):
            array[...] = values

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        if dtype == self.float4:
            raise TypeError(f"CuPy cannot hold {dtype}; cast an unmoat.Array or a PyTorch tensor")
        with cupy.cuda.Device(like.device.id):
            return cupy.empty(shape, np.dtype(dtype))

    def from_numpy(self, like: Any, host: NDArray[Any]) -> Any:
        with cupy.cuda.Device(like.device.id):
            return cupy.asarray(host)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        with cupy.cuda.Device(array.device.id):
            return np.asarray(array.get())

    def stream(self, device: Device) -> int:
        return int(cupy.cuda.get_current_stream(device[1]).ptr)

    def stream_object(self, device: Device) -> Any:
        return cupy.cuda.get_current_stream(device[1])

    def current_device(self) -> Device | None:
        try:
            return (_GPU, cupy.cuda.runtime.getDevice())
        except cupy.cuda.runtime.CUDARuntimeError:  # there is none
            return None


FRAMEWORK = CuPy()
