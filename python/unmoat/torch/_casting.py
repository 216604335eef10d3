"""Keeps casts such as `.half()` away from codes and scales."""

from collections.abc import Callable, Sequence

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
