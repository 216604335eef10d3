"""What bitsandbytes stores beside a 4-bit weight to describe it, in no framework's terms."""

import json
from collections.abc import Callable, Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmoat import _native
from unmoat._formats import BITSANDBYTES_FORMATS, FORMATS, NESTED_BLOCK

STATE = "quant_state.bitsandbytes__"
# Of the keys that follow `weight.`.
SUFFIXES = (
    "absmax",
    "quant_map",
    "nested_absmax",
    "nested_quant_map",
    *(STATE + format for format in BITSANDBYTES_FORMATS),
)

# Old releases rounded FP4's table to four digits.
_TABLE_TOLERANCE = 1e-3


def format_table(format: str) -> NDArray[np.float32]:
    # Adding zero turns FP4's -0 into the +0 that checkpoints hold.
    return np.frombuffer(_native.format_table(FORMATS[format].code), np.float32) + np.float32(0)


def nested_map() -> NDArray[np.float32]:
    return np.frombuffer(_native.nested_map(), np.float32).copy()


def check_table(stored: list[float], format: str) -> None:
    table = format_table(format)
    if np.shape(stored) != table.shape or not np.allclose(stored, table, 0, _TABLE_TOLERANCE):
        raise ValueError(f"weight.quant_map is not the table of {format}")


def write_state(
    format: str, block: int, dtype: str, shape: tuple[int, ...], nested_offset: float | None
) -> NDArray[np.uint8]:
    state = {"quant_type": format, "blocksize": block, "dtype": dtype, "shape": shape}
    if nested_offset is not None:
        state["nested_blocksize"] = NESTED_BLOCK
        state["nested_dtype"] = "float32"
        state["nested_offset"] = nested_offset
    return np.frombuffer(json.dumps(state).encode(), np.uint8).copy()


def read_state(suffixes: Container[str], read: Callable[[str], list[int]]) -> dict[str, Any]:
    """`suffixes` are those that the weight has, and `read` gives the values under one."""
    found = [STATE + format for format in BITSANDBYTES_FORMATS if STATE + format in suffixes]
    if len(found) != 1:
        raise ValueError(f"there must be one weight.{STATE}nf4 or fp4, not {len(found)}")
    (key,) = found
    try:
        state = dict(json.loads(bytes(read(key))))
    except (TypeError, ValueError) as error:
        raise ValueError(f"weight.{key} is not a JSON object: {error}") from None
    for field in ("quant_type", "blocksize", "dtype", "shape"):
        if field not in state:
            raise ValueError(f"weight.{key} lacks {field!r}")
    if STATE + str(state["quant_type"]) != key:
        raise ValueError(f"weight.{key} gives the quant_type {state['quant_type']!r}")
    is_nested = "nested_offset" in state or "nested_absmax" in suffixes
    if is_nested and state.get("nested_blocksize") != NESTED_BLOCK:
        raise ValueError(
            f"nested_blocksize is {state.get('nested_blocksize')}; it must be {NESTED_BLOCK}"
        )
    return state
