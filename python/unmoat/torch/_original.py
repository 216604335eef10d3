"""GPT-OSS as OpenAI's own code stores it, renamed to what transformers expects."""

import os
import re
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor
from transformers import GptOssConfig
from transformers.utils.hub import cached_file

from unmoat._checkpoints.encoding import mxfp4_settings

_NAMES = {
    "embedding.weight": "model.embed_tokens.weight",
    "norm.scale": "model.norm.weight",
    "unembedding.weight": "lm_head.weight",
}
_BLOCK_PREFIXES = {
    "attn.norm.scale": "input_layernorm.weight",
    "attn.sinks": "self_attn.sinks",
    "attn.qkv.": "self_attn.qkv_proj.",
    "attn.out.": "self_attn.o_proj.",
    "mlp.norm.scale": "post_attention_layernorm.weight",
    "mlp.gate.": "mlp.router.",
    "mlp.mlp1_weight.": "mlp.experts.gate_up_proj_",
    "mlp.mlp1_weight": "mlp.experts.gate_up_proj",
    "mlp.mlp1_bias": "mlp.experts.gate_up_proj_bias",
    "mlp.mlp2_weight.": "mlp.experts.down_proj_",
    "mlp.mlp2_weight": "mlp.experts.down_proj",
    "mlp.mlp2_bias": "mlp.experts.down_proj_bias",
}
# What a field that is left out means to OpenAI's code. transformers has the same for the rest.
_DEFAULTS = {
    "num_experts": 128,
    "experts_per_token": 4,
    "initial_context_length": 4096,
    "rope_theta": 150000.0,
    "rope_scaling_factor": 32.0,
    "rope_ntk_alpha": 1.0,
    "rope_ntk_beta": 32.0,
}
_END_OF_TEXT, _RETURN = 199999, 200002  # in the released tokeniser


def find_files(source: Any, fields: dict[str, Any], hub_options: dict[str, Any]) -> list[Path]:
    """The weights, if they have the original names. `fields` is the checkpoint's config.json."""
    subfolder = hub_options.get("subfolder", "")
    if os.path.isdir(source):
        folder = Path(source, subfolder)
    elif "model_type" not in fields and "experts_per_token" in fields:
        from huggingface_hub import snapshot_download

        options = {
            k: v for k, v in hub_options.items() if k not in ("subfolder", "trust_remote_code")
        }
        pattern = os.path.join(subfolder, "model*.safetensors")
        snapshot_download(source, allow_patterns=pattern, **options)
        folder = Path(cached_file(source, "config.json", subfolder=subfolder, **options)).parent
    else:
        return []
    if fields.get("model_type", "gpt_oss") != "gpt_oss":
        return []
    return [file for file in sorted(folder.glob("*.safetensors")) if _has_original_names(file)]


def read(files: list[Path], fields: dict[str, Any]) -> tuple[Any, dict[str, Tensor]]:
    """The configuration, and tensors that are mapped from the files."""
    config = GptOssConfig.from_dict(fields) if "model_type" in fields else _convert_config(fields)
    state: dict[str, Tensor] = {}
    for file in files:
        for key, tensor in load_file(file).items():
            state.update(_convert_tensor(config, key, tensor))
    vars(config).pop("quantization_config", None)
    if any(key.endswith(("_blocks", "_scales")) for key in state):
        config.quantization_config = mxfp4_settings()
    return config, state


def _has_original_names(file: Path) -> bool:
    with safe_open(file, "pt") as stored:
        return any(key in _NAMES or key.startswith("block.") for key in list(stored.keys()))


def _convert_config(fields: dict[str, Any]) -> Any:
    fields = {**_DEFAULTS, **fields}
    own = {name: fields.pop(name) for name in _DEFAULTS}
    rope = {"rope_type": "default", "rope_theta": float(own["rope_theta"])}
    if own["rope_scaling_factor"] > 1:
        rope |= {
            "rope_type": "yarn",
            "factor": float(own["rope_scaling_factor"]),
            "beta_fast": float(own["rope_ntk_beta"]),
            "beta_slow": float(own["rope_ntk_alpha"]),
            "truncate": False,
            "original_max_position_embeddings": own["initial_context_length"],
        }
    if "swiglu_limit" in fields:
        fields["swiglu_limit"] = float(fields["swiglu_limit"])
    config = GptOssConfig(
        num_local_experts=own["num_experts"],
        num_experts_per_tok=own["experts_per_token"],
        max_position_embeddings=int(own["initial_context_length"] * own["rope_scaling_factor"]),
        rope_parameters=rope,
        **fields,
    )
    if config.vocab_size > _RETURN:
        config.eos_token_id, config.pad_token_id = [_RETURN, _END_OF_TEXT], _END_OF_TEXT
    return config


def _convert_tensor(config: Any, key: str, tensor: Tensor) -> dict[str, Tensor]:
    name = _rename(key)
    if name.endswith(("_blocks", "_scales")) and tensor.is_floating_point():
        raise ValueError(f"cannot load {key}: it is {tensor.dtype}; the model needs uint8")
    if name.endswith("_proj") and tensor.ndim == 3:  # dense experts, which transformers transposes
        return {name: tensor.mT}
    if ".qkv_proj." not in name:
        return {name: tensor}
    heads = (config.num_attention_heads, config.num_key_value_heads, config.num_key_value_heads)
    rows = [count * config.head_dim for count in heads]
    if tensor.shape[:1] != (sum(rows),):
        raise ValueError(
            f"cannot load {key}: its shape is {list(tensor.shape)}, and needs {sum(rows)} rows"
        )
    parts = zip("qkv", tensor.split(rows), strict=True)
    return {name.replace(".qkv_proj.", f".{letter}_proj."): part for letter, part in parts}


def _rename(key: str) -> str:
    if match := re.fullmatch(r"block\.(\d+)\.(.+)", key):
        for old, new in _BLOCK_PREFIXES.items():
            if match[2].startswith(old):
                return f"model.layers.{match[1]}.{new}{match[2].removeprefix(old)}"
    return _NAMES.get(key, key)
