"""Streams as callers give them: CuPy's, PyTorch's, or an address."""

import sys
from typing import Any


def address_of(stream: Any) -> int:
    address = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(address, int):
        raise TypeError(
            f"stream is a {type(stream).__name__}; it must be a CuPy or PyTorch stream, or an "
            "address"
        )
    return address


def follow(earlier: Any, later: Any) -> bool:
    """Orders `later` after `earlier` where that needs no wait on the host; False if it does."""
    # An address may outlive its stream, and a graph cannot depend on work outside it.
    if isinstance(earlier, int) and earlier:
        return True
    if hasattr(later, "cuda_stream"):
        with sys.modules["torch"].cuda.stream(later):
            if sys.modules["torch"].cuda.is_current_stream_capturing():
                return True
        if hasattr(earlier, "cuda_stream"):
            later.wait_stream(earlier)
            return True
        return False
    if hasattr(later, "ptr"):
        return bool(later.ptr and later.is_capturing())
    return bool(later)
