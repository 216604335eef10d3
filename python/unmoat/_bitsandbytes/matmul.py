"""`matmul_4bit`. Its operators alone would decode the weight for gradients, and in 0.49 always."""

from typing import Any

import torch
from bitsandbytes.nn import Params4bit
from torch import Tensor, nn
from torch._C import DisableTorchFunctionSubclass, _is_any_autocast_enabled
from torch.compiler import is_compiling

from unmoat._bitsandbytes.devices import serves
from unmoat._bitsandbytes.hooks import calls, replace, wrapper
from unmoat._bitsandbytes.version import series
from unmoat._formats import BITSANDBYTES_FORMATS, NESTED_BLOCK
from unmoat._quantized import Stored
from unmoat.torch._product import (
    describe_weight,
    direct_linear,
    dispatched_linear,
    input_gradient,
    needs_dispatcher,
)

# In 0.49 a product with W's transpose is asked for by transposing the codes.
_CODES_ARE_TRANSPOSED = series() == "0.49"
_PLAIN_TENSORS = (Params4bit, Tensor, nn.Parameter)  # other classes may have no memory to read

# Or Linear4bit would repack its weight in place, and round its scales, for a kernel of its own.
replace("nn.modules.has_avx512bf16", lambda: False)


@wrapper("matmul_4bit", "autograd._functions.matmul_4bit")
def matmul_4bit(
    A: Tensor, B: Tensor, quant_state: Any, out: Tensor | None = None, bias: Tensor | None = None
) -> Any:
    if quant_state is None or type(B) not in _PLAIN_TENSORS or not serves(A):
        return NotImplemented
    weight = _weight(A, B, quant_state)
    if weight is None:
        return NotImplemented
    dispatch = needs_dispatcher(A, bias)
    if dispatch or _is_any_autocast_enabled():  # quicker to ask, but not for tracers
        device_type = "cuda" if A.is_cuda else "cpu"
        if torch.is_autocast_enabled(device_type):
            A = A.to(torch.get_autocast_dtype(device_type))
    if bias is not None and bias.dtype is not A.dtype:
        bias = bias.to(A.dtype)

    if not dispatch:
        y = direct_linear(A, bias, describe_weight(weight), quant_state.shape[0], None)
    elif needs_dispatcher(A.detach()):  # for more than a gradient
        y = dispatched_linear(A, bias, weight, None)
    else:
        y = _Product.apply(A, bias, weight, quant_state.shape[0])
    return y if out is None else out.copy_(y)


def _weight(A: Tensor, B: Tensor, state: Any) -> Stored | None:
    """None unless the call is x @ W.T, for a W in the checkpoint's layout."""
    shape, format = tuple(state.shape), state.quant_type
    if len(shape) != 2 or A.ndim == 0 or A.shape[-1] != shape[1]:
        return None
    if format not in BITSANDBYTES_FORMATS or getattr(state, "packing_format_for_cpu", False):
        return None
    if _CODES_ARE_TRANSPOSED and B.shape[0] != 1:
        return None
    nesting: tuple[Tensor | None, ...]
    if state.nested:
        inner, offset = state.state2, state.offset
        if inner.blocksize != NESTED_BLOCK or not isinstance(offset, Tensor):
            return None
        if offset.dtype is not torch.float32:
            offset = offset.float()
        nesting = (inner.absmax, offset, inner.code)
    elif state.absmax.dtype is torch.float32:
        nesting = (None, None, None)
    else:
        return None
    return _codes(B), state.absmax, *nesting, None, shape, format, state.blocksize, "plain"


def _codes(B: Tensor) -> Tensor:
    """As a plain tensor: each attribute of a Params4bit costs a call of Python."""
    if is_compiling():
        return B.view(-1)
    with DisableTorchFunctionSubclass():
        return B.detach().view(-1)


class _Product(torch.autograd.Function):
    """Takes half the host time of our operator. As bitsandbytes does, it holds the weight without
    saving it, since FSDP refills its memory before the backward pass and offloading would copy it.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor | None, weight: Stored, n: int) -> Tensor:
        ctx.weight = weight
        return direct_linear(x, bias, describe_weight(weight), n, None)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_x = grad_bias = None
        if ctx.needs_input_grad[0]:
            grad_x = input_gradient(grad, ctx.weight)
            calls["matmul_4bit.backward"] += 1
        if ctx.needs_input_grad[1]:
            grad_bias = grad.sum_to_size(grad.shape[-1])
        return grad_x, grad_bias, None, None
