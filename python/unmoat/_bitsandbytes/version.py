"""Which bitsandbytes is imported."""

import functools
import importlib.metadata
import re
from pathlib import Path

from unmoat._native import UnsupportedError

_KNOWN = ("0.49", "0.50")


@functools.cache
def version() -> str:
    """It calls its entry points before it sets `__version__`; metadata may be another copy's."""
    import bitsandbytes

    source = Path(bitsandbytes.__file__)
    text = source.read_bytes() if source.is_file() else b""
    match = re.search(rb"""^__version__ = ["']([\w.+-]+)["']""", text, re.MULTILINE)
    return match[1].decode() if match else importlib.metadata.version("bitsandbytes")


def series() -> str:
    """Such as "0.49"."""
    return ".".join(version().split(".")[:2])


def require_known_version() -> None:
    if series() not in _KNOWN:
        raise UnsupportedError(
            f"the plug-in knows bitsandbytes {' and '.join(_KNOWN)}, not {version()}"
        )
