"""A layer of experts with packed weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from unmoat import _dtypes, _native
from unmoat._experts import describe_gating, run_moe
from unmoat._formats import NESTED_BLOCK, check_choice, check_encoding
from unmoat._operations import quantize
from unmoat._quantized import PARTS, Quantized, Stored, check_weight, describe
from unmoat.torch import _expert_operators as operators
from unmoat.torch._casting import sparing
from unmoat.torch._low_rank import LowRank, adapted_moe

EXPERT_FORMATS = ("nf4", "fp4", "mxfp4")
PROJECTIONS = ("gate_up_proj", "down_proj")


class Encoding(NamedTuple):
    format: str
    block: int
    nested: bool

    @classmethod
    def checked(cls, format: str, block: int | None, nested: bool) -> Self:
        block = check_encoding(format, block, EXPERT_FORMATS)
        if nested and format == "mxfp4":
            raise ValueError("only the scales of nf4 and fp4 can be nested, not those of mxfp4")
        return cls(format, block, bool(nested))

    def width_multiple(self) -> int:
        return self.block if self.format == "mxfp4" else 2

    def tensors(
        self, shape: tuple[int, int, int]
    ) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
        """What is stored for a weight, by suffix and in the order of PARTS. Files rely on this."""
        count, n, k = shape
        if self.format == "mxfp4":
            scales = (count, n, k // self.block)
            return {"blocks": ((*scales, 16), torch.uint8), "scales": (scales, torch.uint8)}
        blocks = -(-count * n * k // self.block)
        codes = {self.format: ((count, n, k // 2), torch.uint8)}
        if not self.nested:
            return {**codes, "absmax": ((blocks,), torch.float32)}
        return {
            **codes,
            "absmax": ((blocks,), torch.uint8),
            "nested_absmax": ((-(-blocks // NESTED_BLOCK),), torch.float32),
            "nested_offset": ((1,), torch.float32),
        }


class PackedExperts(nn.Module):
    """Frozen, packed experts, called as transformers' fused ones are. The weights start as zeros.

    With "mxfp4" the state dict is GPT-OSS's. `activation`, `alpha` and `limit` are as for
    `unmoat.moe`, and `dtype` is that of the biases.
    """

    # The addresses and sizes that the descriptors were made from, and the descriptors.
    _cached: tuple[list[int], list[_native._Descriptor]] | None = None
    # The class of transformers that this stands in for.
    _dense_class: type | None = None

    def __init__(
        self,
        num_experts: int,
        hidden_size: int,
        intermediate_size: int,
        format: str = "mxfp4",
        block: int | None = None,
        nested: bool = False,
        *,
        bias: bool = True,
        activation: str = "clamped_swiglu",
        alpha: float | None = None,
        limit: float | None = None,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.encoding = Encoding.checked(format, block, nested)
        multiple = self.encoding.width_multiple()
        if hidden_size % multiple or intermediate_size % multiple:
            raise ValueError(
                f"the widths {hidden_size} and {intermediate_size} must be multiples of "
                f"{multiple} for {format}"
            )
        self.num_experts, self.hidden_size = num_experts, hidden_size
        self.intermediate_size = intermediate_size
        self.activation, self.gating = activation, describe_gating(activation, alpha, limit)
        # Whether the dense weights would be [experts, in, out], as GPT-OSS's are. peft asks.
        self.is_transposed = activation == "clamped_swiglu"
        self._dense_dtype = _dtypes.float_name(dtype or torch.get_default_dtype(), "dtype")
        self._part_names: dict[str, list[str]] = {}
        for projection in PROJECTIONS:
            shape = self.weight_shape(projection)
            tensors = self.encoding.tensors(shape)
            self._part_names[projection] = [f"{projection}_{suffix}" for suffix in tensors]
            for suffix, (size, kind) in tensors.items():
                part = torch.zeros(size, dtype=kind, device=device)
                self.register_parameter(f"{projection}_{suffix}", nn.Parameter(part, False))
            zeros = torch.zeros(shape[:2], dtype=dtype, device=device)
            self.register_parameter(f"{projection}_bias", nn.Parameter(zeros) if bias else None)

    def forward(
        self,
        hidden_states: Tensor,
        top_k_index: Tensor,
        top_k_weights: Tensor | None = None,
        *,
        low_rank: Sequence[LowRank] = (),
    ) -> Tensor:
        x, device_type = hidden_states, "cuda" if hidden_states.is_cuda else "cpu"
        if not x.is_floating_point():
            raise _dtypes.unsupported("x", x.dtype)
        if torch.is_autocast_enabled(device_type):
            x = x.to(torch.get_autocast_dtype(device_type))
        biases = [self._tensor("gate_up_proj_bias"), self._tensor("down_proj_bias")]
        biases = [b if b is None or b.dtype is x.dtype else b.to(x.dtype) for b in biases]
        inputs = (x, top_k_index, top_k_weights, biases[0], biases[1])

        if low_rank or operators.needs_dispatcher(x, top_k_weights, *biases):
            weights = self._stored("gate_up_proj"), self._stored("down_proj")
            if low_rank:
                y = adapted_moe(*inputs, *weights, self.gating, low_rank)
            else:
                y = operators.moe(*inputs, *weights, self.gating, None)
        else:
            gate_up, down = self._descriptors()
            y = run_moe(*inputs, gate_up, down, self.gating, None)
        return y if y.dtype is hidden_states.dtype else y.to(hidden_states.dtype)

    def weight_shape(self, projection: str) -> tuple[int, int, int]:
        """[experts, out, in], for "gate_up_proj" or "down_proj"."""
        check_choice("projection", projection, PROJECTIONS)
        if projection == "gate_up_proj":
            return self.num_experts, 2 * self.intermediate_size, self.hidden_size
        return self.num_experts, self.hidden_size, self.intermediate_size

    def quantized(self, projection: str) -> Quantized:
        """A weight, sharing this layer's memory, for `unmoat.dequantize` and `unmoat.moe`."""
        shape, (format, block, _) = self.weight_shape(projection), self.encoding
        names = zip(PARTS, self._part_names[projection], strict=False)
        parts = {part: self._tensor(name).detach() for part, name in names}
        dtype = self._dense_like(projection).dtype
        return Quantized(shape=shape, format=format, block=block, dtype=dtype, **parts)

    def set_weight(self, projection: str, weight: Tensor | Quantized) -> None:
        """Encodes floats of shape [experts, out, in], or takes encoded ones with no copy."""
        for name, part in self._encode(projection, weight).items():
            setattr(self, name, part)

    def extra_repr(self) -> str:
        return (
            f"num_experts={self.num_experts}, hidden_size={self.hidden_size}, "
            f"intermediate_size={self.intermediate_size}, format={self.encoding.format}, "
            f"activation={self.activation}"
        )

    @torch.inference_mode(False)  # or no backward pass could use the tensors
    def _encode(self, projection: str, weight: Tensor | Quantized) -> dict[str, nn.Parameter]:
        shape = self.weight_shape(projection)
        q = quantize(weight, *self.encoding) if isinstance(weight, Tensor) else weight
        check_weight(q, "weight")
        own = (shape, *self.encoding, "plain", None)
        if (q.shape, q.format, q.block, q.nested, q.scale_layout, q.nested_map) != own:
            raise ValueError(
                f"{projection} must have shape {list(shape)} and {self.encoding}, with plain "
                f"scales and the usual nested map, but it is {q}"
            )
        tensors = zip(self.encoding.tensors(shape).items(), q._parts(), strict=False)
        return {
            f"{projection}_{suffix}": nn.Parameter(part.view(kind).reshape(size), False)
            for (suffix, (size, kind)), part in tensors
        }

    def _tensor(self, name: str) -> Any:
        # Module.__getattr__ is slow, and needed only where a parameter has become an attribute.
        return self._parameters[name] if name in self._parameters else getattr(self, name)

    def _parts(self) -> list[Tensor]:
        return [self._tensor(name) for names in self._part_names.values() for name in names]

    def _stored(self, projection: str) -> Stored:
        parts = [self._tensor(name) for name in self._part_names[projection]]
        absent = [None] * (len(PARTS) - len(parts))
        format, block, _ = self.encoding
        return *parts, *absent, self.weight_shape(projection), format, block, "plain"

    def _descriptors(self) -> list[_native._Descriptor]:
        # Tensors can be moved or replaced behind our back, so compare where they are now.
        places = [fact for part in self._parts() for fact in (part.data_ptr(), part.nbytes)]
        cached = self._cached
        if cached is None or cached[0] != places:
            self._cached = cached = places, [describe(self._stored(p)) for p in PROJECTIONS]
        return cached[1]

    def _dense_like(self, projection: str) -> Tensor:
        """The shape, dtype and device that transformers' own parameter would have; no memory."""
        bias = self._tensor("down_proj_bias")
        dtype = getattr(torch, self._dense_dtype) if bias is None else bias.dtype
        like = self._parts()[0].new_zeros((), dtype=dtype).expand(self.weight_shape(projection))
        return like.mT if self.is_transposed else like

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return nn.Module._apply(self, sparing(self._parts(), fn), recurse)  # type: ignore[no-any-return]

    def __getstate__(self) -> dict[str, Any]:
        return {**nn.Module.__getstate__(self), "_cached": None}
