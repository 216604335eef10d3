"""The block of experts that `unmoat bench moe` times, and its answers in plain PyTorch."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

import unmoat as um

TOP_K = 4
ALPHA, LIMIT = 1.702, 7.0
# Experts, and the width of both x and z.
SHAPES = {"20b": (32, 2880), "120b": (128, 2880), "tiny": (8, 96)}

_E2M1_RMS = 2.93
_SKEW = 1.5  # the r-th expert comes first in proportion to r to the minus this


class Block(NamedTuple):
    """In the order of um.moe's arguments."""

    gate_up: um.Quantized
    down: um.Quantized
    gate_up_bias: Tensor
    down_bias: Tensor

    @property
    def expert_bytes(self) -> int:
        return (self.gate_up.nbytes + self.down.nbytes) // self.down.shape[0]


def random_mxfp4(shape: tuple[int, ...], device: torch.device) -> um.Quantized:
    """Random codes, with scales that keep a product about the size of its input."""
    *rows, k = shape
    words = torch.empty((*rows, k // 32, 2), dtype=torch.int64, device=device)
    data = words.random_(-(2**63), None).view(torch.uint8)
    top = 127 - round(math.log2(_E2M1_RMS * math.sqrt(k)))
    scales = torch.randint(top - 1, top + 1, data.shape[:-1], dtype=torch.uint8, device=device)
    return um.Quantized(data, scales, shape, "mxfp4", scale_layout="plain")


def random_block(shape: str, device: torch.device) -> Block:
    count, width = SHAPES[shape]
    rows = (2 * width, width)
    gate_up, down = (random_mxfp4((count, n, width), device) for n in rows)
    biases = (torch.randn(count, n, dtype=torch.bfloat16, device=device) / 8 for n in rows)
    return Block(gate_up, down, *biases)


def random_logits(tokens: int, count: int, routing: str) -> Tensor:
    """The same on every run. They are ranks, so that no contender has a tie to break."""
    generator = torch.Generator().manual_seed(tokens)
    waits = torch.empty(tokens, count).exponential_(generator=generator)
    if routing == "skewed":
        waits *= (torch.randperm(count, generator=generator) + 1) ** _SKEW
    return (waits.argsort().argsort() / -4).bfloat16()


def _decode(q: um.Quantized, expert: int) -> Tensor:
    one = um.Quantized(q.data[expert], q.scales[expert], q.shape[1:], q.format)
    decoded: Tensor = um.dequantize(one, torch.float32)
    return decoded


def activate(h: Tensor) -> Tensor:
    gate, up = h[:, ::2].clamp(max=LIMIT), h[:, 1::2].clamp(-LIMIT, LIMIT)
    return gate * torch.sigmoid(ALPHA * gate) * (up + 1)


def _shares(block: Block, x: Tensor, logits: Tensor) -> Iterator[Tensor]:
    """What each expert adds to y, so that only one is decoded at a time."""
    top, ids = logits.float().topk(TOP_K)
    gammas = top.softmax(-1).to(logits.dtype).float()
    for expert in ids.unique().tolist():
        z = activate(x @ _decode(block.gate_up, expert).T + block.gate_up_bias[expert])
        gamma = (gammas * (ids == expert)).sum(-1, keepdim=True)
        yield gamma * (z @ _decode(block.down, expert).T + block.down_bias[expert])


def expected_output(block: Block, x: Tensor, logits: Tensor) -> Tensor:
    return torch.stack(list(_shares(block, x.float(), logits))).sum(0)


def expected_gradient(block: Block, x: Tensor, logits: Tensor, grad_y: Tensor) -> Tensor:
    with torch.enable_grad():
        x = x.float().requires_grad_()
        parts = [torch.autograd.grad(y, x, grad_y.float())[0] for y in _shares(block, x, logits)]
    return torch.stack(parts).sum(0)
