"""The transformers quantiser that stands in for its MXFP4 one. Only experts are packed."""

from typing import Any

import torch
from torch import Tensor
from transformers.quantizers.base import HfQuantizer
from transformers.quantizers.quantizer_mxfp4 import Mxfp4HfQuantizer
from transformers.quantizers.quantizers_utils import should_convert_module
from transformers.utils import is_kernels_available

from unmoat.torch import _fused
from unmoat.torch._dense import decoding
from unmoat.torch._expert_loader import ExpertLoader, Operation, raise_first
from unmoat.torch._experts import Encoding
from unmoat.torch._marks import mark_4bit, unmark

_ENCODING = Encoding.checked("mxfp4", None, False)
_BYTES_PER_WEIGHT = 17 / 32


def choose_quantizer(quantization_config: Any, **options: Any) -> Any:
    kind = _Dequantizer if quantization_config.dequantize else Mxfp4Quantizer
    return kind(quantization_config, **options)


class _Dequantizer(Mxfp4HfQuantizer):  # type: ignore[misc]
    """transformers' own, which decodes to GPT-OSS's transposed layout whatever the model."""

    def _process_model_before_weight_loading(self, model: Any, **options: Any) -> None:
        fused = filter(_fused.is_fused, model.modules())
        if self.pre_quantized and not all(getattr(m, "is_transposed", True) for m in fused):
            raise ValueError(
                f"Mxfp4Config(dequantize=True) cannot decode a {type(model).__name__}; load it "
                "packed, and call its dequantize()"
            )
        super()._process_model_before_weight_loading(model, **options)


class Mxfp4Quantizer(HfQuantizer):  # type: ignore[misc]
    is_trainable = is_compileable = True

    def __init__(self, quantization_config: Any, **options: Any) -> None:
        super().__init__(quantization_config, **options)
        self._faults: list[str] = []
        self._experts = ExpertLoader(self._faults)
        self._shapes: dict[str, torch.Size] = {}

    def is_serializable(self, *_: Any, **__: Any) -> bool:
        return True

    def _process_model_before_weight_loading(
        self, model: Any, checkpoint_files: list[str] | None = None, **_: Any
    ) -> None:
        skip = self.quantization_config.modules_to_not_convert
        layers = _fused.empty_replacements(
            model, _ENCODING, lambda n: should_convert_module(n, skip)
        )
        if self.pre_quantized:
            self._experts.expect_packed(model, layers, checkpoint_files)
        else:
            self._experts.expect_dense(layers)
        self._shapes = {key: tensor.shape for key, tensor in model.named_parameters()}
        if not is_kernels_available():
            # Some releases turn hub kernels on unasked, and then refuse to load without them.
            model.set_use_kernels = lambda *_, **__: None

    def param_needs_quantization(self, model: Any, param_name: str, **_: Any) -> bool:
        return self._experts.encodes(param_name)

    def param_element_size(self, model: Any, param_name: str, param: Tensor) -> float:
        return _BYTES_PER_WEIGHT if self._experts.encodes(param_name) else param.element_size()

    def update_weight_conversions(self, weight_conversions: list[Any], *_: Any) -> list[Any]:
        return self._experts.conversions() + weight_conversions

    def get_quantize_ops(self) -> Operation:
        return Operation(self._encode)

    def _encode(self, tensors: dict[str, Tensor], model: Any, missing_keys: Any, **_: Any) -> Any:
        ((key, weight),) = tensors.items()
        return self._experts.encode(model, key, weight, missing_keys)

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> Any:
        vars(model).pop("set_use_kernels", None)
        self._experts.finish(model)
        # Some releases of transformers check no shape while a quantiser is active.
        for key, tensor in model.named_parameters():
            if tensor.shape != (shape := self._shapes.get(key, tensor.shape)):
                self._faults.append(
                    f"{key}: it has shape {list(tensor.shape)}; the model needs {list(shape)}"
                )
        raise_first(self._faults)
        mark_4bit(model)
        return model

    def _dequantize(self, model: Any, dtype: torch.dtype | None = None) -> Any:
        with decoding(model, dtype):
            unmark(model)
        return model
