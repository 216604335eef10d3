"""Mixtures of experts. An id outside [0, count) means "no expert", and gives zeros."""

from __future__ import annotations

import math
import operator
from typing import Any, TypeAlias

from unmoat import _dtypes, _native
from unmoat._formats import check_choice
from unmoat._frameworks import framework_of, is_torch_tensor, needs_gradient, optional_view
from unmoat._quantized import Quantized, check_weight

ACTIVATIONS = {"clamped_swiglu": 0, "gated_silu": 1}  # um_activation
# A um_activation, alpha and limit.
Gating: TypeAlias = tuple[int, float, float]

_SMALLEST_FLOAT32 = 2.0**-126


def route(logits: Any, top_k: int, *, kernel: str | None = None) -> tuple[Any, Any]:
    """The ids of the `top_k` largest logits, in descending order, and the softmax of those alone.

    Ids are int64, or int32 for JAX. With PyTorch the gammas are differentiable.
    """
    if not isinstance(top_k, int):
        if not hasattr(top_k, "__index__"):
            raise TypeError(f"top_k is a {type(top_k).__name__}; it must be an integer")
        top_k = operator.index(top_k)
    if operators := _torch_operators(logits):
        check_top_k(logits, top_k)
        routing: tuple[Any, Any] = operators.route(logits, top_k, kernel)
        return routing
    return run_route(logits, top_k, kernel)


def grouped_linear(
    x: Any, experts: Any, q: Quantized, bias: Any = None, *, kernel: str | None = None
) -> Any:
    """`y[i] = x[i] @ w[experts[i]].T + bias[experts[i]]`, for the w[count, n, k] in `q`.

    `i` runs over the shape of `experts`. If x lacks its last dimension, those ids share a row of
    x. With PyTorch it is differentiable in `x` and `bias`.
    """
    check_weight(q, "q", ("experts", "n", "k"))
    if operators := _torch_operators(x, bias):
        return operators.grouped_linear(x, experts, bias, q._stored(), kernel)
    return run_grouped_linear(x, experts, bias, q._describe(), q.shape[1], kernel)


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
    kernel: str | None = None,
) -> Any:
    """The sum over j of `gammas[..., j]` times what expert `experts[..., j]` makes of x.

    `gate_up` is [count, 2 * inner, hidden] and `down` [count, hidden, inner]; `gammas` may be None.
    "clamped_swiglu" is GPT-OSS's activation, with `alpha` 1.702 and `limit` 7 unless given;
    "gated_silu" is Mixtral's and Qwen's. With PyTorch it is differentiable in `x`, `gammas` and
    the biases.
    """
    check_weight(gate_up, "gate_up", ("experts", "2 * inner", "hidden"))
    check_weight(down, "down", ("experts", "hidden", "inner"))
    inputs = (x, experts, gammas, gate_up_bias, down_bias)
    gating = describe_gating(activation, alpha, limit)
    if operators := _torch_operators(x, gammas, gate_up_bias, down_bias):
        return operators.moe(*inputs, gate_up._stored(), down._stored(), gating, kernel)
    return run_moe(*inputs, gate_up._describe(), down._describe(), gating, kernel)


def describe_gating(activation: str, alpha: float | None, limit: float | None) -> Gating:
    check_choice("activation", activation, ACTIVATIONS)
    if activation == "gated_silu":
        if alpha is not None or limit is not None:
            raise ValueError("alpha and limit belong to the activation 'clamped_swiglu' alone")
        return ACTIVATIONS[activation], 0.0, 0.0
    # To the library, zero would mean the default.
    alpha, limit = 1.702 if alpha is None else float(alpha), 7.0 if limit is None else float(limit)
    if not _SMALLEST_FLOAT32 <= abs(alpha) < math.inf:
        raise ValueError(f"alpha={alpha} must be finite and not zero")
    if not limit >= _SMALLEST_FLOAT32:
        raise ValueError(f"limit={limit} is not positive")
    return ACTIVATIONS[activation], alpha, limit


def run_route(logits: Any, top_k: int, kernel: str | None) -> tuple[Any, Any]:
    framework = framework_of(logits, "logits")
    logits = framework.viewable(logits)
    dtype = _dtypes.float_name(logits.dtype, "the dtype of logits")
    check_top_k(logits, top_k)
    view, shape = framework.view(logits, "logits"), (*tuple(logits.shape)[:-1], top_k)
    experts = framework.empty(logits, shape, framework.index_dtype)
    gammas = framework.empty(logits, shape, dtype)
    operands = (view, framework.view(experts, "experts"), framework.view(gammas, "gammas"))
    framework.run(_native.route, operands, logits, view[1], kernel)
    return experts, gammas


def run_grouped_linear(
    x: Any, experts: Any, bias: Any, weight: _native._Descriptor, n: int, kernel: str | None
) -> Any:
    framework = framework_of(x, "x")
    held: list[Any] = []
    dtype = _dtypes.float_name(x.dtype, "the dtype of x")
    framework_of(experts, "experts")
    y = framework.empty(x, (*experts.shape, n), dtype)
    result = framework.view(y, "the result")
    operands = (
        optional_view(x, "x", held),
        optional_view(experts, "experts", held),
        weight,
        optional_view(framework.for_autocast(bias, x), "bias", held),
        result,
    )
    framework.run(_native.grouped_linear, operands, x, result[1], kernel)
    return y


def run_moe(
    x: Any,
    experts: Any,
    gammas: Any,
    gate_up_bias: Any,
    down_bias: Any,
    gate_up: _native._Descriptor,
    down: _native._Descriptor,
    gating: Gating,
    kernel: str | None,
) -> Any:
    framework = framework_of(x, "x")
    held: list[Any] = []
    y = framework.empty(x, x.shape, _dtypes.float_name(x.dtype, "the dtype of x"))
    result = framework.view(y, "the result")
    layer = (
        gate_up,
        down,
        optional_view(framework.for_autocast(gate_up_bias, x), "gate_up_bias", held),
        optional_view(framework.for_autocast(down_bias, x), "down_bias", held),
        *gating,
    )
    operands = (
        optional_view(x, "x", held),
        optional_view(experts, "experts", held),
        optional_view(gammas, "gammas", held),
        layer,
        result,
    )
    framework.run(_native.moe, operands, x, result[1], kernel)
    return y


def check_top_k(logits: Any, top_k: int) -> None:
    if not logits.shape:
        raise ValueError("logits has shape []; it must end in the number of experts")
    if not 1 <= top_k <= logits.shape[-1]:
        raise ValueError(
            f"top_k={top_k} must be from 1 to the number of experts, and logits has shape "
            f"{list(logits.shape)}"
        )


def _torch_operators(x: Any, *others: Any) -> Any:
    """The module of PyTorch operators, if anything must see this call happen."""
    if not is_torch_tensor(x):
        if any(map(needs_gradient, others)):
            raise TypeError(f"x is a {type(x).__name__}; for gradients it must be a tensor")
        return None
    import unmoat.torch._expert_operators as operators

    return operators if operators.needs_dispatcher(x, *others) else None
