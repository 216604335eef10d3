"""The shapes of the Llamas that the benchmarks fill with random weights."""

from typing import Any

from transformers import LlamaConfig

_FIELDS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
)
_SHAPES = {
    "llama-3-8b": (4096, 14336, 32, 32, 8, 128256),
    "smollm2-135m": (576, 1536, 30, 9, 3, 49152),
    "tiny": (128, 256, 2, 4, 2, 256),
}


def llama_config(shape: str) -> Any:
    return LlamaConfig(**dict(zip(_FIELDS, _SHAPES[shape], strict=True)))
