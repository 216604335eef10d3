"""bitsandbytes' 8-bit blockwise operators. Arguments have its names."""

import torch
from torch import Tensor

from unmoat import _blockwise
from unmoat._bitsandbytes.hooks import operator


@operator("quantize_blockwise")
def quantize_blockwise(A: Tensor, code: Tensor, blocksize: int) -> tuple[Tensor, Tensor]:
    return _blockwise.quantize_blockwise(A, blocksize, code, check_finite=False)


@operator("dequantize_blockwise")
def dequantize_blockwise(
    A: Tensor, absmax: Tensor, code: Tensor, blocksize: int, dtype: torch.dtype
) -> Tensor:
    out = torch.empty_like(A, dtype=dtype)
    _blockwise.dequantize_into(A, absmax, blocksize, code, out)
    return out


@operator("dequantize_blockwise.out")
def dequantize_blockwise_into(
    A: Tensor, absmax: Tensor, code: Tensor, blocksize: int, dtype: torch.dtype, out: Tensor
) -> None:
    if out.dtype != dtype or out.shape != A.shape:
        raise ValueError(
            f"out is {out.dtype} of shape {list(out.shape)}; it must be {dtype}, {list(A.shape)}"
        )
    _blockwise.dequantize_into(A, absmax, blocksize, code, out)
