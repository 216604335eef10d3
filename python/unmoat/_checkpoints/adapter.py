"""A peft LoRA adapter, as the changes that it makes to a model's parameters."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from unmoat._checkpoints.reading import Array, Checkpoint, Entry, open_checkpoint
from unmoat._checkpoints.weights import is_finite

_CONFIG = "adapter_config.json"
# Each makes the adapter something other than a sum with the base model's weights.
_UNMERGEABLE = (
    "alora_invocation_tokens",
    "arrow_config",
    "kasa_config",
    "layer_replication",
    "megatron_config",
    "trainable_token_indices",
    "use_bdlora",
    "use_qalora",
)
_BASE_CHANGING_STARTS = ("pissa", "olora", "corda", "astra", "loftq", "lora_ga")
_ROLES = {
    "lora_A.weight": "a",
    "lora_B.weight": "b",
    "lora_B.bias": "bias",
    "lora_embedding_A": "a",
    "lora_embedding_B": "b",
    "lora_magnitude_vector": "magnitude",
    "lora_magnitude_vector.weight": "magnitude",
}


@dataclass(frozen=True)
class Factors:
    module: str
    a: Entry  # [experts * rank, in]
    b: Entry  # [out, rank * experts]
    bias: Entry | None = None
    magnitude: Entry | None = None  # DoRA's, [out]

    @property
    def is_embedding(self) -> bool:
        return self.a.key.endswith("lora_embedding_A")

    @property
    def shape(self) -> tuple[int, int]:
        return self.b.shape[0], math.prod(self.a.shape[1:])


@dataclass(frozen=True)
class Adapter:
    files: Checkpoint
    factors: list[Factors]
    # Whole tensors, by name: modules_to_save, trained biases and resized embeddings.
    replacements: dict[str, Entry]

    def scale(self, target: str, factors: Factors, experts: int) -> float:
        rank = self._setting("r", "rank_pattern", target)
        if factors.a.shape[0] != rank * experts:
            found = factors.a.shape[0] / experts
            raise factors.a.fault(f"its rank is {found:g}, but {_CONFIG} gives {rank}")
        divisor = math.sqrt(rank) if self.files.config.get("use_rslora") else rank
        return self._setting("lora_alpha", "alpha_pattern", target) / divisor

    def targets(self, name: str, field: str) -> bool:
        """Whether the list `field` of the configuration has `name`, or an ending of it."""
        listed = self.files.config.get(field)
        return isinstance(listed, list) and any(f".{name}".endswith(f".{t}") for t in listed)

    @property
    def orients_experts(self) -> bool:
        """Before 0.19, peft takes every fused weight for [experts, in, out]."""
        version = re.findall(r"\d+", str(self.files.config.get("peft_version")))
        return tuple(map(int, version[:2])) >= (0, 19)

    def _setting(self, field: str, patterns: str, target: str) -> float:
        config = self.files.config
        exceptions = (config.get(patterns) or {}).items()
        matches = (v for pattern, v in exceptions if re.fullmatch(rf"(.*\.)?({pattern})", target))
        try:
            value = next(matches, config.get(field))
        except re.error as error:
            raise ValueError(
                f"{self.files.path / _CONFIG}: {patterns} is broken: {error}"
            ) from None
        if not isinstance(value, int | float) or (field == "r" and value <= 0):
            raise ValueError(f"{self.files.path / _CONFIG}: {field} for {target} is {value!r}")
        return value


def open_adapter(source: str) -> Adapter:
    files = open_checkpoint(source, "adapter_model", _CONFIG)
    _check_config(files)
    roles: dict[str, dict[str, Entry]] = {}
    replacements = {}
    for key, entry in files.entries.items():
        name = key.removeprefix("base_model.model.")
        module, found, leaf = name.partition(".lora_")
        if not found:
            replacements[_unwrapped(name)] = entry
        elif role := _ROLES.get(f"lora_{leaf}"):
            roles.setdefault(module, {})[role] = entry
        else:
            raise entry.fault("it is not a part of LoRA or DoRA, and cannot be merged")
    factors = [_pair(module, parts, files.config) for module, parts in roles.items()]
    return Adapter(files, factors, replacements)


def _unwrapped(name: str) -> str:
    return name.replace(".base_layer", "")


def _check_config(files: Checkpoint) -> None:
    config, file = files.config, files.path / _CONFIG
    if not config:
        raise FileNotFoundError(f"{files.path} is not an adapter: it has no {_CONFIG}")
    if config.get("peft_type") != "LORA":
        raise ValueError(f"{file}: peft_type is {config.get('peft_type')}; only LORA can be merged")
    for field in filter(config.get, _UNMERGEABLE):
        raise ValueError(f"{file}: an adapter with {field} cannot be merged")
    if (start := str(config.get("init_lora_weights")).lower()).startswith(_BASE_CHANGING_STARTS):
        raise ValueError(
            f"{file}: init_lora_weights={start} changed the base model; save the adapter with "
            "peft's path_initial_model_for_weight_conversion, or set the field to true if BASE "
            "is the changed model"
        )


def _pair(module: str, parts: dict[str, Entry], config: dict[str, Any]) -> Factors:
    needed = {"a": "lora_A", "b": "lora_B"}
    if config.get("use_dora"):
        needed["magnitude"] = "lora_magnitude_vector"
    for role in sorted(needed.keys() - parts.keys()):
        raise next(iter(parts.values())).fault(f"its {needed[role]} is missing")
    a, b = parts["a"].shape, parts["b"].shape
    if len(a) < 2 or len(b) < 2 or a[0] != math.prod(b[1:]):
        raise parts["b"].fault(f"its shape {list(b)} does not fit lora_A's {list(a)}")
    for role in parts.keys() - {"a", "b"}:
        if math.prod(parts[role].shape) != b[0]:
            raise parts[role].fault(f"it must have {b[0]} values, as lora_B has rows")
    return Factors(_unwrapped(module), **parts)


def floats(entry: Entry) -> Array:
    values = entry.read().astype(np.float32)
    if not is_finite(values):
        raise entry.fault("it holds a NaN or an infinity")
    return values
