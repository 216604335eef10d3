"""Other 4-bit kernels, as peers of `unmoat bench linear`. None takes NF4, so each has the format
that suits it best, repacked as it likes: 4.25 bits a weight."""

import importlib
import importlib.metadata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import unmoat as um
from unmoat._cli import humming_peer

# A maker of products, each with its own copy of the weight; and that weight, decoded.
Prepared = tuple[Callable[[], Callable[[Tensor], Tensor]], Tensor]

_GROUP = 128
_PACKAGES = {"int4": "torch", "gemlite": "gemlite", "humming": "humming-kernels"}


def version(name: str, device: torch.device) -> str:
    """Raises, with the reason, if it cannot run."""
    if device.type != "cuda" and name != "int4":
        raise RuntimeError("it needs a GPU")
    return importlib.metadata.version(_PACKAGES[name])


def _in_integers(weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Codes around 8, their scales, and their values."""
    if weight.shape[1] % _GROUP:
        raise ValueError(f"K is not a multiple of its group of {_GROUP}")
    groups = weight.float().unflatten(1, (-1, _GROUP))
    scales = (groups.abs().amax(2, keepdim=True) / 7).bfloat16()
    steps = (groups / scales).round().clamp(-8, 7)
    return (steps + 8).byte().flatten(1), scales.flatten(1), (steps * scales).flatten(1)


def _int4(weight: Tensor) -> Prepared:
    codes, scales, decoded = _in_integers(weight)
    table = torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()
    if weight.is_cuda:
        multiply = torch._weight_int4pack_mm
        packed = torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
    else:
        multiply = torch._weight_int4pack_mm_for_cpu
        packed = torch._convert_weight_to_int4pack_for_cpu(codes.int(), 1)

    def make() -> Callable[[Tensor], Tensor]:
        own_codes, own_table = packed.clone(), table.clone()
        return lambda x: multiply(x, own_codes, _GROUP, own_table)

    return make, decoded


def _gemlite(weight: Tensor) -> Prepared:
    gemlite: Any = importlib.import_module("gemlite")
    if torch.cuda.get_device_capability() == (9, 0):  # it ships its tuning only for the H100
        gemlite.load_config(str(Path(gemlite.__file__).with_name("configs") / "h100.json"))
    codes, scales, decoded = _in_integers(weight)

    def make() -> Any:
        bf16 = gemlite.DType.BF16
        layer = gemlite.GemLiteLinear(4, _GROUP, *reversed(weight.shape), bf16, bf16)
        layer.pack(codes, scales.clone(), 8)
        return layer

    return make, decoded


def _humming(weight: Tensor) -> Prepared:
    q = um.quantize(weight, "mxfp4")
    return lambda: humming_peer.make_layer(q), um.dequantize(q, torch.float32)


MAKERS = {"int4": _int4, "gemlite": _gemlite, "humming": _humming}
