"""Mixtures of experts. An id outside [0, count) means "no expert", and gives zeros.

A gradient that is not finite makes that of every expert's bias NaN in its column.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from unmoat._distributions import integer
from unmoat._experts import ACTIVATIONS, Gating, check_top_k, describe_gating
from unmoat._quantized import Quantized
from unmoat.jax._calls import Result, array, call, float_array, required_array, varying_alike
from unmoat.jax._weights import frozen, settings_of


def route(logits: Any, top_k: int) -> tuple[Any, Any]:
    """As `unmoat.route`. The ids are int32, and the gammas are differentiable."""
    logits, top_k = float_array(logits, "logits"), integer("top_k", top_k)
    check_top_k(logits, top_k)
    experts, gammas = _route(top_k, logits.shape[-1], logits)
    return experts, gammas


def grouped_linear(x: Any, experts: Any, q: Quantized, bias: Any = None) -> Any:
    """As `unmoat.grouped_linear`; differentiable in `x` and `bias`."""
    x, experts, q = float_array(x, "x"), _ids(experts), frozen(q, "q", ("experts", "n", "k"))
    return _grouped(x.ndim == experts.ndim, *varying_alike((x, experts, q, array(bias, "bias"))))


def moe(
    x: Any,
    experts: Any,
    gammas: Any,
    gate_up: Quantized,
    down: Quantized,
    gate_up_bias: Any = None,
    down_bias: Any = None,
    *,
    activation: str = "clamped_swiglu",
    alpha: float | None = None,
    limit: float | None = None,
) -> Any:
    """As `unmoat.moe`; differentiable in `x`, `gammas` and the biases."""
    operands = (
        float_array(x, "x"),
        _ids(experts),
        array(gammas, "gammas"),
        array(gate_up_bias, "gate_up_bias"),
        array(down_bias, "down_bias"),
        frozen(gate_up, "gate_up", ("experts", "2 * inner", "hidden")),
        frozen(down, "down", ("experts", "hidden", "inner")),
    )
    return _moe(describe_gating(activation, alpha, limit), *varying_alike(operands))


def _ids(experts: Any) -> Any:
    if isinstance(experts, np.ndarray) and experts.dtype == np.int64:
        experts = experts.clip(-1, 2**31 - 1)  # or JAX wraps it round to a real expert
    return required_array(experts, "experts")


def _sum_by_expert(rows: Any, experts: Any, bias: Any) -> Any:
    """A bias's gradient. Unlike a scatter, a product sums in a fixed order on a GPU."""
    ids, rows = experts.ravel(), rows.reshape(-1, rows.shape[-1]).astype(np.float32)
    chosen = ids == jnp.arange(bias.shape[0], dtype=ids.dtype)[:, None]
    rows = jnp.where(chosen.any(0)[:, None], rows, 0)
    return jnp.matmul(chosen.astype(np.float32), rows, precision="highest").astype(bias.dtype)


def _route_forward(top_k: int, count: int, logits: Any) -> Any:
    shape = (*logits.shape[:-1], top_k)
    return call(
        "route_v1", [logits, Result(shape, "int32"), Result(shape, logits.dtype)], rowwise=1
    )


def _route_remember(top_k: int, count: int, logits: Any) -> tuple[Any, Any]:
    routing = _route(top_k, count, logits)
    return routing, routing


def _route_differentiate(top_k: int, count: int, routing: Any, grads: Any) -> tuple[Any]:
    out = Result((*grads[1].shape[:-1], count), grads[1].dtype)
    return (call("route_backward_v1", [grads[1], *routing, out], rowwise=3)[0],)


_route = jax.custom_vjp(_route_forward, nondiff_argnums=(0, 1))
_route.defvjp(_route_remember, _route_differentiate)


def _grouped_forward(shared: bool, x: Any, experts: Any, q: Quantized, bias: Any) -> Any:
    tensors = [x, experts, bias, *q._parts(), Result((*experts.shape, q.shape[1]), x.dtype)]
    return call("grouped_linear_v1", tensors, settings_of(q), rowwise=2)[0]


def _grouped_backward(shared: bool, grad: Any, experts: Any, q: Quantized) -> Any:
    out = Result((*experts.shape[: experts.ndim - shared], q.shape[2]), grad.dtype)
    tensors = [grad, experts, *q._parts(), out]
    return call("grouped_linear_backward_v1", tensors, settings_of(q), rowwise=2)[0]


def _grouped_remember(shared: bool, x: Any, *others: Any) -> tuple[Any, Any]:
    return _grouped(shared, x, *others), others


def _grouped_differentiate(shared: bool, saved: Any, grad: Any) -> tuple[Any, ...]:
    experts, q, bias = saved
    grad_bias = None if bias is None else _sum_by_expert(grad, experts, bias)
    return _grouped_backward(shared, grad, experts, q), None, None, grad_bias


_grouped = jax.custom_vjp(_grouped_forward, nondiff_argnums=(0,))
_grouped.defvjp(_grouped_remember, _grouped_differentiate)


def _layer(gating: Gating, *layer: Any) -> tuple[list[Any], list[Any]]:
    """Its tensors and its settings."""
    *biases, gate_up, down = layer
    tensors = [*biases, *gate_up._parts(), *down._parts()]
    return tensors, [*settings_of(gate_up), *settings_of(down), *gating]


def _activate(h: Any, gating: Gating) -> Any:
    activation, alpha, limit = gating
    if activation == ACTIVATIONS["gated_silu"]:
        gate, up = jnp.split(h, 2, -1)
        return jax.nn.silu(gate) * up
    gate, up = h[..., ::2], h[..., 1::2]
    # Not minimum and clip, which halve the gradient at the limit itself.
    gate, up = (
        jnp.where(gate > limit, limit, gate),
        jnp.where(abs(up) > limit, jnp.sign(up) * limit, up),
    )
    return gate * jax.nn.sigmoid(alpha * gate) * (up + 1)


def _moe_forward(gating: Gating, x: Any, experts: Any, gammas: Any, *layer: Any) -> Any:
    tensors, settings = _layer(gating, *layer)
    y = Result(x.shape, x.dtype)
    return call("moe_v1", [x, experts, gammas, *tensors, y], settings, rowwise=3)[0]


def _moe_remember(gating: Gating, *operands: Any) -> tuple[Any, Any]:
    return _moe(gating, *operands), operands


def _moe_differentiate(gating: Gating, operands: Any, grad: Any) -> tuple[Any, ...]:
    """Under jit, the work for a gradient that is not used is dropped."""
    x, experts, gammas, gate_up_bias, down_bias, gate_up, down = operands
    tensors, settings = _layer(gating, *operands[3:])
    results = [None if like is None else Result(like.shape, like.dtype) for like in (x, gammas)]
    tensors = [grad, x, experts, gammas, *tensors, *results]
    grad_x, grad_gammas, *_ = *call("moe_backward_v1", tensors, settings, rowwise=4), None

    rows = jnp.broadcast_to(grad[..., None, :], (*experts.shape, grad.shape[-1]))
    if gammas is not None:
        rows = (rows * gammas[..., None].astype(np.float32)).astype(grad.dtype)
    if down_bias is not None:
        down_bias = _sum_by_expert(rows, experts, down_bias)
    if gate_up_bias is not None:
        h = _grouped_forward(True, x, experts, gate_up, gate_up_bias).astype(np.float32)
        pull_back = jax.vjp(lambda h: _activate(h, gating), h)[1]
        (grad_h,) = pull_back(_grouped_backward(False, rows, experts, down).astype(np.float32))
        gate_up_bias = _sum_by_expert(grad_h, experts, gate_up_bias)
    return grad_x, None, grad_gammas, gate_up_bias, down_bias, None, None


_moe = jax.custom_vjp(_moe_forward, nondiff_argnums=(0,))
_moe.defvjp(_moe_remember, _moe_differentiate)
