"""How the calls of sparse.h are made: dense operands, analyses, and pivots."""

from collections.abc import Callable
from typing import Any

import numpy as np

from unmoat import _native
from unmoat._frameworks import framework_of
from unmoat._frameworks.base import View


class Analysis:
    """um_sparse_analysis and its memory. It is ready in the order of the stream that made it."""

    __slots__ = ("entries", "memory", "state")

    def __init__(self, operation: Callable[..., int], operands: tuple[Any, ...], like: Any) -> None:
        framework = framework_of(like, "an operand")
        device = framework.view(like, "an operand")[1]
        self.state = _native.sparse_analysis()
        arguments = (*operands, self.state, framework.stream(device), None)
        needed = operation(*arguments, 0, 0)  # with no memory yet, this only plans
        size = _native.sparse_analysis_sizes(self.state)[0]
        self.memory = framework.empty(like, (max(size, 1),), "uint8")
        _native.sparse_analysis_place(self.state, framework.view(self.memory, "the analysis")[0])
        framework.run_with_workspace(
            operation, arguments, like, needed or operation(*arguments, 0, 0)
        )
        framework.finish(device)
        self.entries = _native.sparse_analysis_sizes(self.state)[1]


class PivotError(np.linalg.LinAlgError):
    """A solve or a factorisation met a pivot that it cannot use, in `row`. It is a ValueError."""

    def __init__(self, message: str, row: int = -1) -> None:
        super().__init__(message)
        self.row = row


def new_pivot(like: Any) -> Any:
    return framework_of(like, "data").empty(like, (1,), "int64")


def failed_row(pivot: Any) -> int:
    """What a solve or a factorisation left in `pivot`: a row, or -1. Waits for the stream."""
    return int(framework_of(pivot, "pivot").to_numpy(pivot)[0])


def input_view(array: Any, name: str) -> tuple[View, Any]:
    """The view, and what must live while it is used."""
    framework = framework_of(array, name)
    held = framework.viewable(array)
    return framework.view(held, name), held


def output_view(array: Any, name: str) -> View:
    framework = framework_of(array, name)
    if not framework.writable(array):
        raise ValueError(f"{name} cannot be written: it is read-only, misaligned or a lazy view")
    framework.note_write(array)
    return framework.view(array, name)


def reversed_view(view: View) -> View:
    """The transpose of a vector or a matrix."""
    address, device, dtype, shape, strides = view
    if strides is None and len(shape) == 2:
        strides = (shape[1], 1)
    return address, device, dtype, shape[::-1], strides and strides[::-1]


def run(
    operation: Callable[..., int], like: Any, view: View, kernel: str | None, *operands: Any
) -> None:
    """On the current stream of the framework of `like`, whose view is `view`."""
    framework_of(like, "an operand").run(operation, operands, like, view[1], kernel)
