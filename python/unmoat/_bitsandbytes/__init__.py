"""The plug-in that runs bitsandbytes' operators on our kernels. `hooks` says how to add one."""

import contextlib
import importlib
import os
from collections.abc import Iterator

import torch

from unmoat._bitsandbytes import hooks
from unmoat._bitsandbytes.hooks import calls, declined, served
from unmoat._bitsandbytes.notice import stand_aside
from unmoat._bitsandbytes.version import require_known_version
from unmoat._native import UnsupportedError

__all__ = ["calls", "declined", "disable", "enable", "is_enabled", "register", "served", "switched"]

# The modules of this package that declare hooks.
_MODULES = [
    "blockwise",
    "eight_bit",
    "four_bit",
    "matmul",
    "optimizers",
]


def register() -> None:
    """`enable` for the entry point, which must not raise."""
    if os.environ.get("UNMOAT_BITSANDBYTES") == "0":
        return
    try:
        enable()
    except Exception as error:
        stand_aside(error)


def is_enabled() -> bool:
    return bool(served())


def enable() -> None:
    """Turns the plug-in on, whatever the environment says; or raises, and changes nothing."""
    require_known_version()  # imports bitsandbytes, whose entry point may come here first
    if is_enabled():
        return
    if not hasattr(torch.library, "get_kernel"):
        raise UnsupportedError(f"the plug-in needs PyTorch 2.9 or later, not {torch.__version__}")
    for name in _MODULES:
        importlib.import_module(f"{__name__}.{name}")
    hooks.install()


def disable() -> None:
    """Leaves bitsandbytes as if Unmoat were not installed."""
    importlib.import_module("bitsandbytes")  # or its first import would turn the plug-in on
    hooks.remove()


@contextlib.contextmanager
def switched(on: bool) -> Iterator[None]:
    """For comparisons. No other thread may use bitsandbytes while it switches."""
    importlib.import_module("bitsandbytes")
    restore = enable if is_enabled() else disable
    (enable if on else disable)()
    try:
        yield
    finally:
        restore()
