"""The 8-bit linear layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch._C import _is_any_autocast_enabled

from unmoat import int8
from unmoat.torch._casting import copy_into, names_a_device, sparing
from unmoat.torch._int8_product import (
    direct_linear,
    dispatched_linear,
    needs_dispatcher,
    trainable_linear,
)
from unmoat.torch._packed_layer import PackedLinear

KEYS = ("SCB", "weight_format")  # that a state dict has beside 8-bit codes
_ROW_MAJOR = 0


class Linear8bitLt(PackedLinear):
    """An LLM.int8 layer, with bitsandbytes' arguments and state dict.

    With `has_fp16_weights`, `weight` stays floats, can be trained, and is quantised in each call.
    Without, the first `.to(device)` or the first call turns it into frozen codes. The columns of
    the input that hold a magnitude of `threshold` or more, if that is above 0, are not quantised.
    """

    _ENTRY_KEYS = tuple((name, name) for name in KEYS)
    SCB: Tensor | None  # the scales
    _replaces_conv1d = False

    def __init__(
        self,
        input_features: int,
        output_features: int,
        bias: bool = True,
        has_fp16_weights: bool = True,
        threshold: float = 0.0,
        index: Any = None,
        device: torch.device | str | int | None = None,
    ) -> None:
        if not threshold >= 0:
            raise ValueError(f"threshold={threshold} must be 0 or more")
        super().__init__(input_features, output_features, bias, device)
        self.weight.requires_grad_(has_fp16_weights)
        self.has_fp16_weights = has_fp16_weights
        self.threshold = float(threshold)
        self.index = index
        self.register_buffer("SCB", None)

    def forward(self, x: Tensor) -> Tensor:
        try:  # Module.__getattr__ is slow; Linear4bit says when it is needed
            weight: Any = self._parameters["weight"]
            bias: Tensor | None = self._parameters["bias"]
        except KeyError:
            weight, bias = self.weight, self.bias
        dispatch = needs_dispatcher(x, bias)
        if dispatch and not isinstance(x, Tensor):
            raise TypeError(f"x is a {type(x).__name__}; it must be a tensor")
        if dispatch or _is_any_autocast_enabled():  # quicker to ask, but not for tracers
            device_type = "cuda" if x.is_cuda else "cpu"
            if torch.is_autocast_enabled(device_type) and x.is_floating_point():
                x = x.to(torch.get_autocast_dtype(device_type))

        scales = self._buffers["SCB"]
        if scales is None:
            if self.has_fp16_weights or (weight.is_meta and x.is_meta):
                return trainable_linear(x, bias, weight, self.threshold)
            if torch.compiler.is_compiling():
                raise RuntimeError("call .to(device) on a Linear8bitLt before compiling it")
            weight, scales = self.quantized()
        linear = dispatched_linear if dispatch else direct_linear
        return linear(x, bias, weight, scales, self.threshold)

    def quantized(self) -> int8.Rows:
        """The weight, for `unmoat.int8`. If it is frozen, they share memory."""
        if self.SCB is None:
            if self.weight.is_meta:
                raise ValueError("the weight is on the meta device; load a state dict first")
            if self.has_fp16_weights:
                return int8.quantize(self.weight)
            self._adopt(encode(self.weight))
        return int8.Rows(self.weight.detach(), self.SCB)

    def extra_repr(self) -> str:
        return (
            f"{super().extra_repr()}, has_fp16_weights={self.has_fp16_weights}, "
            f"threshold={self.threshold}"
        )

    @torch.inference_mode(False)
    def _adopt(self, q: int8.Rows) -> None:
        """Takes the tensors of `q` as the weight, with no copy."""
        codes = q.codes if isinstance(q.codes, nn.Parameter) else nn.Parameter(q.codes, False)
        self.weight, self.SCB = codes, q.scales

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        is_due = self.SCB is None and not self.has_fp16_weights and not self.weight.is_meta
        if is_due and names_a_device(fn):
            dense = self.weight.data
            self._adopt(encode(dense.to(fn(dense.new_empty(0)).device)))
        packed = () if self.SCB is None else (self.weight, self.SCB)
        nn.Module._apply(self, sparing(packed, fn), recurse)
        return self

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.SCB is not None:
            destination[f"{prefix}weight_format"] = torch.tensor(_ROW_MAJOR, dtype=torch.uint8)

    def _loads_packed(self, weight: Tensor) -> bool:
        return not weight.is_floating_point() or self.SCB is not None

    def _load_weight(self, weight: Tensor, entries: dict[str, Tensor], assign: bool) -> None:
        if self.has_fp16_weights:
            raise ValueError("it is quantised; make the layer with has_fp16_weights=False")
        weight = weight.detach().to(weight.device if assign else self.weight.device)
        if not entries and weight.is_floating_point() and weight.shape == self._shape():
            q = encode(weight)
        else:
            q = read_entries(weight, entries, self._shape())
        if not assign:  # own the memory, and keep its address: a captured graph may hold it
            q = int8.Rows(*map(copy_into, (self.weight, self.SCB), q))
        self._adopt(q)


@torch.inference_mode(False)  # or no backward pass could use the result
def encode(dense: Tensor) -> int8.Rows:
    """By way of float16, as bitsandbytes does, so that both write the same checkpoint."""
    try:
        return int8.quantize(dense.detach().half())
    except ValueError:  # beyond its range, or else refused again
        return int8.quantize(dense.detach())


def read_entries(weight: Tensor, entries: Mapping[str, Any], shape: tuple[int, int]) -> int8.Rows:
    """Checks a stored weight. Raises ValueError naming what is wrong."""
    if weight.shape != shape:
        raise ValueError(
            f"the stored shape is {list(weight.shape)} but the layer's is {list(shape)}"
        )
    if "SCB" not in entries:
        raise ValueError("SCB, which holds its scales, is missing")
    if weight.dtype is not torch.int8:
        raise ValueError(f"it has dtype {weight.dtype}; beside SCB it must be torch.int8")
    scales, layout = entries["SCB"].detach(), entries.get("weight_format", _ROW_MAJOR)
    if not scales.is_floating_point() or scales.shape != shape[:1]:
        raise ValueError(
            f"SCB is {scales.dtype} of shape {list(scales.shape)}; it must be floats of shape "
            f"{list(shape[:1])}"
        )
    if isinstance(layout, Tensor):
        layout = _ROW_MAJOR if layout.is_meta else layout.tolist()
    if layout not in (_ROW_MAJOR, "row"):
        raise ValueError(f"weight_format is {layout!r}; only 0, which is row-major, can be read")
    return int8.Rows(weight.contiguous(), scales.to(weight.device, torch.float32).contiguous())
