"""The operators of LLM.int8, and `matmul` with a frozen weight."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from unmoat import _native, int8
from unmoat._bitsandbytes.devices import serves
from unmoat._bitsandbytes.hooks import operator, replace, wrapper
from unmoat.int8 import _run
from unmoat.torch._int8_product import direct_linear, dispatched_linear, needs_dispatcher

_PADDED = "_unmoat_outlier_columns"


def _listed(columns: Tensor) -> Tensor:
    """Drops the -1s, which waits for a GPU."""
    return columns[columns >= 0]


def _encode(A: Tensor, threshold: float, codes: Tensor, columns: Tensor | None) -> Tensor:
    scales = A.new_empty(A.shape[:-1].numel(), dtype=torch.float32)
    outputs = {"codes": codes, "scales": scales, "columns": columns}
    _run(_native.int8_quantize, None, A=A, threshold=threshold, **outputs)
    return scales


@operator("int8_vectorwise_quant")
def vectorwise_quant(A: Tensor, threshold: float = 0.0) -> tuple[Tensor, Tensor, Tensor | None]:
    codes = A.new_empty(A.shape, dtype=torch.int8)
    columns = A.new_empty(A.shape[-1:], dtype=torch.int64) if threshold > 0 else None
    scales = _encode(A, threshold, codes, columns)
    return codes, scales, None if columns is None else _listed(columns)


@operator("int8_double_quant")
def double_quant(A: Tensor, threshold: float = 0.0) -> tuple[Tensor | None, ...]:
    by_row, row_scales, columns = vectorwise_quant(A, threshold)
    by_column = torch.empty_like(by_row)
    shape = (row_scales.numel(), A.shape[-1])
    column_scales = _encode(A.reshape(shape).T, threshold, by_column.view(shape).T, None)
    return by_row, by_column, row_scales, column_scales, columns


@operator("int8_vectorwise_dequant")
def vectorwise_dequant(A: Tensor, stats: Tensor) -> Any:
    return int8.dequantize(int8.Rows(A, stats))


@operator("int8_linear_matmul")
def linear_matmul(A: Tensor, B: Tensor) -> Any:
    return int8.matmul(A, B)


@operator("int8_linear_matmul.out")
def linear_matmul_into(A: Tensor, B: Tensor, out: Tensor) -> None:
    _run(_native.int8_matmul, None, A=A, B=B, out=out)


@operator("int8_mm_dequant")
def mm_dequant(
    A: Tensor,
    row_stats: Tensor,
    col_stats: Tensor,
    dtype: torch.dtype | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    y = A.new_empty(A.shape, dtype=dtype or torch.float16)
    _run(_native.int8_rescale, None, A=A, row_stats=row_stats, col_stats=col_stats, bias=bias, y=y)
    return y


def _product(
    a: int8.Rows, b: int8.Rows, bias: Tensor | None, dtype: torch.dtype, x: Any, columns: Any
) -> Tensor:
    y: Tensor = a.codes.new_empty((*a.codes.shape[:-1], *b.codes.shape[:1]), dtype=dtype)
    inputs = {"CA": a.codes, "SCA": a.scales, "A": x, "outlier_cols": columns}
    _run(_native.int8_linear, None, **inputs, CB=b.codes, SCB=b.scales, bias=bias, y=y)
    return y


@operator("int8_scaled_mm")
def scaled_mm(
    A: Tensor,
    B: Tensor,
    row_stats: Tensor,
    col_stats: Tensor,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
) -> Tensor:
    a, b = int8.Rows(A, row_stats), int8.Rows(B, col_stats)
    return _product(a, b, bias, dtype or torch.float16, None, None)


@operator("int8_mixed_scaled_mm")
def mixed_scaled_mm(
    A: Tensor,
    CA: Tensor,
    CB: Tensor,
    SCA: Tensor,
    SCB: Tensor,
    outlier_cols: Tensor | None = None,
    bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    if outlier_cols is None or not outlier_cols.numel():
        outlier_cols, kept = None, A.new_empty(0)
    else:
        kept = A.index_select(-1, outlier_cols)  # and refuses a column that would end our list
    return _product(int8.Rows(CA, SCA), int8.Rows(CB, SCB), bias, A.dtype, A, outlier_cols), kept


@wrapper("matmul", "autograd._functions.matmul")
def matmul(
    A: Tensor,
    B: Tensor,
    out: Tensor | None = None,
    state: Any = None,
    threshold: float = 0.0,
    bias: Tensor | None = None,
) -> Any:
    """The operators alone would wait for the GPU, to learn how many outliers there are."""
    if state is None or state.has_fp16_weights or out is not None or not serves(A):
        return NotImplemented
    codes, scales = state.CB, state.SCB
    # When it trains on the CPU, bitsandbytes does not quantise the activations.
    if codes is None or scales is None or B.requires_grad or (state.is_training and A.is_cpu):
        return NotImplemented
    if threshold > 0:
        state.threshold = threshold
    threshold = float(state.threshold)
    if is_compiling():
        return dispatched_linear(A, bias, codes, scales, threshold)
    columns = A.new_empty(A.shape[-1:], dtype=torch.int64) if threshold > 0 else None
    if not needs_dispatcher(A, bias):
        y = direct_linear(A, bias, codes, scales, threshold, None, columns)
    elif needs_dispatcher(A.detach()):  # for more than a gradient
        return dispatched_linear(A, bias, codes, scales, threshold)
    else:
        y = _Product.apply(A, bias, (codes, scales, threshold, None, columns))
    vars(state)[_PADDED] = columns
    return y


class _Product(torch.autograd.Function):
    """Holds the weight without saving it, for the reasons that the 4-bit one gives."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor | None, arguments: tuple[Any, ...]) -> Tensor:
        ctx.weight = int8.Rows(*arguments[:2])
        return direct_linear(x, bias, *arguments)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        wants_x, wants_bias, _ = ctx.needs_input_grad
        grad_x = grad @ int8.dequantize(ctx.weight, grad.dtype) if wants_x else None
        return grad_x, grad.sum_to_size(grad.shape[-1]) if wants_bias else None, None


def _read_outliers(state: Any) -> Tensor | None:
    padded = state.__dict__.get(_PADDED)
    return state.__dict__.get("idx") if padded is None else _listed(padded)


def _write_outliers(state: Any, columns: Tensor | None) -> None:
    state.__dict__["idx"] = columns
    state.__dict__[_PADDED] = None


# The latest call's outlier columns. Only a program that reads them waits for them.
replace("autograd._functions.MatmulLtState.idx", property(_read_outliers, _write_outliers))
