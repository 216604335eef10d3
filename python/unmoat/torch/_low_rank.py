"""Packed experts with low-rank adapters on their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from unmoat._experts import Gating
from unmoat._quantized import Stored
from unmoat.torch._activation import activate
from unmoat.torch._expert_operators import grouped_linear
from unmoat.torch._operators import weight_shape


class LowRank(NamedTuple):
    """Adds `scale * x @ first[e].T @ second[e]` to what `projection` of expert e makes of x."""

    projection: str
    first: Tensor  # [experts, rank, in]
    second: Tensor  # [experts, rank, out]
    scale: float


def adapted_moe(
    x: Tensor,
    experts: Tensor,
    gammas: Tensor | None,
    gate_up_bias: Tensor | None,
    down_bias: Tensor | None,
    gate_up: Stored,
    down: Stored,
    gating: Gating,
    adapters: Sequence[LowRank],
) -> Tensor:
    def project(name: str, x: Tensor, weight: Stored, bias: Tensor | None) -> Tensor:
        y = grouped_linear(x, experts, bias, weight, None)
        for adapter in adapters:
            if adapter.projection == name:
                y = _add_low_rank(y, x, chosen, adapter)
        return y

    count = weight_shape(down)[0]
    chosen = experts.unsqueeze(-1) == torch.arange(count, device=experts.device)
    h = project("gate_up_proj", x, gate_up, gate_up_bias)
    rows = project("down_proj", activate(h, gating), down, down_bias)
    if gammas is not None:
        rows = rows * torch.where(chosen.any(-1), gammas, 0).unsqueeze(-1)
    return rows.sum(-2).to(x.dtype)


def _add_low_rank(y: Tensor, x: Tensor, chosen: Tensor, adapter: LowRank) -> Tensor:
    """Every expert's factors side by side, with a mask between them, make two dense products.

    That needs no sort and no wait for the device, and only experts * rank values for each id.
    """
    first, second = (f.to(y.dtype).flatten(0, 1) for f in (adapter.first, adapter.second))
    reduced = (x @ first.T).unflatten(-1, adapter.first.shape[:2])
    if x.ndim < y.ndim:
        reduced = reduced.unsqueeze(-3)
    masked = torch.where(chosen.unsqueeze(-1), reduced, 0).reshape(-1, len(first))
    return torch.addmm(y.flatten(0, -2), masked, second, alpha=adapter.scale).view(y.shape)
