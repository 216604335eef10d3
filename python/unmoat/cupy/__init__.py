"""Runs CuPy's sparse matrices and collectives on Unmoat."""

import sys
import threading
from types import ModuleType
from typing import Any

from unmoat.cupy import _distributed, _import_watch

__all__ = ["install", "uninstall"]

_VERSIONS = ("13", "14")

_lock = threading.RLock()
_originals: list[tuple[Any, str, Any]] = []  # each owner, name, and what CuPy had there
_timeout = 300.0


def _replace(replacements: list[tuple[Any, str, Any]]) -> None:
    _originals.extend([(owner, name, vars(owner)[name]) for owner, name, _ in replacements])
    for owner, name, ours in replacements:
        setattr(owner, name, ours)


def _cover_distributed(module: ModuleType) -> None:
    with _lock:
        if _originals:
            _replace(_distributed.replacements(module, lambda: _timeout))


_watch = _import_watch.ImportWatch(_cover_distributed)


def install(*, timeout: float | None = None) -> None:
    """Makes cupyx.cusparse, cupyx.scipy.sparse and cupyx.distributed call us, in every thread.

    `timeout` bounds each wait of the communicators made afterwards; it starts at 300 seconds.
    """
    global _timeout
    import cupy

    if cupy.__version__.split(".")[0] not in _VERSIONS:
        raise RuntimeError(f"CuPy is {cupy.__version__}; it must be {' or '.join(_VERSIONS)}")
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout is {timeout}; it must be more than 0 seconds")
    from unmoat.cupy import _sparse

    with _lock:
        _timeout = timeout or _timeout
        if _originals:
            return
        _replace(_sparse.replacements())
        if module := sys.modules.get(_import_watch.NAME):
            _cover_distributed(module)
        else:
            sys.meta_path.insert(0, _watch)


def uninstall() -> None:
    """Gives CuPy its own functions back. Matrices and communicators made meanwhile stay valid."""
    with _lock:
        if _watch in sys.meta_path:
            sys.meta_path.remove(_watch)
        while _originals:
            setattr(*_originals.pop())
