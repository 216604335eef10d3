"""How codes and scales are moved and loaded, and kept from casts such as `.half()`."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


def sparing(
    packed: Sequence[Tensor | None], fn: Callable[[Tensor], Tensor]
) -> Callable[[Tensor], Tensor]:
    """`fn` of Module._apply, except that it only moves the tensors in `packed`."""

    def apply(tensor: Tensor) -> Tensor:
        if any(tensor is part for part in packed):
            probe = fn(tensor.new_empty(0))
            if probe.dtype is not tensor.dtype:
                return tensor.to(probe.device)
        return fn(tensor)

    return apply


def copy_into(old: Tensor | None, new: Tensor | None) -> Any:
    if new is None:
        return None
    if old is None or (old.shape, old.dtype) != (new.shape, new.dtype):
        with torch.inference_mode(False):
            return new.detach().clone()
    with torch.no_grad():
        return old.copy_(new)


def names_a_device(fn: Callable[[Tensor], Tensor]) -> bool:
    """Tells `.to(device)` from `.half()` and `.to_empty()`: only it copies a meta tensor's data."""
    try:
        fn(torch.empty(1, device="meta"))
    except RuntimeError as error:
        return isinstance(error, NotImplementedError)
    return False
