"""The transformers quantiser that stands in for bitsandbytes' 8-bit one."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers.core_model_loading import WeightConverter

from unmoat.torch._expert_loader import Operation
from unmoat.torch._int8_linear import KEYS, Linear8bitLt, encode, read_entries
from unmoat.torch._marks import mark_8bit
from unmoat.torch._models import dense_weight
from unmoat.torch._quantizer import Arrival, Quantizer, checked_dense


class Int8Quantizer(Quantizer):
    serialized_names: ClassVar[dict[str, list[str]]] = {"weight": ["weight", *KEYS]}
    quantized_element_size = 1
    _mark = staticmethod(mark_8bit)

    def param_element_size(self, model: Any, param_name: str, param: Tensor) -> float:
        is_frozen = not self.quantization_config.llm_int8_has_fp16_weight
        is_codes = is_frozen and self.param_needs_quantization(model, param_name)
        return self.quantized_element_size if is_codes else param.element_size()

    def get_weight_conversions(self) -> list[Any]:
        if not self.pre_quantized:
            return []
        return [WeightConverter([*KEYS, "weight"], "weight", operations=[Operation(self._read)])]

    def _stays_dense(self, name: str, weight: Tensor, entries: dict[str, Tensor]) -> bool:
        if name in self._dtypes and (
            self.quantization_config.llm_int8_has_fp16_weight or weight.dtype is torch.int8
        ):
            return False
        return super()._stays_dense(name, weight, entries)

    def _make_layer(
        self, module: Any, weight: Tensor, entries: dict[str, Tensor]
    ) -> tuple[nn.Module, Arrival]:
        config = self.quantization_config
        n, k = dense_weight(module, module.weight).shape
        is_stored = bool(entries) or not weight.is_floating_point()
        keeps_floats = config.llm_int8_has_fp16_weight and not is_stored
        layer = Linear8bitLt(k, n, False, keeps_floats, config.llm_int8_threshold, device="meta")
        layer.bias, layer._replaces_conv1d = module.bias, not isinstance(module, nn.Linear)
        layer.train(module.training)
        if is_stored:
            q = read_entries(weight, entries, (n, k))
        else:
            if self.pre_quantized:  # this layer saved it, as [n, k]
                dense = checked_dense(weight, layer.weight)
            else:
                dense = dense_weight(module, checked_dense(weight, module.weight))
            if keeps_floats:
                dense = dense.to(module.weight.dtype).contiguous()
                return layer, Arrival(nn.Parameter(dense, requires_grad=False), lambda: None)
            q = encode(dense)
        return layer, Arrival(nn.Parameter(q.codes, requires_grad=False), lambda: layer._adopt(q))
