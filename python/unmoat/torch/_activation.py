"""An expert's activation in PyTorch, for what must go between its two products."""

import torch
from torch import Tensor

from unmoat._experts import ACTIVATIONS, Gating


def activate(h: Tensor, gating: Gating) -> Tensor:
    activation, alpha, limit = gating
    if activation == ACTIVATIONS["gated_silu"]:
        gate, up = h.chunk(2, -1)
        return torch.nn.functional.silu(gate) * up
    gate, up = h[..., ::2].clamp(max=limit), h[..., 1::2].clamp(-limit, limit)
    return gate * torch.sigmoid(gate * alpha) * (up + 1)
