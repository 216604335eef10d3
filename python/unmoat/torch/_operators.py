"""What our PyTorch operators share. They serve autograd and tracing; other calls skip them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch._C import (
    _are_functorch_transforms_active,
    _functorch,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from unmoat._quantized import PARTS, Stored

WEIGHT_ARGUMENTS = len(PARTS) + 4  # of a Stored

_library = torch.library.Library("unmoat", "DEF")


def needs_dispatcher(x: Tensor, *others: Any) -> bool:
    """Whether anything must see the call happen. The dispatcher costs more than a launch."""
    return (
        is_compiling()
        or type(x) is not Tensor
        or (is_grad_enabled() and (x.requires_grad or _any_requires_grad(others)))
        or x.is_meta
        or x.is_neg()
        or _len_torch_dispatch_stack() > 0
        or _are_functorch_transforms_active()
        or _is_tracing()
        or forward_ad._current_level >= 0
    )


def _any_requires_grad(values: tuple[Any, ...]) -> bool:
    for value in values:  # noqa: SIM110  (a generator would show in a layer's host time)
        if getattr(value, "requires_grad", False):
            return True
    return False


def weight_schema(name: str) -> str:
    """The arguments that a Stored spreads over."""
    parts = ", ".join(f"Tensor? {name}_{part}" for part in PARTS)
    return f"{parts}, int[] {name}_shape, str {name}_format, int {name}_block, str {name}_layout"


def weight_shape(weight: Stored) -> tuple[int, ...]:
    return tuple(weight[len(PARTS)])


def require_tensors(*weights: Stored, **named: Any) -> None:
    pairs = [pair for weight in weights for pair in zip(PARTS, weight, strict=False)]
    for name, value in (*named.items(), *pairs):
        if value is not None and not isinstance(value, Tensor):
            raise TypeError(
                f"{name} is a {type(value).__name__}; for gradients or tracing it must be a tensor"
            )


def require_one_device(x: Tensor, others: dict[str, Tensor | None]) -> None:
    """One meta argument brings a call to its shape rule, and a real x must not get garbage."""
    for name, other in others.items():
        if other is not None and other.device != x.device:
            raise ValueError(
                f"x is on {x.device} but {name} is on {other.device}; they must be on one device"
            )


def save(ctx: Any, values: Sequence[Any]) -> None:
    """Keeps tensors and other values for `saved`."""
    tensors = [value if isinstance(value, Tensor) else None for value in values]
    ctx.save_for_backward(*tensors)
    if forward_ad._current_level >= 0:
        ctx.save_for_forward(*tensors)
    ctx.others = [None if isinstance(value, Tensor) else value for value in values]


def saved(ctx: Any) -> list[Any]:
    return [b if a is None else a for a, b in zip(ctx.saved_tensors, ctx.others, strict=True)]


def define(
    schema: str,
    compute: Callable[..., Any],
    infer: Callable[..., Any],
    remember: Callable[..., None] | None = None,
    differentiate: Callable[..., tuple[Tensor | None, ...]] | None = None,
    tangent: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Makes the operator unmoat::NAME. `differentiate` gives the leading arguments' gradients."""
    name = _library.define(schema)
    operator = getattr(torch.ops.unmoat, name).default

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if remember is not None:
            remember(ctx, inputs, output)

    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        if differentiate is None:
            raise NotImplementedError(f"unmoat's {name} has no derivative of its own")
        leading = differentiate(ctx, *grads)
        return leading + (None,) * (len(operator._schema.arguments) - len(leading))

    def jvp(ctx: Any, *tangents: Any) -> Any:
        if tangent is None:
            raise NotImplementedError(f"unmoat's {name} has no forward-mode derivative")
        return tangent(ctx, *tangents)

    _library.impl(name, compute, "CompositeExplicitAutograd")
    torch.library.register_fake(operator, infer, lib=_library)
    torch.library.register_autograd(operator, backward, setup_context=setup_context, lib=_library)
    # An operator's own rule takes no part in torch.func.grad, and silently drops tangents.
    rules: dict[str, Any] = {
        "forward": lambda *arguments: operator(*arguments),
        "setup_context": setup_context,
        "backward": backward,
        "jvp": jvp,
    }
    members = {"generate_vmap_rule": True, **{k: staticmethod(v) for k, v in rules.items()}}
    function: Any = type(name, (torch.autograd.Function,), members)

    def apply(*arguments: Any) -> Any:
        if not is_compiling() and (forward_ad._current_level >= 0 or _is_under_func_grad()):
            # The transforms would flatten a tuple of sizes, and then miscount the arguments.
            return function.apply(
                *(_Sizes(a) if isinstance(a, tuple | list) else a for a in arguments)
            )
        return operator(*arguments)

    return apply


class _Sizes(tuple[int, ...]):
    pass


def _is_under_func_grad() -> bool:
    transforms = _functorch.get_interpreter_stack() or ()
    return any(transform.key() == _functorch.TransformType.Grad for transform in transforms)
