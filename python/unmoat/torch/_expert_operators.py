"""route, grouped_linear and moe as PyTorch operators."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from unmoat import _experts, _native
from unmoat._experts import Gating
from unmoat._frameworks.torch import FRAMEWORK
from unmoat._quantized import Stored, describe
from unmoat.torch._activation import activate
from unmoat.torch._operators import (
    WEIGHT_ARGUMENTS,
    define,
    needs_dispatcher,
    require_one_device,
    require_tensors,
    save,
    saved,
    weight_schema,
    weight_shape,
)

__all__ = ["grouped_linear", "moe", "needs_dispatcher", "route"]

# A forced kernel is never passed on to a gradient: it may serve only one direction.


def grouped_linear(
    x: Tensor, experts: Tensor, bias: Tensor | None, weight: Stored, kernel: str | None
) -> Tensor:
    require_tensors(weight, experts=experts, bias=bias)
    y: Tensor = _grouped(x, experts, FRAMEWORK.for_autocast(bias, x), *weight, kernel)
    return y


def moe(
    x: Tensor,
    experts: Tensor,
    gammas: Tensor | None,
    gate_up_bias: Tensor | None,
    down_bias: Tensor | None,
    gate_up: Stored,
    down: Stored,
    gating: Gating,
    kernel: str | None,
) -> Tensor:
    require_tensors(
        gate_up,
        down,
        experts=experts,
        gammas=gammas,
        gate_up_bias=gate_up_bias,
        down_bias=down_bias,
    )
    biases = FRAMEWORK.for_autocast(gate_up_bias, x), FRAMEWORK.for_autocast(down_bias, x)
    y: Tensor = _moe(x, experts, gammas, *biases, *gate_up, *down, *gating, kernel)
    return y


def _view(tensor: Tensor | None, name: str) -> Any:
    return None if tensor is None else FRAMEWORK.view(tensor, name)


def _run(operation: Any, grad: Tensor, *operands: Any) -> None:
    view = FRAMEWORK.view(grad, "the gradient")
    FRAMEWORK.run(operation, (view, *operands), grad, view[1], None)


def _sum_by_expert(rows: Tensor, experts: Tensor, count: int) -> Tensor:
    """A bias's gradient. Unlike index_add, index_put sums in a fixed order on a GPU."""
    ids = torch.where((experts >= 0) & (experts < count), experts, count).flatten().long()
    sums = rows.new_zeros((count + 1, rows.shape[-1]), dtype=torch.float32)
    return sums.index_put((ids,), rows.reshape(-1, rows.shape[-1]).float(), accumulate=True)[:count]


def _infer_route(logits: Tensor, top_k: int, _: str | None) -> tuple[Tensor, Tensor]:
    shape = (*logits.shape[:-1], top_k)
    return logits.new_empty(shape, dtype=torch.int64), logits.new_empty(shape)


def _remember_route(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    save(ctx, (*output, inputs[0].shape[-1]))


def _differentiate_route(ctx: Any, _: Tensor, grad_gammas: Tensor) -> tuple[Tensor]:
    return (_route_backward(grad_gammas, *saved(ctx)),)


def _infer_route_backward(grad: Tensor, experts: Tensor, gammas: Tensor, count: int) -> Tensor:
    return gammas.new_empty((*gammas.shape[:-1], count))


def _compute_route_backward(grad: Tensor, experts: Tensor, gammas: Tensor, count: int) -> Tensor:
    out = _infer_route_backward(grad, experts, gammas, count)
    views = _view(experts, "experts"), _view(gammas, "gammas"), _view(out, "the result")
    _run(_native.route_backward, grad, *views)
    return out


route = define(
    "route(Tensor logits, int top_k, str? kernel) -> (Tensor, Tensor)",
    _experts.run_route,
    _infer_route,
    _remember_route,
    _differentiate_route,
)
_route_backward = define(
    "route_backward(Tensor grad, Tensor experts, Tensor gammas, SymInt count) -> Tensor",
    _compute_route_backward,
    _infer_route_backward,
)


def _compute_grouped(x: Tensor, experts: Tensor, bias: Tensor | None, *rest: Any) -> Any:
    weight, kernel = rest[:-1], rest[-1]
    n = weight_shape(weight)[1]
    return _experts.run_grouped_linear(x, experts, bias, describe(weight), n, kernel)


def _infer_grouped(x: Tensor, experts: Tensor, bias: Tensor | None, *weight: Any) -> Tensor:
    _, n, k = shape = weight_shape(weight)
    if x.shape not in ((*experts.shape, k), (*experts.shape[:-1], k)):
        raise ValueError(
            f"x has shape {list(x.shape)}, which does not fit experts of shape "
            f"{list(experts.shape)} and a weight of shape {list(shape)}"
        )
    require_one_device(x, {"experts": experts, "the weight": weight[0], "bias": bias})
    return x.new_empty((*experts.shape, n))


def _remember_grouped(ctx: Any, inputs: tuple[Any, ...], _: Tensor) -> None:
    x, experts, _bias, *weight, _kernel = inputs
    save(ctx, (experts, x.ndim == experts.ndim, *weight))


def _differentiate_grouped(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    experts, shared, *weight = saved(ctx)
    grad_x = grad_bias = None
    if ctx.needs_input_grad[0]:
        grad_x = _grouped_backward(grad, experts, shared, *weight)
    if ctx.needs_input_grad[2]:
        grad_bias = _sum_by_expert(grad, experts, weight_shape(weight)[0])
    return grad_x, None, grad_bias


def _infer_grouped_backward(grad: Tensor, experts: Tensor, shared: bool, *weight: Any) -> Tensor:
    return grad.new_empty((*experts.shape[: experts.ndim - shared], weight_shape(weight)[2]))


def _compute_grouped_backward(grad: Tensor, experts: Tensor, shared: bool, *weight: Any) -> Tensor:
    out = _infer_grouped_backward(grad, experts, shared, *weight)
    operands = _view(experts, "experts"), describe(weight), _view(out, "the result")
    _run(_native.grouped_linear_backward, grad, *operands)
    return out


_grouped = define(
    f"grouped_linear(Tensor x, Tensor experts, Tensor? bias, {weight_schema('w')}, str? kernel) "
    "-> Tensor",
    _compute_grouped,
    _infer_grouped,
    _remember_grouped,
    _differentiate_grouped,
)
_grouped_backward = define(
    f"grouped_linear_backward(Tensor grad, Tensor experts, bool shared, {weight_schema('w')}) "
    "-> Tensor",
    _compute_grouped_backward,
    _infer_grouped_backward,
)

_MOE_SCHEMA = (
    "Tensor x, Tensor experts, Tensor? gammas, Tensor? gate_up_bias, Tensor? down_bias, "
    f"{weight_schema('gate_up')}, {weight_schema('down')}, int activation, float alpha, float limit"
)


def _split(layer: Any) -> tuple[Stored, Stored, Any]:
    """The two weights and the gating, from the arguments that follow the biases."""
    size = WEIGHT_ARGUMENTS
    return layer[:size], layer[size : 2 * size], tuple(layer[2 * size : 2 * size + 3])


def _compute_moe(*arguments: Any) -> Any:
    x, experts, gammas, gate_up_bias, down_bias, *layer, kernel = arguments
    gate_up, down, gating = _split(layer)
    weights = describe(gate_up), describe(down)
    return _experts.run_moe(x, experts, gammas, gate_up_bias, down_bias, *weights, gating, kernel)


def _infer_moe(x: Tensor, experts: Tensor, *arguments: Any) -> Tensor:
    gammas, gate_up_bias, down_bias, *layer = arguments
    gate_up, down, _ = _split(layer)
    if x.shape != (*experts.shape[:-1], weight_shape(down)[1]):
        raise ValueError(
            f"x has shape {list(x.shape)}, which does not fit experts of shape "
            f"{list(experts.shape)} and down of shape {list(weight_shape(down))}"
        )
    others = {"experts": experts, "gammas": gammas, "gate_up": gate_up[0], "down": down[0]}
    require_one_device(x, {**others, "gate_up_bias": gate_up_bias, "down_bias": down_bias})
    return x.new_empty(x.shape)


def _remember_moe(ctx: Any, inputs: tuple[Any, ...], _: Tensor) -> None:
    save(ctx, inputs[:-1])


def _differentiate_moe(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, experts, gammas, gate_up_bias, _, *layer = inputs = saved(ctx)
    for_x, _, for_gammas, for_gate_up_bias, for_down_bias = ctx.needs_input_grad[:5]
    grad_x = grad_gammas = grad_gate_up_bias = grad_down_bias = None
    if for_x or for_gammas:
        grad_x, grad_gammas = _moe_backward(grad, for_gammas, *inputs)
    if for_gate_up_bias or for_down_bias:
        gate_up, down, gating = _split(layer)
        count = weight_shape(down)[0]
        rows = grad.unsqueeze(-2).expand(*experts.shape, grad.shape[-1])
        if gammas is not None:
            rows = (rows * gammas.unsqueeze(-1)).to(grad.dtype)
        if for_down_bias:
            grad_down_bias = _sum_by_expert(rows, experts, count)
        if for_gate_up_bias:
            h = _grouped(x, experts, gate_up_bias, *gate_up, None)
            pull_back = torch.func.vjp(lambda h: activate(h, gating), h.float())[1]
            (grad_h,) = pull_back(_grouped_backward(rows, experts, False, *down).float())
            grad_gate_up_bias = _sum_by_expert(grad_h, experts, count)
    return grad_x, None, grad_gammas if for_gammas else None, grad_gate_up_bias, grad_down_bias


def _infer_moe_backward(grad: Tensor, for_gammas: bool, *inputs: Any) -> tuple[Tensor, Tensor]:
    x, _, gammas = inputs[:3]
    return x.new_empty(x.shape), gammas.new_empty(gammas.shape) if for_gammas else x.new_empty(0)


def _compute_moe_backward(grad: Tensor, for_gammas: bool, *inputs: Any) -> tuple[Tensor, Tensor]:
    x, experts, gammas, gate_up_bias, down_bias, *layer = inputs
    gate_up, down, gating = _split(layer)
    grad_x, grad_gammas = _infer_moe_backward(grad, for_gammas, *inputs)
    biases = _view(gate_up_bias, "gate_up_bias"), _view(down_bias, "down_bias")
    _run(
        _native.moe_backward,
        grad,
        _view(x, "x"),
        _view(experts, "experts"),
        _view(gammas, "gammas"),
        (describe(gate_up), describe(down), *biases, *gating),
        _view(grad_x, "the result"),
        _view(grad_gammas if for_gammas else None, "the result"),
    )
    return grad_x, grad_gammas


_moe = define(
    f"moe({_MOE_SCHEMA}, str? kernel) -> Tensor",
    _compute_moe,
    _infer_moe,
    _remember_moe,
    _differentiate_moe,
)
_moe_backward = define(
    f"moe_backward(Tensor grad, bool for_gammas, {_MOE_SCHEMA}) -> (Tensor, Tensor)",
    _compute_moe_backward,
    _infer_moe_backward,
)
