"""The layers that `unmoat bench linear` times."""

from typing import NamedTuple

import torch

import unmoat as um
from unmoat._cli.bounds import TOLERANCES
from unmoat.torch import Linear4bit

# N x K, from Llama 3 8B and 70B.
MAIN = [(4096, 4096), (14336, 4096), (4096, 14336), (28672, 8192)]
LARGE = MAIN[1:]
# These show that the choice of kernel is not fitted to the ones above.
OTHERS = [(2880, 2880), (3584, 18944), (11008, 4096), (1024, 4096)]

TOLERANCE = TOLERANCES["bfloat16"]
PEER_TOLERANCE = 2e-2  # bitsandbytes' repacking rounds the scales


class Encoding(NamedTuple):
    format: str
    scales: str  # "plain" or "nested"

    def quantize(self, weight: torch.Tensor, check_finite: bool = True) -> um.Quantized:
        nested = self.scales == "nested"
        return um.quantize(weight, self.format, nested=nested, check_finite=check_finite)


def encodings(formats: list[str], kinds_of_scales: list[str]) -> list[Encoding]:
    """Only NF4 has a choice of scales."""
    return [
        Encoding(format, scales)
        for format in formats
        for scales in (kinds_of_scales if format == "nf4" else ["plain"])
    ]


def random_weight(shape: tuple[int, int], device: torch.device) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device=device).normal_(std=0.02)


def quantized_layer(weight: torch.Tensor, nested: bool) -> Linear4bit:
    n, k = weight.shape
    layer = Linear4bit(k, n, False, compress_statistics=nested, quant_type="nf4", device="meta")
    layer.load_state_dict({"weight": weight}, assign=True)
    return layer.to(weight.device)


def spaced_rows(x: torch.Tensor, most: int) -> torch.Tensor:
    """The indices of the rows to check, from the first to the last."""
    return torch.linspace(0, len(x) - 1, min(len(x), most)).long().to(x.device)


def check_close(result: torch.Tensor, expected: torch.Tensor, tolerance: float) -> float:
    error = float((result.float() - expected).norm() / expected.float().norm())
    if not error <= tolerance:
        raise ArithmeticError(f"wrong answer: relative error {error:.2g}, above {tolerance}")
    return error
