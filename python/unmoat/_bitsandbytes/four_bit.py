"""bitsandbytes' 4-bit operators. Arguments have its names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from unmoat import _native
from unmoat._bitsandbytes.hooks import operator
from unmoat._formats import BITSANDBYTES_FORMATS, FORMATS, check_encoding
from unmoat._frameworks.torch import FRAMEWORK
from unmoat._operations import quantize
from unmoat.torch._product import describe_weight, direct_linear

_formats_of_tables = WeakIdKeyDictionary()


def _describe(
    codes: Tensor,
    scales: Tensor,
    shape: Sequence[int],
    format: str,
    block: int,
    nesting: tuple[Tensor | None, ...] = (None, None, None),
) -> _native._Descriptor:
    """Refuses the layout that bitsandbytes repacks to on a CPU, whose scales are bf16."""
    check_encoding(format, block, BITSANDBYTES_FORMATS)
    return describe_weight((codes, scales, *nesting, None, shape, format, block, "plain"))


@operator("quantize_4bit")
def quantize_4bit(A: Tensor, blocksize: int, quant_type: str, quant_storage: torch.dtype) -> Any:
    if quant_type not in BITSANDBYTES_FORMATS or (A.numel() + 1) // 2 % quant_storage.itemsize:
        return NotImplemented
    q = quantize(A, quant_type, blocksize, check_finite=False)
    return q.data.view(quant_storage).unsqueeze(1), q.scales


@operator("dequantize_4bit")
def dequantize_4bit(
    A: Tensor, absmax: Tensor, blocksize: int, quant_type: str, shape: list[int], dtype: torch.dtype
) -> Tensor:
    out = A.new_empty(shape, dtype=dtype)
    dequantize_4bit_into(A, absmax, blocksize, quant_type, shape, dtype, out)
    return out


@operator("dequantize_4bit.out")
def dequantize_4bit_into(
    A: Tensor,
    absmax: Tensor,
    blocksize: int,
    quant_type: str,
    shape: list[int],
    dtype: torch.dtype,
    out: Tensor,
) -> None:
    if out.dtype != dtype:
        raise ValueError(f"out has dtype {out.dtype}; it must be {dtype}")
    view = FRAMEWORK.view(out, "out")
    weight = _describe(A, absmax, shape, quant_type, blocksize)
    FRAMEWORK.run(_native.dequantize, (weight, view), out, view[1], None)


@operator("gemm_4bit")
def gemm_4bit(
    A: Tensor,
    B: Tensor,
    shapeB: list[int],
    absmax: Tensor,
    blocksize: int,
    quant_type: str,
    bias: Tensor | None = None,
    absmax_8bit: Tensor | None = None,
    absmax_code: Tensor | None = None,
    absmax_offset: Tensor | None = None,
) -> Tensor:
    if absmax_8bit is None:
        weight = _describe(B, absmax, shapeB, quant_type, blocksize)
    else:
        offset = None if absmax_offset is None else absmax_offset.float()
        nesting = (absmax, offset, absmax_code)
        weight = _describe(B, absmax_8bit, shapeB, quant_type, blocksize, nesting)
    return direct_linear(A, bias, weight, shapeB[0], None)


@operator("gemv_4bit")
def gemv_4bit(
    A: Tensor, B: Tensor, shapeB: list[int], absmax: Tensor, code: Tensor, blocksize: int
) -> Tensor:
    return gemm_4bit(A, B, shapeB, absmax, blocksize, _format_of(code))


@operator("gemv_4bit.out")
def gemv_4bit_into(
    A: Tensor,
    B: Tensor,
    shapeB: list[int],
    absmax: Tensor,
    code: Tensor,
    blocksize: int,
    out: Tensor,
) -> None:
    view = FRAMEWORK.view(A, "A")
    weight = _describe(B, absmax, shapeB, _format_of(code), blocksize)
    operands = (view, weight, None, FRAMEWORK.view(out, "out"))
    FRAMEWORK.run(_native.linear, operands, A, view[1], None)


def _format_of(table: Tensor) -> str:
    """Reading a table waits for its GPU, so each is read once."""
    format: str | None = _formats_of_tables.get(table)
    if format is not None:
        return format
    if table.is_cuda and torch.cuda.is_current_stream_capturing():
        raise ValueError("code cannot be read while a graph is captured; call once beforehand")
    values = table.flatten().tolist()
    for format in BITSANDBYTES_FORMATS:
        ours = np.frombuffer(_native.format_table(FORMATS[format].code), np.float32)
        if len(values) == len(ours) and np.allclose(values, ours, rtol=1e-6, atol=0):
            _formats_of_tables[table] = format
            return format
    raise ValueError("code is the table of neither nf4 nor fp4")
