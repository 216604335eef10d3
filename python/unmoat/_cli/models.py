"""Facts about a running model, for the commands that generate text."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from torch import nn

import unmoat as um
from unmoat.torch import Linear4bit


def weight_bytes(model: nn.Module) -> int:
    return sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers()))


@contextlib.contextmanager
def watch_kernels(model: nn.Module) -> Iterator[dict[int, set[str]]]:
    """Collects the kernels that the model's layers run, by the number of tokens in the call."""
    seen: dict[int, set[str]] = defaultdict(set)

    def note(layer: nn.Module, inputs: Any, output: Any) -> None:
        seen[math.prod(output.shape[:-1])].add(str(um.last_kernel()))

    hooks = [m.register_forward_hook(note) for m in model.modules() if isinstance(m, Linear4bit)]
    try:
        yield seen
    finally:
        for hook in hooks:
            hook.remove()
