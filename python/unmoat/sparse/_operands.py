"""Dense arrays and scalars as callers give them: their dtypes, and their devices."""

import functools
import numbers
import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmoat import _devices, _dtypes
from unmoat._array import Array
from unmoat._frameworks import framework_of, refuse_gradient
from unmoat.sparse import _calls
from unmoat.sparse._matrix import Matrix

VALUE_DTYPES = ("float32", "float64", "complex64", "complex128")
_SCALABLE = (*VALUE_DTYPES, "int32", "int64")


def dtype_of(array: Any) -> str:
    return _dtypes.name_of(array.dtype)


def value_dtype(dtype: Any) -> str:
    """The name of a dtype that a caller asks for."""
    name = _dtypes.name_of(dtype)
    if name not in VALUE_DTYPES:
        raise TypeError(f"dtype is {name}; it must be one of {', '.join(VALUE_DTYPES)}")
    return name


@functools.cache
def promoted(*names: str) -> str:
    """NumPy's common dtype; where that is no float, float64."""
    dtypes = [np.dtype("float32" if name == "bfloat16" else name) for name in names]
    if all(dtype.kind in "biu" for dtype in dtypes):
        return "float64"
    if all(dtype.kind in "biufc" for dtype in dtypes):
        common = np.result_type(np.float32, *dtypes).name
        if common in VALUE_DTYPES:
            return common
    raise TypeError(f"values of dtype {' and '.join(names)} fit none of {', '.join(VALUE_DTYPES)}")


def with_scalars(dtype: str, *scalars: complex) -> str:
    """An alpha or a beta changes no precision, but may make the result complex."""
    for scalar in scalars:
        if type(scalar) not in (int, float):
            if not isinstance(scalar, numbers.Complex):
                raise TypeError(f"alpha and beta must be numbers, not {type(scalar).__name__}")
            if scalar.imag:
                return promoted(dtype, "complex64")
    return dtype


def as_scalar(value: Any) -> Any:
    """A number, or the one in an array of no dimensions, or None."""
    if isinstance(value, (numbers.Complex, np.bool_)):
        return value
    if getattr(value, "shape", None) == ():
        refuse_gradient(value, "the scalar", "unmoat.sparse")
        return on_host(value)[()]
    return None


def as_dense(value: Any, name: str, like: Any) -> Any:
    """An array. A list has no device, so it goes to that of `like`."""
    if isinstance(value, (list, tuple, range)):
        return moved(np.asarray(value), like)
    framework = framework_of(value, name)
    refuse_gradient(value, name, "unmoat.sparse")
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray:
        if hasattr(value, "mask"):
            raise TypeError(f"{name} is a masked array; use its filled()")
        value = np.asarray(value)
    return framework.viewable(value)


def cast(array: Any, dtype: str, like: Any = None, *, copy: bool = False) -> Any:
    """A new array is of the kind of `like` if given, and so is made on its stream."""
    source = dtype_of(array)
    if source == dtype and not copy:
        return array
    if like is None or source not in _SCALABLE:
        like = array
    framework = framework_of(like, "an operand")
    if dtype in ("float64", "complex128") and framework.widest_float != "float64":
        raise TypeError(f"the result has dtype {dtype}, for which JAX needs jax_enable_x64")
    if source not in _SCALABLE:  # the library cannot read it
        if isinstance(array, Array):
            return moved(array.numpy().astype(dtype), array)
        torch = sys.modules.get("torch")
        if torch and isinstance(array, torch.Tensor):
            return array.to(getattr(torch, dtype))
        return array.astype(dtype)
    if source.startswith("complex") and not dtype.startswith("complex"):
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
    return _calls.scale(array, out=framework.empty(like, tuple(array.shape), dtype))


def cast_matrix(a: Matrix, dtype: str, index_dtype: str | None = None, like: Any = None) -> Matrix:
    """Shares the arrays that are already right."""
    index_dtype = index_dtype or a.index_dtype
    if a.dtype == dtype and a.index_dtype == index_dtype:
        return a
    outer, inner = cast(a.outer, index_dtype, like), cast(a.inner, index_dtype, like)
    return a.with_arrays(outer, inner, cast(a.values, dtype, like))


def copied(a: Matrix, values: Any = None) -> Matrix:
    """With new arrays. `values` is taken as it is."""
    values = _calls.scale(a.values) if values is None else values
    return a.with_arrays(_calls.scale(a.outer), _calls.scale(a.inner), values)


def first(array: Any, count: int) -> Any:
    return array._first(count) if isinstance(array, Array) else array[:count]


def flat(array: Any) -> Any:
    size = int(np.prod(array.shape))
    return array._first(size) if isinstance(array, Array) else array.reshape(size)


def last(array: Any) -> int:
    return int(array.numpy()[-1] if isinstance(array, Array) else array[-1])


def on_host(array: Any) -> NDArray[Any]:
    """Shares memory where it can."""
    return framework_of(array, "an operand").to_numpy(array)


def device_of(array: Any) -> _devices.Device:
    """Also for a dtype that the library cannot read."""
    framework = framework_of(array, "an operand")
    return framework.view(framework.empty(array, (0,), "uint8"), "an operand")[1]


def moved(array: Any, like: Any) -> Any:
    """A copy, of the kind and on the device of `like`."""
    host = on_host(array)
    dtype = dtype_of(host)
    if dtype not in _SCALABLE:  # which not every kind can hold
        dtype = "int64" if host.dtype.kind in "iu" and host.itemsize < 8 else promoted(dtype)
    return framework_of(like, "an operand").from_numpy(like, np.array(host, dtype, order="C"))


def filled(like: Any, size: int, value: int, dtype: str) -> Any:
    return framework_of(like, "data").from_numpy(like, np.full(size, value, dtype))


def counting(like: Any, size: int, dtype: str) -> Any:
    return framework_of(like, "data").from_numpy(like, np.arange(size, dtype=dtype))


def destination(device: object, present: Any) -> Any:
    """An array whose kind and device are those that `device=` asks for; `present` if it will do."""
    mutable = framework_of(present, "data").mutable
    if device is None and mutable:
        return present
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(device, torch.device):
        like = torch.empty(0, device=device)
    elif cupy and isinstance(device, cupy.cuda.Device):
        with device:
            like = cupy.empty(0)
    else:
        parsed = device_of(present) if device is None else _devices.parse(device)
        if mutable and parsed == device_of(present):
            return present
        return np.empty(0) if parsed == _devices.CPU else Array._empty((0,), "uint8", parsed)
    return present if alike(like, present) else like


def alike(array: Any, other: Any) -> bool:
    """Whether they are of one kind, on one device."""
    same_kind = framework_of(array, "an operand") is framework_of(other, "an operand")
    return same_kind and getattr(array, "device", None) == getattr(other, "device", None)
