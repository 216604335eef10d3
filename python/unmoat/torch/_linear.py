"""The 4-bit linear layer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch._C import _is_any_autocast_enabled

from unmoat import _dtypes, _native
from unmoat._formats import BITSANDBYTES_FORMATS, check_encoding
from unmoat._operations import quantize
from unmoat._quantized import Quantized, Stored
from unmoat.torch import _checkpoint
from unmoat.torch._casting import copy_into, names_a_device, sparing
from unmoat.torch._packed_layer import PackedLinear
from unmoat.torch._product import (
    describe_weight,
    direct_linear,
    dispatched_linear,
    needs_dispatcher,
)

_SCALES = ("scales", "nested_scales", "nested_offset", "nested_map")


class Params4bit(nn.Parameter):
    """Codes labelled as 16-bit floats. peft widens every such parameter of any other name."""


def _frozen(codes: Tensor) -> nn.Parameter:
    return (Params4bit if codes.element_size() == 2 else nn.Parameter)(codes, requires_grad=False)


class Linear4bit(PackedLinear):
    """A linear layer with a frozen 4-bit weight, and bitsandbytes' arguments and state dict.

    `weight` starts as floats, and is packed by the first `.to(device)` or the first call.
    Inputs are cast to `compute_dtype`, if given, and the result is cast back.
    """

    _ENTRY_KEYS = tuple((suffix, f"weight.{suffix}") for suffix in _checkpoint.SUFFIXES)
    # The addresses, sizes and encoding that a descriptor was made from, and the descriptor.
    _cached: tuple[tuple[Any, ...], _native._Descriptor] | None = None
    _replaces_conv1d = False

    def __init__(
        self,
        input_features: int,
        output_features: int,
        bias: bool = True,
        compute_dtype: torch.dtype | None = None,
        compress_statistics: bool = True,
        quant_type: str = "fp4",
        quant_storage: torch.dtype = torch.uint8,
        device: torch.device | str | int | None = None,
    ) -> None:
        self.blocksize = 64
        check_encoding(quant_type, self.blocksize, BITSANDBYTES_FORMATS)
        if compute_dtype is not None:
            compute_dtype = getattr(torch, _dtypes.float_name(compute_dtype, "compute_dtype"))
        if quant_storage not in _checkpoint.STORAGES:
            raise ValueError(f"quant_storage={quant_storage} is not one of {_checkpoint.STORAGES}")
        super().__init__(input_features, output_features, bias, device)
        self.weight.requires_grad_(False)
        self.compute_dtype = compute_dtype
        self.compress_statistics = compress_statistics
        self.quant_type = quant_type
        self.quant_storage = quant_storage
        self._source_dtype = "float32"
        for name in _SCALES:  # the state dict has them under bitsandbytes' names
            self.register_buffer(name, None, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        # Module.__getattr__ is slow enough to show in an eager call. It is needed only where a
        # parameter has become an attribute: in DataParallel's replicas, or by a parametrisation.
        try:
            bias: Tensor | None = self._parameters["bias"]
        except KeyError:
            bias = self.bias
        dispatch = needs_dispatcher(x, bias)
        if dispatch and not isinstance(x, Tensor):
            raise TypeError(f"x is a {type(x).__name__}; it must be a tensor")

        input_dtype = result_dtype = x.dtype
        dtype = self.compute_dtype or input_dtype
        if dispatch or _is_any_autocast_enabled():  # quicker to ask, but not for tracers
            device_type = "cuda" if x.is_cuda else "cpu"
            if torch.is_autocast_enabled(device_type):
                dtype = result_dtype = torch.get_autocast_dtype(device_type)
        if dtype is not input_dtype:
            if not x.is_floating_point():
                raise _dtypes.unsupported("x", x.dtype)
            x = x.to(dtype)
        if bias is not None and bias.dtype is not dtype:
            bias = bias.to(dtype)

        if dispatch:
            y = self._dispatch(x, bias)
        else:
            y = direct_linear(x, bias, self._descriptor(), self.out_features, None)
        return y if dtype is result_dtype else y.to(result_dtype)

    def quantized(self) -> Quantized:
        """The weight, sharing this layer's memory, for `unmoat.dequantize` and `unmoat.linear`."""
        self._pack()
        scales: dict[str, Any] = {name: self._buffers[name] for name in _SCALES}
        return Quantized(
            self.weight.detach().view(torch.uint8),
            shape=self._shape(),
            format=self.quant_type,
            block=self.blocksize,
            dtype=self._source_dtype,
            **scales,
        )

    def extra_repr(self) -> str:
        return (
            f"{super().extra_repr()}, quant_type={self.quant_type}, "
            f"compress_statistics={self.compress_statistics}"
        )

    def _parts(self) -> tuple[Any, ...]:
        weight, buffers = self._parameters.get("weight"), self._buffers
        return (
            self.weight if weight is None else weight,
            buffers["scales"],
            buffers["nested_scales"],
            buffers["nested_offset"],
            buffers["nested_map"],
        )

    def _stored(self) -> Stored:
        return *self._parts(), None, self._shape(), self.quant_type, self.blocksize, "plain"

    def _is_dense(self, weight: Tensor) -> bool:
        return weight.is_floating_point() and weight.shape == self._shape()

    def _dispatch(self, x: Tensor, bias: Tensor | None) -> Tensor:
        if self._is_dense(self.weight):
            if self.weight.is_meta and x.is_meta:
                return nn.functional.linear(x, self.weight.to(x.dtype), bias)
            if torch.compiler.is_compiling():
                raise RuntimeError("call .to(device) on a Linear4bit, to pack it, before compiling")
            self._pack()
        return dispatched_linear(x, bias, self._stored(), None)

    def _descriptor(self) -> _native._Descriptor:
        # Tensors can be moved or replaced behind our back, so compare where they are now.
        # The cache holds no tensor, and so keeps no stale weight alive.
        data, scales, nested_scales, offset, nested_map = self._parts()
        places = (
            data.data_ptr(),
            data.nbytes,
            None if scales is None else (scales.data_ptr(), scales.nbytes),
            None if nested_scales is None else (nested_scales.data_ptr(), nested_scales.nbytes),
            None if offset is None else (offset.data_ptr(), offset.nbytes),
            None if nested_map is None else (nested_map.data_ptr(), nested_map.nbytes),
            self.quant_type,
            self.blocksize,
        )
        cached = self._cached
        if cached is not None and cached[0] == places:
            return cached[1]
        if self._is_dense(self.weight):
            self._pack()
            return self._descriptor()
        descriptor = describe_weight(self._stored())
        self._cached = (places, descriptor)
        return descriptor

    def _pack(self) -> None:
        if not self._is_dense(self.weight):
            return
        if self.weight.is_meta:
            raise ValueError("the weight is on the meta device; load a state dict first")
        self._pack_from(self.weight)

    def _pack_from(self, dense: Tensor) -> None:
        # Tensors made in inference mode could never be saved for a backward pass.
        with torch.inference_mode(False):
            q = quantize(dense, self.quant_type, self.blocksize, self.compress_statistics)
            self._adopt(q, self.quant_storage)

    @torch.inference_mode(False)
    def _adopt(self, q: Quantized, storage: torch.dtype) -> None:
        """Takes the tensors of `q` as the weight, with no copy."""
        self.weight = _frozen(_checkpoint.label_codes(q.data, storage))
        for name in _SCALES:
            self._buffers[name] = getattr(q, name)
        self.quant_type, self.blocksize, self.quant_storage = q.format, q.block, storage
        self.compress_statistics, self._source_dtype = q.nested, q.dtype
        self._cached = None

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        weight = self.weight
        if self._is_dense(weight) and not weight.is_meta and names_a_device(fn):
            dense = weight.data  # bitsandbytes' Params4bit would pack itself in `to`
            self._pack_from(dense.to(fn(dense.new_empty(0)).device))
        packed = () if self._is_dense(self.weight) else self._parts()
        nn.Module._apply(self, sparing(packed, fn), recurse)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**nn.Module.__getstate__(self), "_cached": None}

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._buffers["scales"] is None or self._is_dense(self.weight):
            return
        entries = _checkpoint.write_entries(
            self._parts(), self._shape(), self.quant_type, self.blocksize, self._source_dtype
        )
        for suffix, tensor in entries.items():
            destination[f"{prefix}weight.{suffix}"] = tensor if keep_vars else tensor.detach()

    def _loads_packed(self, weight: Tensor) -> bool:
        return not (self._is_dense(weight) and self._is_dense(self.weight))

    def _load_weight(self, weight: Tensor, entries: dict[str, Tensor], assign: bool) -> None:
        device = weight.device if assign else self.weight.device
        if not entries:
            if not self._is_dense(weight):
                raise ValueError(
                    f"it is {weight.dtype} of shape {list(weight.shape)}; it must be floats of "
                    f"shape {list(self._shape())}, or codes with weight.absmax and its other keys"
                )
            self._pack_from(weight.to(device))
            return
        q = _checkpoint.read_entries(weight, entries, self._shape(), device)
        old_parts = self._parts()
        self._adopt(q, weight.dtype)
        if assign:
            return
        # Own the memory, and keep its address where it fits: a captured graph may hold it.
        data, *scales = map(copy_into, old_parts, self._parts())
        self.weight = data if isinstance(data, nn.Parameter) else _frozen(data)
        self._buffers.update(zip(_SCALES, scales, strict=True))
