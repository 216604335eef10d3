"""Small random models with fused experts, and their checkpoints."""

import json

import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, Mxfp4Config

IDS = torch.arange(3, 25).view(2, 11)
EXPERTS = "model.layers.0.mlp.experts"
_SIZES = {
    "vocab_size": 32,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_experts_per_tok": 2,
    "initializer_range": 0.1,
}
_OWN_SIZES = {
    "GptOss": {
        "intermediate_size": 96,
        "num_local_experts": 5,
        "head_dim": 16,
        "sliding_window": 8,
    },
    "Qwen3Moe": {"moe_intermediate_size": 32, "num_experts": 5, "head_dim": 16},
    "Mixtral": {"intermediate_size": 96, "num_local_experts": 5},
}


def tiny_moe(family, **changes):
    config = getattr(transformers, f"{family}Config")(**{**_SIZES, **_OWN_SIZES[family], **changes})
    model = AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            parameter.data.normal_(std=0.1)
    return model.eval()


def write_gpt_oss(folder, **changes):
    """A checkpoint in the released form, made without our code. Some of h is beyond the clamp."""
    model = tiny_moe("GptOss", **changes).bfloat16()
    state = model.state_dict()
    for key in [key for key in state if key.endswith("_proj")]:
        count, k, n = state.pop(key).shape
        state[f"{key}_blocks"] = torch.randint(256, (count, n, k // 32, 16), dtype=torch.uint8)
        lowest = 123 if "gate_up" in key else 118
        state[f"{key}_scales"] = torch.randint(lowest, lowest + 3, (count, n, k // 32)).byte()
    dense = [
        "model.layers.*.self_attn",
        "model.layers.*.mlp.router",
        "model.embed_tokens",
        "lm_head",
    ]
    model.config.quantization_config = {"quant_method": "mxfp4", "modules_to_not_convert": dense}
    model.config.dtype = torch.bfloat16
    model.config.save_pretrained(folder)
    write_tensors(folder, state)
    return folder


def read_tensors(folder):
    return {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}


def write_tensors(folder, tensors):
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})


def read_config(folder):
    return json.loads((folder / "config.json").read_text())


def from_pretrained(folder, device, **options):
    options = {"dtype": torch.float32, "device_map": {"": device}, **options}
    return AutoModelForCausalLM.from_pretrained(folder, **options)


def stock_gpt_oss(folder, device):
    """transformers' own decoded model. It decodes to bfloat16, which holds MXFP4 exactly."""
    options = {
        "quantization_config": Mxfp4Config(dequantize=True),
        "experts_implementation": "eager",
    }
    return from_pretrained(folder, device, **options).float()


@torch.no_grad()
def logits(model, ids=IDS):
    return model(ids.to(model.device)).logits


def gradients(model):
    """Of the parameters that have one, by name."""
    ids = IDS.to(model.device)
    model.zero_grad()
    model(ids, labels=ids).loss.backward()
    return {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
