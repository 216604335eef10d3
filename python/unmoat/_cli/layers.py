"""The layers that `unmoat bench linear` times."""

import torch

from unmoat.torch import Linear4bit

# N x K, from Llama 3 8B and 70B.
MAIN = [(4096, 4096), (14336, 4096), (4096, 14336), (28672, 8192)]
LARGE = MAIN[1:]
# These show that the choice of kernel is not fitted to the ones above.
OTHERS = [(2880, 2880), (3584, 18944), (11008, 4096), (1024, 4096)]


def random_weight(shape: tuple[int, int], device: torch.device) -> torch.Tensor:
    return torch.empty(shape, dtype=torch.bfloat16, device=device).normal_(std=0.02)


def quantized_layer(weight: torch.Tensor, nested: bool) -> Linear4bit:
    n, k = weight.shape
    layer = Linear4bit(k, n, False, compress_statistics=nested, quant_type="nf4", device="meta")
    layer.load_state_dict({"weight": weight}, assign=True)
    return layer.to(weight.device)


def check_close(result: torch.Tensor, expected: torch.Tensor, tolerance: float) -> float:
    error = float((result.float() - expected).norm() / expected.float().norm())
    if not error <= tolerance:
        raise ArithmeticError(f"wrong answer: relative error {error:.2g}, above {tolerance}")
    return error
