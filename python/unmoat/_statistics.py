"""Covariance and correlation, with jax.numpy's arguments."""

from typing import Any

import numpy as np

from unmoat import _distributions, _dtypes, _native
from unmoat._frameworks import framework_of, refuse_gradient
from unmoat._frameworks.base import Framework, View

_CORRELATE = 1
_REALS = {
    "float32": "float32",
    "complex64": "float32",
    "float64": "float64",
    "complex128": "float64",
}


def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    dtype: Any = None,
    *,
    kernel: str | None = None,
) -> Any:
    """The covariance of the rows of `m` and `y`, or of their columns unless `rowvar`.

    The result has `dtype`: by default that of the values, or float64 for integers. Values are
    centred before anything is narrowed. Weights are checked, which waits for a GPU.
    """
    if isinstance(ddof, float) and ddof.is_integer():
        ddof = int(ddof)
    lost = int(not bias) if ddof is None else _distributions.integer("ddof", ddof)
    return _moments(m, y, rowvar, (fweights, aweights), lost, 0, dtype, kernel)


def corrcoef(
    x: Any, y: Any = None, rowvar: bool = True, dtype: Any = None, *, kernel: str | None = None
) -> Any:
    """Pearson's correlations, as `cov` lays them out. A constant variable gives NaNs."""
    return _moments(x, y, rowvar, (None, None), 1, _CORRELATE, dtype, kernel)


def _moments(
    m: Any,
    y: Any,
    rowvar: bool,
    weights: tuple[Any, Any],
    ddof: int,
    flags: int,
    dtype: Any,
    kernel: str | None,
) -> Any:
    for array, name in zip((m, y, *weights), ("m", "y", "fweights", "aweights"), strict=True):
        refuse_gradient(array, name)
    m = np.asarray(m) if isinstance(m, list | tuple | range) else m
    framework = framework_of(m, "m")
    y = _beside(framework, m, y, "y")
    working, result = _choose_dtypes(framework, [v.dtype for v in (m, y) if v is not None], dtype)
    m, y = (None if v is None else _as(framework, v, working) for v in (m, y))
    x_view = _variables(framework, m, "m", rowvar)
    y_view = None if y is None else _variables(framework, y, "y", rowvar, x_view[3][1])
    held = [
        _weights(framework, m, given, name, _REALS[working])
        for given, name in zip(weights, ("fweights", "aweights"), strict=True)
    ]

    count = x_view[3][0] + (y_view[3][0] if y_view else 0)
    out = framework.empty(m, () if count == 1 else (count, count), working)
    address, device, code, *_ = framework.view(out, "the result")
    weighted = any(array is not None for array in held)
    flag = framework.from_numpy(m, np.zeros(1, np.int32)) if weighted else None
    fweights, aweights, flag_view = (
        None if array is None else framework.view(array, "weights") for array in (*held, flag)
    )
    out_view = address, device, code, (count, count), None
    operands = x_view, y_view, fweights, aweights, ddof, flags, out_view, flag_view
    framework.run(_native.covariance, operands, m, device, kernel)
    if flag is not None and framework.to_numpy(flag)[0]:
        raise ValueError("no weight may be negative or NaN, and fweights must be whole numbers")
    out = _as(framework, out, result)
    return out[()] if flags and isinstance(out, np.ndarray) and count == 1 else out


def _choose_dtypes(framework: Framework, given: list[Any], dtype: Any) -> tuple[str, str]:
    """That in which to work, and that of the result."""
    names = [_dtypes.name_of(each) for each in given]
    for name in names:
        if name not in _dtypes.MOVABLE_CODES or name.startswith(("float4", "float8")):
            raise _dtypes.immovable("an array", name)
    names = [
        name if "float" in name or "complex" in name else framework.widest_float for name in names
    ]
    wide = np.result_type(*("float32" if name in _dtypes.FLOATS else name for name in names))
    if dtype is None:
        return wide.name, names[0] if len(set(names)) == 1 else wide.name
    result = _dtypes.name_of(dtype)
    if result not in (*_REALS, *_dtypes.FLOATS):
        raise ValueError(f"dtype={result} must be a float or a complex dtype")
    if wide.kind == "c" and not result.startswith("complex"):
        raise ValueError(f"dtype={result} would drop the values' imaginary parts")
    if _REALS.get(result) == "float64" and framework.widest_float != "float64":
        raise ValueError(f"dtype={result} needs jax_enable_x64")
    return np.result_type(wide, _REALS.get(result, "float32")).name, result


def _beside(framework: Framework, m: Any, other: Any, name: str) -> Any:
    """Lists are put where `m` is."""
    if isinstance(other, list | tuple | range):
        return framework.from_numpy(m, np.asarray(other))
    if other is not None and framework_of(other, name) is not framework:
        raise TypeError(f"{name} is a {type(other).__name__}, unlike the values")
    return other


def _as(framework: Framework, array: Any, dtype: str) -> Any:
    same = _dtypes.name_of(array.dtype) == dtype
    return framework.viewable(array if same else framework.astype(array, dtype))


def _weights(framework: Framework, m: Any, given: Any, name: str, dtype: str) -> Any:
    if isinstance(given, list | tuple | range):
        given = framework.from_numpy(m, np.asarray(given, dtype))
    if (given := _beside(framework, m, given, name)) is None:
        return None
    if len(given.shape) != 1 or "complex" in _dtypes.name_of(given.dtype):
        raise ValueError(f"{name} is {given.dtype} {list(given.shape)}; it must be a real vector")
    return _as(framework, given, dtype)


def _variables(
    framework: Framework, array: Any, name: str, rowvar: bool, observations: int | None = None
) -> View:
    """As [variables, observations]."""
    address, device, code, shape, strides = framework.view(array, name)
    if len(shape) > 2:
        raise ValueError(f"{name} has shape {list(shape)}; it may have two dimensions at most")
    if len(shape) < 2:
        return address, device, code, (1, *(shape or (1,))), (0, *(strides or (1,)))
    shape, strides = tuple(shape), tuple(strides or (shape[1], 1))
    # As in NumPy, a `y` of one row is one variable.
    if rowvar or (observations is not None and shape[0] == 1 and observations != 1):
        return address, device, code, shape, strides
    return address, device, code, shape[::-1], strides[::-1]
