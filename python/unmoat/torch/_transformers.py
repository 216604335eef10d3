"""Our quantisers' way into transformers, and the configurations that select them."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig, Mxfp4Config, PreTrainedConfig
from transformers.quantizers.auto import AUTO_QUANTIZER_MAPPING
from transformers.utils import find_adapter_config_file

from unmoat._experts import describe_gating
from unmoat.torch import _expert_loader, _fused, _original
from unmoat.torch._experts import Encoding, PackedExperts
from unmoat.torch._int8_quantizer import Int8Quantizer
from unmoat.torch._linear import Linear4bit
from unmoat.torch._marks import mark_4bit
from unmoat.torch._models import register_with_peft
from unmoat.torch._mxfp4_quantizer import Mxfp4Quantizer, choose_quantizer
from unmoat.torch._quantizer import Quantizer

_QUANTIZERS = {
    "bitsandbytes_4bit": Quantizer,
    "bitsandbytes_8bit": Int8Quantizer,
    "mxfp4": choose_quantizer,
}
_HUB_OPTIONS = (
    "cache_dir",
    "local_files_only",
    "revision",
    "subfolder",
    "token",
    "trust_remote_code",
)


def register() -> None:
    # register_quantizer refuses a name that is taken, and a new name would change checkpoints.
    AUTO_QUANTIZER_MAPPING.update(_QUANTIZERS)


@contextlib.contextmanager
def _registered() -> Iterator[None]:
    before = {method: AUTO_QUANTIZER_MAPPING[method] for method in _QUANTIZERS}
    register()
    AUTO_QUANTIZER_MAPPING["bitsandbytes_4bit"] = functools.partial(Quantizer, packs_experts=True)
    try:
        yield
    finally:
        AUTO_QUANTIZER_MAPPING.update(before)


def _config(encoding: Encoding, dtype: torch.dtype, skip: list[str] | None = None) -> Any:
    if encoding.format == "mxfp4":
        return Mxfp4Config(modules_to_not_convert=skip)
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type=encoding.format,
        bnb_4bit_use_double_quant=encoding.nested,
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=skip,
    )


def default_skips(model: Any) -> set[str]:
    return set(Quantizer.get_modules_to_not_convert(model, None, model._keep_in_fp32_modules))


def record_quantization(model: Any, encoding: Encoding, skip: list[str] | None) -> None:
    """So that `save_pretrained` writes a checkpoint that says what it holds."""
    config, experts = _expert_loader.own_config(model), _expert_loader.packed_layers(model)
    layers = [module for module in model.modules() if isinstance(module, Linear4bit)]
    if not layers and all(layer.encoding.format == "mxfp4" for layer in experts.values()):
        dense = [name for name, module in model.named_modules() if _fused.is_fused(module)]
        config.quantization_config = Mxfp4Config(modules_to_not_convert=dense or None)
        quantizer = Mxfp4Quantizer(config.quantization_config)
    else:
        if encoding.format != "mxfp4":  # or an earlier call has described the linear layers
            config.quantization_config = _config(encoding, model.dtype, skip)
        _expert_loader.write_record(model)
        quantizer = Quantizer(config.quantization_config)
    if experts:
        _expert_loader.drop_conversions(model)
        model.hf_quantizer = quantizer  # for dequantize()
    mark_4bit(model)


def _read_config(source: str | os.PathLike[str], hub_options: dict[str, Any]) -> dict[str, Any]:
    """config.json; for a peft adapter, that of the base model which transformers will load."""
    fields: dict[str, Any] = PreTrainedConfig.get_config_dict(source, **hub_options)[0]
    options = {name: value for name, value in hub_options.items() if name != "trust_remote_code"}
    if adapter := find_adapter_config_file(os.fspath(source), **options):
        register_with_peft()
        if not fields:
            base = json.loads(Path(adapter).read_text())["base_model_name_or_path"]
            fields = PreTrainedConfig.get_config_dict(base, **hub_options)[0]
    return fields


def load_causal_model(
    source: str | os.PathLike[str],
    device: torch.device,
    dtype: torch.dtype,
    format: str | None,
    nested: bool,
    options: dict[str, Any],
) -> Any:
    hub_options = {name: options[name] for name in _HUB_OPTIONS if name in options}
    fields = _read_config(source, hub_options)
    stored, is_gpt_oss = fields.get("quantization_config"), fields.get("model_type") == "gpt_oss"
    load = functools.partial(AutoModelForCausalLM.from_pretrained, source)
    if files := _original.find_files(source, fields, hub_options):
        from transformers import GptOssForCausalLM

        config, state = _original.read(files, fields)
        stored, is_gpt_oss = getattr(config, "quantization_config", None), True
        load = functools.partial(
            GptOssForCausalLM.from_pretrained, None, config=config, state_dict=state
        )

    if stored is None:
        encoding = Encoding.checked(format or ("mxfp4" if is_gpt_oss else "nf4"), None, nested)
        options = {"quantization_config": _config(encoding, dtype), **options}
    elif (
        not any(map(stored.get, ("load_in_4bit", "load_in_8bit")))
        and stored.get("quant_method") != "mxfp4"
    ):
        raise ValueError(
            f"{source} is quantised by {stored.get('quant_method')!r}, and not in bitsandbytes' "
            "4-bit or 8-bit formats or MXFP4"
        )
    with _registered():
        model = load(**{"dtype": dtype, "device_map": {"": device}, **options})
    if isinstance(getattr(model.config, "quantization_config", None), BitsAndBytesConfig):
        model.config.quantization_config.bnb_4bit_compute_dtype = dtype
    for module in model.modules():
        if isinstance(module, Linear4bit):
            module.compute_dtype = dtype
        elif isinstance(module, PackedExperts) and files and "swiglu_limit" in fields:
            # Some releases of transformers take the limit for 7, whatever the configuration says.
            module.gating = describe_gating(module.activation, None, fields["swiglu_limit"])
    return model
