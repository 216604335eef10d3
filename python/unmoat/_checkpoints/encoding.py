"""Writes a dense weight under the keys that bitsandbytes and GPT-OSS give a packed one."""

from typing import Any, NamedTuple

import numpy as np

from unmoat import _dtypes, _quant_state, int8
from unmoat._checkpoints.reading import Array
from unmoat._checkpoints.weights import Weight, blaming, is_finite
from unmoat._checkpoints.writing import Step
from unmoat._operations import quantize


class Encoder(NamedTuple):
    format: str
    block: int | None
    nested: bool

    def step(self, weight: Weight, is_transposed: bool) -> Step:
        def make() -> list[Array]:
            values = weight.values()
            with blaming(weight.parts[0]):
                return self._encode(values.swapaxes(-1, -2) if is_transposed else values)

        return Step(weight.parts[0], self._keys(weight.key), make)

    def settings(self, dtype: str, skipped: list[str] | None) -> dict[str, Any]:
        """The `quantization_config` of config.json."""
        if self.format == "mxfp4":
            return mxfp4_settings()
        is_4bit = self.format != "int8"
        return {
            "quant_method": "bitsandbytes",
            "load_in_4bit": is_4bit,
            "load_in_8bit": not is_4bit,
            "_load_in_4bit": is_4bit,
            "_load_in_8bit": not is_4bit,
            "bnb_4bit_quant_type": self.format if is_4bit else "fp4",
            "bnb_4bit_use_double_quant": self.nested,
            "bnb_4bit_compute_dtype": dtype if is_4bit else "float32",
            "bnb_4bit_quant_storage": "uint8",
            "llm_int8_threshold": 6.0,
            "llm_int8_skip_modules": skipped,
            "llm_int8_has_fp16_weight": False,
            "llm_int8_enable_fp32_cpu_offload": False,
        }

    def _keys(self, key: str) -> list[str]:
        if self.format == "mxfp4":
            return [f"{key}_blocks", f"{key}_scales"]
        if self.format == "int8":
            return [key, f"{key.removesuffix('weight')}SCB", f"{key}_format"]
        suffixes = ["absmax", "quant_map", _quant_state.STATE + self.format]
        if self.nested:
            suffixes += ["nested_absmax", "nested_quant_map"]
        return [key, *(f"{key}.{suffix}" for suffix in suffixes)]

    def _encode(self, values: Array) -> list[Array]:
        if self.format == "int8":
            return [*int8.quantize(_as_half(values)), np.zeros((), np.uint8)]
        q = quantize(values, self.format, self.block, self.nested)
        if self.format == "mxfp4":
            return [q.data.reshape(*q.scales.shape, q.block // 2), q.scales]
        offset = q.nested_offset.item() if q.nested else None
        state = _quant_state.write_state(q.format, q.block, q.dtype, q.shape, offset)
        arrays = [q.data.reshape(-1, 1), q.scales, _quant_state.format_table(q.format), state]
        return [*arrays, q.nested_scales, _quant_state.nested_map()] if q.nested else arrays


def _as_half(values: Array) -> Array:
    """bitsandbytes encodes int8 by way of float16. What is beyond that keeps its dtype."""
    _dtypes.float_name(values.dtype, "its dtype")
    with np.errstate(over="ignore"):
        half = values.astype(np.float16, copy=False)
    return half if is_finite(half) else values


def mxfp4_settings() -> dict[str, Any]:
    """GPT-OSS's `quantization_config`."""
    dense = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens"]
    return {"quant_method": "mxfp4", "modules_to_not_convert": [*dense, "lm_head"]}
