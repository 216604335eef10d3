"""LLM.int8: rows of 8-bit integers that each have a scale, for any kind of array."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from unmoat import _dtypes, _native
from unmoat._formats import Shape
from unmoat._frameworks import framework_of, is_torch_tensor, optional_view

__all__ = ["Rows", "dequantize", "linear", "matmul", "quantize"]


class Rows(NamedTuple):
    """A code stands for code * scale / 127."""

    codes: Any  # int8, [..., k]
    scales: Any  # float32, one to a row


def quantize(w: Any, *, check_finite: bool = True, kernel: str | None = None) -> Rows:
    """Encodes each row of w[..., k] against its largest magnitude.

    A NaN or an infinity raises ValueError; `check_finite=False` skips that check, and its wait for
    a GPU.
    """
    framework = framework_of(w, "w")
    _dtypes.float_name(w.dtype, "the dtype of w")
    codes = framework.empty(w, tuple(w.shape), "int8")
    scales = framework.empty(w, tuple(w.shape[:-1]), "float32")
    _run(
        _native.int8_quantize, kernel, w=w, threshold=0.0, codes=codes, scales=scales, columns=None
    )
    if check_finite and not np.isfinite(framework.to_numpy(scales)).all():
        raise ValueError("the weight holds a NaN or an infinity, which would spoil its whole row")
    return Rows(codes, scales)


def dequantize(q: Rows, dtype: Any = "float32", *, kernel: str | None = None) -> Any:
    """Decodes `q`."""
    codes, scales = _unpack(q)
    name = _dtypes.float_name(dtype, "dtype")
    out = framework_of(codes, "q.codes").empty(codes, tuple(codes.shape), name)
    _run(_native.int8_dequantize, kernel, codes=codes, scales=scales, out=out)
    return out


def matmul(a: Any, b: Any, *, kernel: str | None = None) -> Any:
    """`a @ b.T` exactly, in int32, for int8 a[..., k] and b[n, k]."""
    sums = framework_of(a, "a").empty(a, _product_shape(a, b, "b"), "int32")
    _run(_native.int8_matmul, kernel, a=a, b=b, sums=sums)
    return sums


def linear(
    x: Any, q: Rows, bias: Any = None, *, threshold: float = 0.0, kernel: str | None = None
) -> Any:
    """`x @ w.T + bias` for x[..., k] and the w[n, k] in `q`. With PyTorch it is differentiable.

    x is quantised too, except for the columns that hold a magnitude of `threshold` or more, if
    that is above 0.
    """
    codes, scales = _unpack(q)
    if is_torch_tensor(x):
        import unmoat.torch._int8_product as operators

        if operators.needs_dispatcher(x, bias):
            return operators.dispatched_linear(x, bias, codes, scales, float(threshold), kernel)

    framework = framework_of(x, "x")
    dtype = _dtypes.float_name(x.dtype, "the dtype of x")
    y = framework.empty(x, _product_shape(x, codes, "q.codes"), dtype)
    activations = {"x": x, "threshold": float(threshold), "columns": None}
    _run(_native.int8_layer, kernel, **activations, codes=codes, scales=scales, bias=bias, y=y)
    return y


def _unpack(q: Rows) -> Rows:
    if not isinstance(q, tuple) or len(q) != len(Rows._fields):
        raise TypeError(f"q is a {type(q).__name__}; it must be an unmoat.int8.Rows")
    return q


def _product_shape(a: Any, b: Any, name: str) -> Shape:
    framework_of(b, name)
    return (*a.shape[:-1], *b.shape[:1])


def _run(operation: Callable[..., int], kernel: str | None, /, **operands: Any) -> None:
    """Passes arrays as views, and floats as they are. The first array names the device."""
    held: list[Any] = []
    arguments: tuple[Any, ...] = tuple(
        value if name == "threshold" else optional_view(value, name, held)
        for name, value in operands.items()
    )
    framework_of(held[0], "an operand").run(operation, arguments, held[0], arguments[0][1], kernel)
