"""The transformers quantiser that stands in for bitsandbytes' 4-bit one.

A layer is replaced when its weight arrives, so the checkpoint's keys decide what is 4-bit.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.core_model_loading import WeightConverter
from transformers.quantizers.quantizer_bnb_4bit import Bnb4BitHfQuantizer
from transformers.quantizers.quantizers_utils import should_convert_module

from unmoat._operations import quantize
from unmoat.torch import _checkpoint, _expert_loader, _fused
from unmoat.torch._dense import decoding
from unmoat.torch._expert_loader import ExpertLoader, Operation
from unmoat.torch._experts import Encoding
from unmoat.torch._marks import mark_4bit, unmark
from unmoat.torch._models import (
    dense_weight,
    empty_replacement,
    find_targets,
    is_linear,
    keep_read_layers,
)


class Arrival(NamedTuple):
    weight: Tensor
    finish: Callable[[], None]  # gives its layer the scales, which the loader would have cleared


class Quantizer(Bnb4BitHfQuantizer):  # type: ignore[misc]
    """Inherits the choice of device and the memory estimates; never imports bitsandbytes.

    It encodes dense experts only if `packs_experts`, since bitsandbytes could not load them.
    """

    quantization_config: Any
    _mark = staticmethod(mark_4bit)

    def __init__(
        self, quantization_config: Any, packs_experts: bool = False, **options: Any
    ) -> None:
        super().__init__(quantization_config, **options)
        self._dtypes: dict[str, torch.dtype] = {}  # of each layer that is due to be 4-bit
        self._arrived: dict[str, Arrival] = {}
        self._faults: list[str] = []
        self._experts, self._packs_experts = ExpertLoader(self._faults), packs_experts

    def validate_environment(self, *_: Any, device_map: Any = None, **__: Any) -> None:
        if _offloaded(device_map) and not self.quantization_config.llm_int8_enable_fp32_cpu_offload:
            raise ValueError(
                "the device map offloads modules to the CPU or disk, and quantised layers cannot "
                "be offloaded; set llm_int8_enable_fp32_cpu_offload=True to leave those unquantised"
            )

    def _process_model_before_weight_loading(
        self, model: Any, device_map: Any = None, checkpoint_files: Any = None, **_: Any
    ) -> None:
        config = self.quantization_config
        skip = self.get_modules_to_not_convert(
            model, config.llm_int8_skip_modules, model._keep_in_fp32_modules
        )
        self.modules_to_not_convert = [*skip, *_offloaded(device_map)]
        if not self.pre_quantized and (read := keep_read_layers(model, self._is_wanted)):
            self.modules_to_not_convert += read
            # A saved checkpoint must name them, but the caller's configuration is not ours.
            self.quantization_config = copy.copy(config)
            self.quantization_config.llm_int8_skip_modules = sorted([*skip, *read])
        for name, module in find_targets(model, ()).items():
            if self._is_wanted(name):
                weight = module.get_parameter("weight")
                self._dtypes[name] = weight.dtype
                # The loader casts floats to this dtype, which would destroy codes labelled so.
                if self.pre_quantized and config.bnb_4bit_quant_storage.is_floating_point:
                    weight.data = weight.data.to(config.bnb_4bit_quant_storage)
        if self.pre_quantized:
            self._experts.expect_packed(model, _expert_loader.read_record(model), checkpoint_files)
        elif self._packs_experts:
            encoding = Encoding.checked(
                config.bnb_4bit_quant_type, None, config.bnb_4bit_use_double_quant
            )
            self._experts.expect_dense(_fused.empty_replacements(model, encoding, self._is_wanted))

    def _is_wanted(self, name: str) -> bool:
        return bool(should_convert_module(name, self.modules_to_not_convert))

    def param_needs_quantization(self, model: Any, param_name: str, **_: Any) -> bool:
        name, _dot, leaf = param_name.rpartition(".")
        is_layer = leaf == "weight" and (name in self._dtypes or name in self._arrived)
        return is_layer or self._experts.encodes(param_name)

    def get_quantize_ops(self) -> Operation:
        return Operation(self._encode)

    def get_weight_conversions(self) -> list[Any]:
        if not self.pre_quantized:
            return []
        sources = [*(f"weight.{suffix}" for suffix in _checkpoint.SUFFIXES), "weight"]
        return [WeightConverter(sources, "weight", operations=[Operation(self._read)])]

    def update_weight_conversions(self, *arguments: Any) -> Any:
        return self._experts.conversions() + super().update_weight_conversions(*arguments)

    def _encode(self, tensors: dict[str, Tensor], model: Any, missing_keys: Any, **_: Any) -> Any:
        loaded = {}
        for key, tensor in tensors.items():
            if self._experts.encodes(key):
                loaded.update(self._experts.encode(model, key, tensor, missing_keys))
            else:
                loaded[key] = self._receive(model, key, tensor, {})
        return loaded

    def _read(self, tensors: dict[str, Tensor], model: Any, full_layer_name: str, **_: Any) -> Any:
        entries = {key.removeprefix("weight."): tensor for key, tensor in tensors.items()}
        weight = entries.pop("weight", None)
        return {"weight": self._receive(model, full_layer_name, weight, entries)}

    def _receive(
        self, model: nn.Module, key: str, weight: Tensor | None, entries: dict[str, Tensor]
    ) -> Tensor:
        """Takes what the checkpoint has for the parameter `key`, and returns its new value."""
        name = key.rpartition(".")[0]
        expected: Tensor = getattr(model.get_submodule(name), key.rpartition(".")[2])
        try:
            if weight is None:
                raise ValueError("its scales are there, but the weight is missing")
            if self._stays_dense(name, weight, entries):
                dtype = self._dtypes.get(name, expected.dtype)
                return checked_dense(weight, expected).to(dtype)
            return self._replace(model, name, weight, entries)
        except (TypeError, ValueError) as error:
            # The loader would swallow it, and raise one that does not name the cause.
            self._faults.append(f"{key}: {error}")
            return torch.zeros_like(expected, device="cpu")

    def _stays_dense(self, name: str, weight: Tensor, entries: dict[str, Tensor]) -> bool:
        return bool(self.pre_quantized) and not entries

    def _replace(
        self, model: nn.Module, name: str, weight: Tensor, entries: dict[str, Tensor]
    ) -> Tensor:
        module = model.get_submodule(name)
        if not is_linear(module):
            raise ValueError(f"it is quantised, but belongs to a {type(module).__name__}")
        layer, self._arrived[name] = self._make_layer(module, weight, entries)
        # Or the loader would initialise the codes as if they were floats.
        vars(layer)["_is_hf_initialized"] = True
        model.set_submodule(name, layer)
        return self._arrived[name].weight

    def _make_layer(
        self, module: Any, weight: Tensor, entries: dict[str, Tensor]
    ) -> tuple[nn.Module, Arrival]:
        config, layer = self.quantization_config, empty_replacement(module)
        if entries:
            storage = weight.dtype
            q = _checkpoint.read_entries(weight, entries, layer._shape(), weight.device)
        else:
            storage = config.bnb_4bit_quant_storage
            dense = dense_weight(module, checked_dense(weight, module.get_parameter("weight")))
            q = quantize(dense, config.bnb_4bit_quant_type, nested=config.bnb_4bit_use_double_quant)
        codes = nn.Parameter(_checkpoint.label_codes(q.data, storage), requires_grad=False)
        layer.compute_dtype = config.bnb_4bit_compute_dtype
        return layer, Arrival(codes, lambda: layer._adopt(q, storage))

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> Any:
        arrived, self._arrived = self._arrived, {}
        for name, (weight, finish) in arrived.items():
            layer = model.get_submodule(name)
            if layer.weight.device != weight.device:
                self._faults.append(f"{name}.weight: a quantised layer cannot be offloaded")
            finish()
            if layer.bias is not None and not getattr(layer.bias, "_is_hf_initialized", False):
                nn.init.zeros_(layer.bias)  # the loader has reported it missing
        self._experts.finish(model)
        _expert_loader.raise_first(self._faults)
        _expert_loader.write_record(model)
        self._mark(model)
        return model

    def _dequantize(self, model: Any, dtype: torch.dtype | None = None) -> Any:
        with decoding(model, dtype):
            unmark(model)
        return model

    @property
    def is_compileable(self) -> bool:
        return True


def checked_dense(weight: Tensor, expected: Tensor) -> Tensor:
    """transformers checks no shapes while a quantiser is active."""
    if weight.shape != expected.shape or weight.is_floating_point() != expected.is_floating_point():
        raise ValueError(
            f"it is {weight.dtype} of shape {list(weight.shape)} with no weight.absmax or "
            f"weight.quant_state; the model needs shape {list(expected.shape)}"
        )
    return weight


def _offloaded(device_map: Any) -> list[str]:
    if not isinstance(device_map, dict) or {str(d) for d in device_map.values()} == {"cpu"}:
        return []
    return [name for name, device in device_map.items() if str(device) in ("cpu", "disk")]
