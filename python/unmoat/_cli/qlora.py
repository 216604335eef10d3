"""A QLoRA program, as one is written for stock transformers, bitsandbytes and peft."""

from collections.abc import Iterator
from typing import Any

import bitsandbytes as bnb
import peft
import torch
from accelerate import init_empty_weights
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

from unmoat._cli.layers import random_weight
from unmoat._cli.llama import llama_config
from unmoat._cli.time_steps import random_tokens
from unmoat._cli.time_training import enable_checkpointing

RANK = 16
SETTING = f"nested NF4, rank {RANK} on every layer, bitsandbytes' AdamW8bit"


def load_model(source: str, device: torch.device, dtype: torch.dtype) -> Any:
    config = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )
    return AutoModelForCausalLM.from_pretrained(
        source, dtype=dtype, quantization_config=config, device_map={"": device}
    )


def random_model(shape: str, device: torch.device, dtype: torch.dtype) -> Any:
    """What `load_model` would give, made on the device a layer at a time."""
    with init_empty_weights(include_buffers=False):
        model = AutoModelForCausalLM.from_config(llama_config(shape), dtype=dtype)
    for name, module in list(model.named_modules()):
        if (meta := getattr(module, "weight", None)) is None:
            continue
        weight = random_weight(meta.shape, device).to(dtype)
        if isinstance(module, nn.Linear) and module is not model.lm_head:
            model.set_submodule(name, _quantized(weight))
        else:
            module.weight = nn.Parameter(weight.fill_(1) if weight.ndim == 1 else weight)
    model.model.rotary_emb.to(device)
    model.is_loaded_in_4bit = True  # by which peft knows to use its layer for bitsandbytes
    return model.eval()


def _quantized(weight: Tensor) -> Any:
    n, k = weight.shape
    layer = bnb.nn.Linear4bit(k, n, False, weight.dtype, quant_type="nf4", device="meta")
    layer.weight = bnb.nn.Params4bit(weight, False, quant_type="nf4", module=layer)
    return layer.to(weight.device)


def batches(model: Any, source: str | None, count: int, length: int) -> Tensor:
    """[count, 1, length] tokens: of Python's manual for a real model, and otherwise random."""
    if source is None:
        return random_tokens(model, count, length)[:, None]
    from pydoc_data.topics import topics

    text = " ".join(" ".join(topics.values()).split()[: count * length])
    tokens = AutoTokenizer.from_pretrained(source)(text).input_ids[: count * length]
    return torch.tensor(tokens, device=model.device).view(count, 1, length)


class Tuner:
    """Puts adapters in `model`, and trains them."""

    def __init__(self, model: Any, checkpointing: bool) -> None:
        if checkpointing:
            enable_checkpointing(model)
        self._autocast = model.dtype is torch.bfloat16  # as Trainer does with bf16=True
        torch.manual_seed(0)
        config = peft.LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
        self._model = peft.get_peft_model(model, config)
        self._trained = [p for p in model.parameters() if p.requires_grad]
        self._initial = [p.detach().to("cpu", copy=True) for p in self._trained]

    def losses(self, batches: Tensor, update: bool = True) -> Iterator[Tensor]:
        """Starts afresh, and takes a step for each loss, round and round `batches`."""
        for parameter, initial in zip(self._trained, self._initial, strict=True):
            parameter.detach().copy_(initial)
        self._model.train()
        optimizer = bnb.optim.AdamW8bit(self._trained, lr=2e-4)
        while True:
            for tokens in batches:
                with torch.autocast(tokens.device.type, torch.bfloat16, self._autocast):
                    loss = self._model(tokens, labels=tokens, use_cache=False).loss
                loss.backward()
                if update:
                    optimizer.step()
                optimizer.zero_grad()
                loss = loss.detach()  # or its graph would live until the next step
                yield loss
