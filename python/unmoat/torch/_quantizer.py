"""The transformers quantiser that stands in for bitsandbytes' 4-bit one.

A layer is replaced when its weight arrives, so the checkpoint's keys decide what is 4-bit.
"""

import contextlib
import copy
import os
from collections.abc import Iterator
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig
from transformers.core_model_loading import ConversionOps, WeightConverter
from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING
from transformers.quantizers.quantizer_bnb_4bit import Bnb4BitHfQuantizer
from transformers.quantizers.quantizers_utils import should_convert_module

from unmoat._operations import dequantize, quantize
from unmoat._quantized import Quantized
from unmoat.torch import _checkpoint
from unmoat.torch._linear import Linear4bit
from unmoat.torch._models import dense_weight, empty_replacement, find_targets, is_linear

_METHOD = "bitsandbytes_4bit"
_HUB_OPTIONS = (
    "cache_dir",
    "local_files_only",
    "revision",
    "subfolder",
    "token",
    "trust_remote_code",
)


class _Operation(ConversionOps):  # type: ignore[misc]
    def __init__(self, quantizer: "Quantizer") -> None:
        self.hf_quantizer = quantizer

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # transformers copies its converters for each tensor; all must report to one quantiser.
        return self


class _Encode(_Operation):
    def convert(self, input_dict: dict[str, Any], model: nn.Module, **_: Any) -> dict[str, Tensor]:
        return {
            key: self.hf_quantizer.receive(model, key, _single(value), {})
            for key, value in input_dict.items()
        }


class _Read(_Operation):
    def convert(
        self, input_dict: dict[str, Any], model: nn.Module, full_layer_name: str, **_: Any
    ) -> dict[str, Tensor]:
        entries = {key.removeprefix("weight."): _single(value) for key, value in input_dict.items()}
        weight = entries.pop("weight", None)
        return {"weight": self.hf_quantizer.receive(model, full_layer_name, weight, entries)}


def _single(value: Any) -> Any:
    return value[0] if isinstance(value, list) else value


class Quantizer(Bnb4BitHfQuantizer):  # type: ignore[misc]
    """Inherits the choice of device and the memory estimates; never imports bitsandbytes."""

    def __init__(self, quantization_config: Any, **options: Any) -> None:
        super().__init__(quantization_config, **options)
        self._dtypes: dict[str, torch.dtype] = {}  # of each layer that is due to be 4-bit
        self._arrived: dict[str, tuple[Quantized, torch.dtype]] = {}
        self._transposed: set[str] = set()
        self._faults: list[str] = []

    def validate_environment(self, *_: Any, device_map: Any = None, **__: Any) -> None:
        if _offloaded(device_map) and not self.quantization_config.llm_int8_enable_fp32_cpu_offload:
            raise ValueError(
                "the device map offloads modules to the CPU or disk, and 4-bit layers cannot be "
                "offloaded; set llm_int8_enable_fp32_cpu_offload=True to leave those unquantised"
            )

    def _process_model_before_weight_loading(
        self, model: Any, device_map: Any = None, **_: Any
    ) -> None:
        config = self.quantization_config
        skip = self.get_modules_to_not_convert(
            model, config.llm_int8_skip_modules, model._keep_in_fp32_modules
        )
        self.modules_to_not_convert = [*skip, *_offloaded(device_map)]
        for name, module in find_targets(model, ()).items():
            if should_convert_module(name, self.modules_to_not_convert):
                weight = module.get_parameter("weight")
                self._dtypes[name] = weight.dtype
                # The loader casts floats to this dtype, which would destroy codes labelled so.
                if self.pre_quantized and config.bnb_4bit_quant_storage.is_floating_point:
                    weight.data = weight.data.to(config.bnb_4bit_quant_storage)

    def param_needs_quantization(self, model: Any, param_name: str, **_: Any) -> bool:
        name, _dot, leaf = param_name.rpartition(".")
        return leaf == "weight" and (name in self._dtypes or name in self._arrived)

    def get_quantize_ops(self) -> _Encode:
        return _Encode(self)

    def get_weight_conversions(self) -> list[Any]:
        if not self.pre_quantized:
            return []
        sources = [*(f"weight.{suffix}" for suffix in _checkpoint.SUFFIXES), "weight"]
        return [WeightConverter(sources, "weight", operations=[_Read(self)])]

    def receive(
        self, model: nn.Module, key: str, weight: Tensor | None, entries: dict[str, Tensor]
    ) -> Tensor:
        """Takes what the checkpoint has for the parameter `key`, and returns its new value."""
        name = key.rpartition(".")[0]
        expected: Tensor = getattr(model.get_submodule(name), key.rpartition(".")[2])
        try:
            if weight is None:
                raise ValueError("its scales are there, but the weight is missing")
            if self.pre_quantized and not entries:
                dtype = self._dtypes.get(name, expected.dtype)
                return _checked_dense(weight, expected).to(dtype)
            return self._replace(model, name, weight, entries)
        except (TypeError, ValueError) as error:
            # The loader would swallow it, and raise one that does not name the cause.
            self._faults.append(f"{key}: {error}")
            return torch.zeros_like(expected, device="cpu")

    def _replace(
        self, model: nn.Module, name: str, weight: Tensor, entries: dict[str, Tensor]
    ) -> Tensor:
        config, module = self.quantization_config, model.get_submodule(name)
        if not is_linear(module):
            raise ValueError(f"it is 4-bit, but belongs to a {type(module).__name__}")
        layer = empty_replacement(module)
        if entries:
            storage = weight.dtype
            q = _checkpoint.read_entries(weight, entries, layer._shape(), weight.device)
        else:
            storage = config.bnb_4bit_quant_storage
            dense = dense_weight(module, _checked_dense(weight, module.get_parameter("weight")))
            q = quantize(dense, config.bnb_4bit_quant_type, nested=config.bnb_4bit_use_double_quant)
        codes = nn.Parameter(_checkpoint.label_codes(q.data, storage), requires_grad=False)
        layer.compute_dtype = config.bnb_4bit_compute_dtype
        # Or the loader would initialise the codes as if they were floats.
        vars(layer)["_is_hf_initialized"] = True
        model.set_submodule(name, layer)
        # The scales wait until the end, because the loader clears non-persistent buffers.
        self._arrived[name] = (q, storage)
        if not isinstance(module, nn.Linear):
            self._transposed.add(name)
        return codes

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> Any:
        arrived, self._arrived = self._arrived, {}
        for name, (q, storage) in arrived.items():
            layer = model.get_submodule(name)
            if layer.weight.device != q.data.device:
                self._faults.append(f"{name}.weight: a 4-bit layer cannot be offloaded")
            layer._adopt(q, storage)
            if layer.bias is not None and not getattr(layer.bias, "_is_hf_initialized", False):
                nn.init.zeros_(layer.bias)  # the loader has reported it missing
        if self._faults:
            more = f" (and {len(self._faults) - 1} more)" if len(self._faults) > 1 else ""
            raise ValueError(f"cannot load {self._faults[0]}{more}")
        # Saving runs the converters backwards, but our state dict is already in the stored form.
        model._weight_conversions = [
            conversion
            for conversion in getattr(model, "_weight_conversions", None) or ()
            if not any(isinstance(op, _Read) for op in getattr(conversion, "operations", ()))
        ]
        return model

    def _dequantize(self, model: Any, dtype: torch.dtype | None = None) -> Any:
        from transformers.pytorch_utils import Conv1D

        for name, layer in list(model.named_modules()):
            if isinstance(layer, Linear4bit):
                weight = dequantize(layer.quantized(), dtype)
                with torch.device("meta"):
                    if name in self._transposed:
                        dense, weight = Conv1D(*weight.shape), weight.T.contiguous()
                    else:
                        dense = nn.Linear(layer.in_features, layer.out_features)
                dense.weight, dense.bias = nn.Parameter(weight), layer.bias
                model.set_submodule(name, dense.train(layer.training))
        return model

    @property
    def is_compileable(self) -> bool:
        return True


def _checked_dense(weight: Tensor, expected: Tensor) -> Tensor:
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


def register() -> None:
    # register_quantizer refuses a name that is taken, and a new name would change checkpoints.
    AUTO_QUANTIZER_MAPPING[_METHOD] = Quantizer


@contextlib.contextmanager
def _registered() -> Iterator[None]:
    before = AUTO_QUANTIZER_MAPPING[_METHOD]
    register()
    try:
        yield
    finally:
        AUTO_QUANTIZER_MAPPING[_METHOD] = before


def _config(format: str, nested: bool, dtype: torch.dtype, skip: list[str] | None = None) -> Any:
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=format,
        bnb_4bit_use_double_quant=nested,
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=skip,
    )


def default_skips(model: Any) -> set[str]:
    return set(Quantizer.get_modules_to_not_convert(model, None, model._keep_in_fp32_modules))


def record_quantization(model: Any, format: str, nested: bool, skip: list[str] | None) -> None:
    """So that `save_pretrained` writes a checkpoint that says what it holds."""
    # Models built from one configuration share it, and the others are still dense.
    shared, own = model.config, copy.copy(model.config)
    own.quantization_config = _config(format, nested, model.dtype, skip)
    for module in model.modules():
        if vars(module).get("config") is shared:
            module.config = own


def load_causal_model(
    source: str | os.PathLike[str],
    device: torch.device,
    dtype: torch.dtype,
    format: str,
    nested: bool,
    options: dict[str, Any],
) -> Any:
    hub_options = {name: options[name] for name in _HUB_OPTIONS if name in options}
    config = AutoConfig.from_pretrained(source, **hub_options)
    stored = getattr(config, "quantization_config", None)
    if stored is None:
        options = {"quantization_config": _config(format, nested, dtype), **options}
    elif not stored.get("load_in_4bit"):
        raise ValueError(
            f"{source} is quantised by {stored.get('quant_method')!r}, and not in bitsandbytes' "
            "4-bit format"
        )
    with _registered():
        model = AutoModelForCausalLM.from_pretrained(
            source, dtype=dtype, device_map={"": device}, **options
        )
    model.config.quantization_config.bnb_4bit_compute_dtype = dtype
    for module in model.modules():
        if isinstance(module, Linear4bit):
            module.compute_dtype = dtype
    return model
