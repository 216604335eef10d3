"""PyTorch tensors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unmoat import _devices, _dtypes, _native
from unmoat._devices import Device
from unmoat._frameworks.base import Framework, Shape, View

_DTYPES = {name: getattr(torch, name) for name in _dtypes.MOVABLE_CODES if hasattr(torch, name)}
_CODES, _MOVABLE_CODES = (
    {dtype: codes[name] for name, dtype in _DTYPES.items() if name in codes}
    for codes in (_dtypes.CODES, _dtypes.MOVABLE_CODES)
)
# The back end behind what PyTorch calls "cuda": its ROCm builds use that name for AMD's devices.
GPU = _devices.CUDA if torch.version.hip is None else _devices.HIP

_XPU = (
    "PyTorch keeps XPU tensors in Level Zero, and Unmoat reaches Intel GPUs through OpenCL. "
    'Use the CPU, or copy arrays with unmoat.to_device(x, "opencl:0")'
)


def from_torch_device(device: torch.device | str) -> Device:
    """Takes PyTorch's name for a device, or ours for one that this PyTorch can use."""
    if str(device).startswith("xpu"):
        raise _native.UnsupportedError(f"device {device} is not supported: {_XPU}")
    backend, index = _devices.parse(str(device))
    if backend == _devices.CUDA:
        backend = GPU
    if backend not in (_devices.CPU[0], GPU):
        raise ValueError(f"PyTorch {torch.__version__} cannot use {device}; it takes cpu or cuda")
    return backend, index


def to_torch_device(device: Device) -> torch.device:
    return torch.device("cpu") if device == _devices.CPU else torch.device("cuda", device[1])


def _device(array: torch.Tensor, name: str) -> Device:
    """Of a tensor whose memory we can reach."""
    if array.is_cuda:
        device = (GPU, array.get_device())
    elif array.is_cpu:
        device = _devices.CPU
    else:
        refusal = f"{name} is on device {array.device}, which is not supported"
        raise _native.UnsupportedError(f"{refusal}: {_XPU}" if array.is_xpu else refusal)
    if array.layout is not torch.strided:
        raise TypeError(f"{name} has layout {array.layout}; it must be strided")
    return device


class PyTorch(Framework):
    float4 = "float4_e2m1fn_x2"

    def view(self, array: torch.Tensor, name: str) -> View:
        code = _CODES.get(array.dtype)
        if code is None:
            raise _dtypes.unsupported(name, array.dtype)
        device = _device(array, name)
        return array.data_ptr(), device, code, array.shape, array.stride()

    def flat_view(self, array: torch.Tensor, name: str) -> View | None:
        code = _MOVABLE_CODES.get(array.dtype)
        if code is None:
            raise _dtypes.immovable(name, array.dtype)
        device = _device(array, name)
        if not array.is_contiguous() or array.is_neg() or array.is_conj():
            return None
        return array.data_ptr(), device, code, (array.numel(),), None

    def in_c_order(self, array: torch.Tensor) -> torch.Tensor:
        return array.detach().clone(memory_format=torch.contiguous_format)

    def assign(self, array: torch.Tensor, values: torch.Tensor) -> None:
        array.detach().copy_(values)

    def astype(self, array: torch.Tensor, dtype: str) -> torch.Tensor:
        return array.to(_DTYPES[dtype])

    def viewable(self, array: torch.Tensor) -> torch.Tensor:
        return array.resolve_neg().resolve_conj() if array.is_neg() or array.is_conj() else array

    def empty(self, like: torch.Tensor, shape: Shape, dtype: str) -> torch.Tensor:
        # PyTorch is slow to parse sizes that come as one tuple.
        return torch.empty(*shape or [()], dtype=_DTYPES[dtype], device=like.device)

    def from_numpy(self, like: torch.Tensor, host: NDArray[Any]) -> torch.Tensor:
        return torch.tensor(host, device=like.device)

    def to_numpy(self, array: torch.Tensor) -> NDArray[Any]:
        name = _dtypes.name_of(array.dtype)
        if name == "bfloat16":
            return array.detach().view(torch.int16).numpy(force=True).view(np.dtype(name))
        if name.startswith(("float8", "float4")):  # NumPy has no pairs of float4
            codes = array.detach().view(torch.uint8).numpy(force=True)
            return codes if name == self.float4 else codes.view(np.dtype(name))
        return array.numpy(force=True)

    def note_write(self, array: torch.Tensor) -> None:
        torch.autograd.graph.increment_version(array)  # or a backward pass would use the new values

    def for_autocast(self, bias: Any, x: torch.Tensor) -> Any:
        if not isinstance(bias, torch.Tensor) or bias.dtype is x.dtype:
            return bias
        mixing = torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")
        return bias.to(x.dtype) if mixing and bias.is_floating_point() else bias

    def stream(self, device: Device) -> int:
        # torch.cuda.current_stream() builds an object, which costs as much as our launch.
        return torch._C._cuda_getCurrentRawStream(device[1]) if device[0] else 0

    def stream_object(self, device: Device) -> Any:
        return torch.cuda.current_stream(device[1])

    def current_device(self) -> Device | None:
        return (GPU, torch.cuda.current_device()) if torch.cuda.is_initialized() else None


FRAMEWORK = PyTorch()
