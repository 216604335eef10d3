"""JAX arrays, outside jit. JAX has no current stream, so we wait before and after."""

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from unmoat import _devices, _dtypes, _native
from unmoat._devices import Device
from unmoat._frameworks.base import Framework, Shape, View


def _device(array: Any, name: str) -> Device:
    if len(array.devices()) != 1:
        raise ValueError(
            f"{name} is sharded over {len(array.devices())} devices; it must be on one"
        )
    (device,) = array.devices()
    if device.platform == "cpu":
        return _devices.CPU
    if device.platform in ("gpu", "cuda", "rocm"):  # most releases say "gpu" for both vendors
        is_rocm = "rocm" in f"{device.platform} {device.client.platform_version}".lower()
        return _devices.HIP if is_rocm else _devices.CUDA, device.local_hardware_id
    raise _native.UnsupportedError(f"{name} is on {device}, which is not supported")


def _strides(array: Any) -> Shape | None:
    layout = getattr(getattr(array, "format", None), "layout", None)
    if layout is None:
        return None
    strides, stride = [0] * array.ndim, 1
    for axis in reversed(layout.major_to_minor):
        strides[axis] = stride
        stride *= array.shape[axis]
    return tuple(strides)


class Jax(Framework):
    index_dtype = "int32"
    mutable = False
    is_synchronous = True

    def view(self, array: Any, name: str) -> View:
        if isinstance(array, jax.core.Tracer):
            raise TypeError(f"{name} is being traced; under jit, grad and vmap use unmoat.jax")
        code = _dtypes.numpy_code(array.dtype, name)
        device = _device(array, name)
        if array.size == 0:
            return 0, device, code, array.shape, None
        address = array.block_until_ready().unsafe_buffer_pointer()
        return address, device, code, array.shape, _strides(array)

    def flat_view(self, array: Any, name: str) -> View:
        raise TypeError(f"{name} is a JAX array; collectives write in place, and JAX forbids that")

    @property
    def widest_float(self) -> str:
        return str(jax.dtypes.canonicalize_dtype(np.float64))

    def result_view(self, array: Any, name: str) -> View:
        address = array.block_until_ready().unsafe_buffer_pointer() if array.size else 0
        code = _dtypes.movable_code(array.dtype, name)
        return address, _device(array, name), code, (array.size,), None

    def is_abstract(self, array: Any) -> bool:
        return isinstance(array, jax.core.Tracer) or len(array.devices()) != 1

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        dtype = "uint8" if dtype == self.float4 else dtype
        # Nothing else has seen this buffer, so writing it breaks no promise of immutability.
        return jax.numpy.zeros(shape, np.dtype(dtype), device=next(iter(like.devices())))

    def from_numpy(self, like: Any, host: NDArray[Any]) -> Any:
        if self.is_abstract(like):
            return jax.numpy.asarray(host)
        return jax.device_put(host, next(iter(like.devices())))

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def spread_float4(self, array: Any) -> Any:
        # XLA packs 4-bit elements, in a way that depends on the device.
        return jax.lax.bitcast_convert_type(array, jax.numpy.uint4).astype(np.uint8)

    def gather_float4(self, array: Any) -> Any:
        return jax.lax.bitcast_convert_type(array.astype(jax.numpy.uint4), np.dtype(self.float4))


FRAMEWORK = Jax()
