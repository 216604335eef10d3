"""A quantised weight as bitsandbytes stores it: `weight`, and the keys that follow `weight.`."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from unmoat import _quant_state
from unmoat._quant_state import SUFFIXES as SUFFIXES
from unmoat._quantized import Quantized

STORAGES = (torch.uint8, torch.float16, torch.bfloat16, torch.float32)


def _nested_map() -> Tensor:
    return torch.from_numpy(_quant_state.nested_map())


def label_codes(data: Tensor, storage: torch.dtype) -> Tensor:
    """The same bytes as a column of `storage`."""
    if data.numel() % storage.itemsize:
        raise ValueError(
            f"the weight packs into {data.numel()} bytes, which is not a whole number of "
            f"quant_storage={storage}; use torch.uint8"
        )
    return data.reshape(-1).view(storage).unsqueeze(1)


def write_entries(
    parts: tuple[Any, ...], shape: tuple[int, ...], format: str, block: int, dtype: str
) -> dict[str, Tensor]:
    _, scales, nested_scales, nested_offset, nested_map = parts
    table = torch.from_numpy(_quant_state.format_table(format))
    entries, offset = {"absmax": scales, "quant_map": table.to(scales.device)}, None
    if nested_scales is not None:
        entries["nested_absmax"] = nested_scales
        entries["nested_quant_map"] = (
            _nested_map().to(scales.device) if nested_map is None else nested_map
        )
        offset = 0.0 if nested_offset.is_meta else nested_offset.item()
    state = _quant_state.write_state(format, block, dtype, shape, offset)
    entries[_quant_state.STATE + format] = torch.from_numpy(state)
    return entries


def read_entries(
    weight: Tensor, entries: Mapping[str, Tensor], shape: tuple[int, int], device: torch.device
) -> Quantized:
    """Checks a stored weight, and wraps it on `device`. Raises ValueError naming what is wrong."""

    def entry(suffix: str) -> Tensor:
        if suffix not in entries:
            raise ValueError(f"weight.{suffix} is missing")
        return entries[suffix].detach().to(device).contiguous()

    state = _quant_state.read_state(entries, lambda suffix: entries[suffix].tolist())
    if state["shape"] != list(shape):
        raise ValueError(f"the stored shape is {state['shape']} but the layer's is {list(shape)}")
    if weight.dtype not in STORAGES:
        raise ValueError(f"weight has dtype {weight.dtype}, which is not a quant_storage")
    _quant_state.check_table(entry("quant_map").tolist(), state["quant_type"])

    nested: dict[str, Any] = {}
    if "nested_offset" in state or "nested_absmax" in entries:
        nested["nested_scales"] = entry("nested_absmax")
        nested["nested_offset"] = state.get("nested_offset")
        if not torch.equal(entry("nested_quant_map").cpu(), _nested_map()):
            nested["nested_map"] = entry("nested_quant_map")
    data = weight.detach().to(device).contiguous().reshape(-1).view(torch.uint8)
    scales = entry("absmax")
    try:
        return Quantized(
            data,
            scales,
            shape,
            state["quant_type"],
            state["blocksize"],
            dtype=state["dtype"],
            **nested,
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"weight and weight.absmax do not fit weight.quant_state: {error}"
        ) from None
