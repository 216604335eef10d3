"""A quantised weight as bitsandbytes stores it: `weight`, and the keys that follow `weight.`."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from unmoat import _native
from unmoat._formats import BITSANDBYTES_FORMATS, FORMATS, NESTED_BLOCK
from unmoat._quantized import Quantized

STORAGES = (torch.uint8, torch.float16, torch.bfloat16, torch.float32)

_STATE = "quant_state.bitsandbytes__"
SUFFIXES = (
    "absmax",
    "quant_map",
    "nested_absmax",
    "nested_quant_map",
    *(_STATE + format for format in BITSANDBYTES_FORMATS),
)

# Old releases rounded FP4's table to four digits.
_TABLE_TOLERANCE = 1e-3


def _from_bytes(data: bytes, dtype: torch.dtype) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=dtype).clone()


def _format_table(format: str) -> Tensor:
    # Adding zero turns FP4's -0 into the +0 that checkpoints hold.
    return _from_bytes(_native.format_table(FORMATS[format].code), torch.float32) + 0.0


def _nested_map() -> Tensor:
    return _from_bytes(_native.nested_map(), torch.float32)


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
    entries = {"absmax": scales, "quant_map": _format_table(format).to(scales.device)}
    state: dict[str, Any] = {"quant_type": format, "blocksize": block, "dtype": dtype}
    state["shape"] = shape
    if nested_scales is not None:
        entries["nested_absmax"] = nested_scales
        entries["nested_quant_map"] = (
            _nested_map().to(scales.device) if nested_map is None else nested_map
        )
        state["nested_blocksize"] = NESTED_BLOCK
        state["nested_dtype"] = "float32"
        state["nested_offset"] = 0.0 if nested_offset.is_meta else nested_offset.item()
    entries[_STATE + format] = _from_bytes(json.dumps(state).encode(), torch.uint8)
    return entries


def read_entries(
    weight: Tensor, entries: Mapping[str, Tensor], shape: tuple[int, int], device: torch.device
) -> Quantized:
    """Checks a stored weight, and wraps it on `device`. Raises ValueError naming what is wrong."""

    def entry(suffix: str) -> Tensor:
        if suffix not in entries:
            raise ValueError(f"weight.{suffix} is missing")
        return entries[suffix].detach().to(device).contiguous()

    state = _read_state(entries)
    if state["shape"] != list(shape):
        raise ValueError(f"the stored shape is {state['shape']} but the layer's is {list(shape)}")
    if weight.dtype not in STORAGES:
        raise ValueError(f"weight has dtype {weight.dtype}, which is not a quant_storage")
    stored, table = entry("quant_map").cpu().float(), _format_table(state["quant_type"])
    if stored.shape != table.shape or not torch.allclose(stored, table, 0, _TABLE_TOLERANCE):
        raise ValueError(f"weight.quant_map is not the table of {state['quant_type']}")

    nested: dict[str, Any] = {}
    if "nested_offset" in state or "nested_absmax" in entries:
        if state.get("nested_blocksize") != NESTED_BLOCK:
            raise ValueError(
                f"nested_blocksize is {state.get('nested_blocksize')}; it must be {NESTED_BLOCK}"
            )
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


def _read_state(entries: Mapping[str, Tensor]) -> dict[str, Any]:
    formats = [format for format in BITSANDBYTES_FORMATS if _STATE + format in entries]
    if len(formats) != 1:
        raise ValueError(f"there must be one weight.{_STATE}nf4 or fp4, not {len(formats)}")
    key = _STATE + formats[0]
    try:
        state = dict(json.loads(bytes(entries[key].tolist())))
    except (TypeError, ValueError) as error:
        raise ValueError(f"weight.{key} is not a JSON object: {error}") from None
    for field in ("quant_type", "blocksize", "dtype", "shape"):
        if field not in state:
            raise ValueError(f"weight.{key} lacks {field!r}")
    if state["quant_type"] != formats[0]:
        raise ValueError(f"weight.{key} gives the quant_type {state['quant_type']!r}")
    return state
