"""bitsandbytes' optimizer operators. Arguments have its names."""

from typing import TypeVar

from torch import Tensor

from unmoat._bitsandbytes.hooks import operator
from unmoat.torch import _step

_Part = TypeVar("_Part", Tensor, Tensor | None)


@operator("optimizer_update_32bit")
def update_32bit(
    optimizer_name: str,
    g: Tensor,
    p: Tensor,
    state1: Tensor,
    state2: Tensor | None,
    unorm_vec: Tensor | None,
    max_unorm: float,
    param_norm: float,
    beta1: float,
    beta2: float,
    beta3: float,
    alpha: float,
    eps: float,
    weight_decay: float,
    step: int,
    lr: float,
    gnorm_scale: float,
    skip_zeros: bool = False,
) -> None:
    factors = (lr, beta1, beta2, beta3, alpha, eps, weight_decay, gnorm_scale)
    settings = _step.Settings(optimizer_name, step, *factors, skip_zeros, max_unorm, param_norm)
    _step.step(settings, p, g, _step.State(_as_read(state1), _as_read(state2), unorm_vec=unorm_vec))


@operator("optimizer_update_8bit_blockwise")
def update_8bit(
    optimizer_name: str,
    g: Tensor,
    p: Tensor,
    state1: Tensor,
    state2: Tensor | None,
    beta1: float,
    beta2: float,
    beta3: float,
    alpha: float,
    eps: float,
    step: int,
    lr: float,
    qmap1: Tensor,
    qmap2: Tensor | None,
    absmax1: Tensor,
    absmax2: Tensor | None,
    weight_decay: float,
    gnorm_scale: float,
    skip_zeros: bool = False,
) -> None:
    factors = (lr, beta1, beta2, beta3, alpha, eps, weight_decay, gnorm_scale)
    state = _step.State(_as_read(state1), _as_read(state2), absmax1, absmax2, qmap1, qmap2)
    _step.step(_step.Settings(optimizer_name, step, *factors, skip_zeros), p, g, state)


def _as_read(state: _Part) -> _Part:
    """The state of a channels-last parameter has its strides, which bitsandbytes' GPU kernels
    ignore. Its checkpoints hold what they wrote."""
    if state is None or state.is_contiguous() or not state.is_cuda:
        return state
    return state.as_strided((state.numel(),), (1,))
