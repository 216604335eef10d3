"""Runs CuPy's sparse matrices on Unmoat's kernels."""

import threading
from typing import Any

__all__ = ["install", "uninstall"]

_VERSIONS = ("13", "14")

_lock = threading.Lock()
_originals: list[tuple[Any, str, Any]] = []  # each owner, name, and what CuPy had there


def install() -> None:
    """Makes cupyx.cusparse, and so cupyx.scipy.sparse, call our kernels, in every thread."""
    import cupy

    if cupy.__version__.split(".")[0] not in _VERSIONS:
        raise RuntimeError(f"CuPy is {cupy.__version__}; it must be {' or '.join(_VERSIONS)}")
    from unmoat.cupy import _sparse

    with _lock:
        if _originals:
            return
        replacements = _sparse.replacements()
        _originals.extend([(owner, name, vars(owner)[name]) for owner, name, _ in replacements])
        for owner, name, ours in replacements:
            setattr(owner, name, ours)


def uninstall() -> None:
    """Gives CuPy its own functions back. Matrices made meanwhile stay valid."""
    with _lock:
        while _originals:
            setattr(*_originals.pop())
