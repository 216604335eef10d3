"""Random mixtures of experts, and the answers that PyTorch gives for them in float64."""

import torch

import unmoat as um
from support import TOLERANCE, decoded

# Up to three results in a row are rounded to the dtype: h or z, each expert's, and their sum.
MOE_TOLERANCE = {dtype: 3 * tolerance for dtype, tolerance in TOLERANCE.items()}


def random_layer(device, dtype=torch.float32, format="mxfp4", count=5, hidden=64, inner=96):
    """um.moe's arguments from gate_up on. About a tenth of h is beyond the clamp."""
    gate_up = torch.randn(count, 2 * inner, hidden, device=device) * 4 / hidden**0.5
    down = torch.randn(count, hidden, inner, device=device) / inner**0.5
    biases = [torch.randn(w.shape[:2], device=device, dtype=dtype) for w in (gate_up, down)]
    return um.quantize(gate_up, format), um.quantize(down, format), *biases


def random_tokens(device, dtype=torch.float32, tokens=9, count=5, hidden=64, top_k=2):
    """um.moe's x, experts and gammas."""
    logits = torch.randn(tokens, count, device=device, dtype=dtype)
    return torch.randn(tokens, hidden, device=device, dtype=dtype), *um.route(logits, top_k)


def exact(tensor):
    return None if tensor is None else tensor.cpu().double()


def exact_grouped(x, experts, q, bias=None):
    experts, x = experts.cpu().long(), exact(x)
    real = (experts >= 0) & (experts < q.shape[0])
    rows = x.unsqueeze(-2) if x.ndim == experts.ndim else x
    y = (decoded(q)[experts * real] @ rows.unsqueeze(-1)).squeeze(-1)
    if bias is not None:
        y = y + exact(bias)[experts * real]
    return y * real.unsqueeze(-1)


def exact_moe(
    x,
    experts,
    gammas,
    gate_up,
    down,
    gate_up_bias=None,
    down_bias=None,
    *,
    activation="clamped_swiglu",
    alpha=1.702,
    limit=7,
):
    h = exact_grouped(x, experts, gate_up, gate_up_bias)
    if activation == "gated_silu":
        gate, up = h.chunk(2, -1)
        z = gate * gate.sigmoid() * up
    else:
        gate, up = h[..., ::2].clamp(max=limit), h[..., 1::2].clamp(-limit, limit)
        z = gate * (alpha * gate).sigmoid() * (up + 1)
    rows = exact_grouped(z, experts, down, down_bias)
    return (rows if gammas is None else rows * exact(gammas).unsqueeze(-1)).sum(-2)


def exact_route(logits, top_k):
    largest, experts = exact(logits).sort(descending=True, stable=True)
    return experts[..., :top_k], largest[..., :top_k].softmax(-1)
