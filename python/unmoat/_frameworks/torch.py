"""PyTorch tensors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unmoat import _devices, _dtypes, _native
from unmoat._devices import Device
from unmoat._frameworks.base import Framework, Shape, View

_DTYPES: dict[str, torch.dtype] = {name: getattr(torch, name) for name in _dtypes.CODES}
_CODES = {_DTYPES[name]: code for name, code in _dtypes.CODES.items()}
_IS_ROCM = torch.version.hip is not None  # such builds call AMD's devices "cuda" too


class PyTorch(Framework):
    def view(self, array: torch.Tensor, name: str) -> View:
        code = _CODES.get(array.dtype)
        if code is None:
            raise _dtypes.unsupported(name, array.dtype)
        if array.is_cuda and not _IS_ROCM:
            device = (_devices.CUDA, array.get_device())
        elif array.is_cpu:
            device = _devices.CPU
        else:
            where = "an AMD GPU" if array.is_cuda else f"device {array.device}"
            raise _native.UnsupportedError(f"{name} is on {where}, which is not supported")
        if array.layout is not torch.strided:
            raise TypeError(f"{name} has layout {array.layout}; it must be strided")
        return array.data_ptr(), device, code, array.shape, array.stride()

    def viewable(self, array: torch.Tensor) -> torch.Tensor:
        return array.resolve_neg() if array.is_neg() else array

    def empty(self, like: torch.Tensor, shape: Shape, dtype: str) -> torch.Tensor:
        return torch.empty(shape, dtype=_DTYPES[dtype], device=like.device)

    def from_numpy(self, like: torch.Tensor, host: NDArray[Any]) -> torch.Tensor:
        return torch.tensor(host, device=like.device)

    def to_numpy(self, array: torch.Tensor) -> NDArray[Any]:
        if array.dtype is torch.bfloat16:
            return array.detach().view(torch.int16).numpy(force=True).view(np.dtype("bfloat16"))
        return array.numpy(force=True)

    def stream(self, device: Device) -> int:
        # torch.cuda.current_stream() builds an object, which costs as much as our launch.
        return torch._C._cuda_getCurrentRawStream(device[1]) if device[0] else 0


FRAMEWORK = PyTorch()
