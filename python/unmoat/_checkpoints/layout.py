"""What each weight of a checkpoint is to its model."""

import re
from dataclasses import dataclass, field
from typing import Any

from unmoat._checkpoints.reading import Array, Checkpoint
from unmoat._checkpoints.weights import Weight

# Models that are laid out as Llama is, and whether they tie their head unless told.
LLAMA_LIKE = {
    "llama": False,
    "mistral": False,
    "qwen2": False,
    "qwen3": False,
    "gemma": True,
    "gemma2": True,
    "gemma3_text": True,
}
_EMBEDDING, _HEAD = "model.embed_tokens.weight", "lm_head.weight"
_NOT_LINEAR = re.compile(
    r"(^|\.)(\w*(emb|norm)\w*|wte|wpe|shared|relative_attention_bias"
    r"|lm_head|output|classifier|score|router|gate)\.weight$"
)


@dataclass
class Layout:
    """Keys are the checkpoint's; names are those of the loaded model's parameters."""

    linear: set[str]  # the keys that transformers would quantise
    prefix: str = "model"  # of the base model's names
    names: dict[str, str] = field(default_factory=dict)  # by key, where they differ
    transposed: set[str] = field(default_factory=set)  # keys that, when dense, end in [in, out]
    wide: set[str] = field(default_factory=set)  # keys that the model may keep in float32
    vocabulary: set[str] = field(default_factory=set)  # names with a row for each token
    ties: dict[str, str] = field(default_factory=dict)  # a name, and the name that it shares
    # The keys whose rows, end to end, make up a fused weight of experts; and how many experts.
    stacks: dict[str, tuple[list[str], int]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # the modules that transformers leaves dense
    # Those that must stay dense too, though transformers would not know it; and why.
    unfit: dict[str, str] = field(default_factory=dict)
    has_experts: bool = False
    is_guessed: bool = False

    def name(self, key: str) -> str:
        return self.names.get(key, key)

    def relative(self, name: str) -> str:
        """The same under any head."""
        return name.removeprefix(f"{self.prefix}.")

    def dense_shape(self, weight: Weight) -> tuple[int, ...]:
        if weight.is_packed and weight.key in self.transposed:
            return (*weight.shape[:-2], weight.shape[-1], weight.shape[-2])
        return weight.shape

    def dense_values(self, weight: Weight, dtype: str | None = None) -> Array:
        values = weight.values(dtype)
        is_turned = weight.is_packed and weight.key in self.transposed
        return values.swapaxes(-1, -2) if is_turned else values


def find_layout(checkpoint: Checkpoint, weights: dict[str, Weight]) -> Layout:
    """Refuses weights that do not fit config.json."""
    if "model_type" not in checkpoint.config:
        return _guess(weights)
    if layout := llama_layout(checkpoint.config, weights):
        return layout
    from unmoat._checkpoints.skeleton import trace_layout

    return trace_layout(checkpoint, weights) or _guess(weights)


def _guess(weights: dict[str, Weight]) -> Layout:
    matrices = {k for k, w in weights.items() if len(w.shape) == 2 and re.search(r"\bweight$", k)}
    kept = set(filter(_NOT_LINEAR.search, matrices))
    return Layout(
        matrices - kept,
        transposed={k for k, w in weights.items() if len(w.shape) == 3 and k.endswith("_proj")},
        skipped=sorted(key.removesuffix(".weight") for key in kept),
        is_guessed=True,
    )


def llama_layout(config: dict[str, Any], weights: dict[str, Weight]) -> Layout | None:
    """Spares the commonest models the import of transformers. None if anything is unusual."""
    try:
        is_tied = config.get("tie_word_embeddings", LLAMA_LIKE[config["model_type"]])
        (architecture,) = config["architectures"]
        layers, width = range(config["num_hidden_layers"]), config["hidden_size"]
        linear = {
            f"model.layers.{layer}.{name}.weight": shape
            for layer in layers
            for name, shape in _llama_projections(config).items()
        }
        matrices = {**linear, _EMBEDDING: (config["vocab_size"], width)}
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    if not is_tied or _HEAD in weights:
        matrices[_HEAD] = matrices[_EMBEDDING]

    # Every layer must have the norms and biases that the first has.
    first = "model.layers.0."
    leaves = {k.removeprefix(first): w.shape for k, w in weights.items() if k.startswith(first)}
    vectors = {leaf: shape for leaf, shape in leaves.items() if len(shape) == 1}
    vectors |= dict.fromkeys(
        ("input_layernorm.weight", "post_attention_layernorm.weight"), (width,)
    )
    expected = {f"model.layers.{n}.{leaf}": vectors[leaf] for n in layers for leaf in vectors}
    expected |= {**matrices, "model.norm.weight": (width,)}
    shapes = {key: weight.shape for key, weight in weights.items()}
    if shapes != expected or not str(architecture).endswith("ForCausalLM"):
        return None
    return Layout(
        set(linear),
        vocabulary={_EMBEDDING, _HEAD},
        ties={_HEAD: _EMBEDDING} if is_tied else {},
        skipped=["lm_head"],
    )


def _llama_projections(config: dict[str, Any]) -> dict[str, tuple[int, int]]:
    width, inner, heads = (
        config[f] for f in ("hidden_size", "intermediate_size", "num_attention_heads")
    )
    head = config.get("head_dim") or width // heads
    shared = (config.get("num_key_value_heads") or heads) * head
    return {
        "self_attn.q_proj": (heads * head, width),
        "self_attn.k_proj": (shared, width),
        "self_attn.v_proj": (shared, width),
        "self_attn.o_proj": (width, heads * head),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
