"""4-bit and 8-bit layers for PyTorch, and their way into transformers."""

import unmoat.distributed.torch  # noqa: F401  (registers the back end)
from unmoat.torch import optim
from unmoat.torch._experts import PackedExperts
from unmoat.torch._int8_linear import Linear8bitLt
from unmoat.torch._linear import Linear4bit
from unmoat.torch._models import install, load, quantize_model

__all__ = [
    "Linear4bit",
    "Linear8bitLt",
    "PackedExperts",
    "install",
    "load",
    "optim",
    "quantize_model",
]
