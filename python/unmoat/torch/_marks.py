"""What transformers, peft and accelerate read from a model to learn that it is quantised."""

import functools
import sys
from typing import Any

from torch import nn
from transformers.modeling_utils import ModuleUtilsMixin
from transformers.quantizers.base import HfQuantizer

from unmoat.torch._dense import holds_packed, weight_counts
from unmoat.torch._expert_loader import write_record
from unmoat.torch._models import register_with_peft

_FLAGS = ("is_loaded_in_4bit", "is_loaded_in_8bit")


def mark_4bit(model: Any) -> None:
    _mark(model, "is_loaded_in_4bit")


def mark_8bit(model: Any) -> None:
    _mark(model, "is_loaded_in_8bit")


def _mark(model: Any, flag: str) -> None:
    """Without the flag, peft's prepare_model_for_kbit_training skips gradient checkpointing."""
    if not holds_packed(model):
        return
    _count_weights()
    setattr(model, flag, True)
    if "peft" in sys.modules:
        register_with_peft()


def unmark(model: Any) -> None:
    """For a model that has been decoded."""
    for flag in _FLAGS:
        vars(model).pop(flag, None)
    HfQuantizer.remove_quantization_config(None, model)
    write_record(model)


@functools.cache
def _count_weights() -> None:
    """transformers imports bitsandbytes to count a flagged model, and knows only its layers."""
    count_elements = ModuleUtilsMixin.num_parameters

    @functools.wraps(count_elements)
    def num_parameters(
        self: Any, only_trainable: bool = False, exclude_embeddings: bool = False
    ) -> int:
        if not holds_packed(self):
            return int(count_elements(self, only_trainable, exclude_embeddings))
        counts = weight_counts(self)
        if exclude_embeddings:
            counts |= {id(m.weight): 0 for m in self.modules() if isinstance(m, nn.Embedding)}
        counted = (p for p in self.parameters() if p.requires_grad or not only_trainable)
        return sum(counts.get(id(p), p.numel()) for p in counted)

    ModuleUtilsMixin.num_parameters = num_parameters
