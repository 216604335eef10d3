"""Products with quantised weights."""

from typing import Any

import jax
import numpy as np

from unmoat._quantized import Quantized
from unmoat.jax._calls import Result, array, call, float_array, varying_alike
from unmoat.jax._weights import frozen, settings_of


def linear(x: Any, q: Quantized, bias: Any = None) -> Any:
    """`x @ w.T + bias` for x[..., k] and the w[n, k] in `q`; differentiable in `x` and `bias`."""
    operands = float_array(x, "x"), frozen(q, "q", ("n", "k")), array(bias, "bias")
    return _linear(*varying_alike(operands))


def _forward(x: Any, q: Quantized, bias: Any) -> Any:
    y = Result((*x.shape[:-1], q.shape[0]), x.dtype)
    return call("linear_v1", [x, bias, *q._parts(), y], settings_of(q), rowwise=1)[0]


def _remember(x: Any, q: Quantized, bias: Any) -> tuple[Any, Any]:
    return _linear(x, q, bias), (q, bias)


def _differentiate(saved: Any, grad: Any) -> tuple[Any, None, Any]:
    q, bias = saved
    if bias is not None:
        bias = (
            grad.sum(tuple(range(grad.ndim - 1)), np.float32).astype(grad.dtype).reshape(bias.shape)
        )
    return _transposed(grad, q), None, bias


def _backward(grad: Any, q: Quantized) -> Any:
    grad_x = Result((*grad.shape[:-1], q.shape[1]), grad.dtype)
    return call("linear_backward_v1", [grad, *q._parts(), grad_x], settings_of(q), rowwise=1)[0]


# Each is the other's gradient, so gradients of any order work.
_linear, _transposed = jax.custom_vjp(_forward), jax.custom_vjp(_backward)
_linear.defvjp(_remember, _differentiate)
_transposed.defvjp(
    lambda grad, q: (_transposed(grad, q), q), lambda q, grad: (_linear(grad, q, None), None)
)
