"""Devices, by label ("cpu", "cuda:0") and as the library names them."""

import itertools
import re
import sys
from typing import Any, TypeAlias

from unmoat import _native

Device: TypeAlias = tuple[int, int]  # back end, index

CPU: Device = (0, 0)
CUDA, HIP = 1, 2

BACKENDS = [
    str(name) for name in itertools.takewhile(bool, map(_native.backend_name, itertools.count()))
]

_EVIDENCE = ("only compiled", "run in the simulator", "run on hardware")


def parse(device: object) -> Device:
    """A string names our back end; a torch.device means what it does to PyTorch."""
    if isinstance(device, getattr(sys.modules.get("torch"), "device", ())):
        from unmoat._frameworks.torch import from_torch_device

        return from_torch_device(str(device))
    match = re.fullmatch(r"([a-z]+)(?::([0-9]+))?", str(device))
    if not match or match[1] not in BACKENDS:
        raise ValueError(
            f"device {device!r} is unknown; it must be one of {', '.join(BACKENDS)}, "
            "with an optional index as in 'cuda:0'"
        )
    return BACKENDS.index(match[1]), int(match[2] or 0)


def label(device: Device) -> str:
    return "cpu" if device == CPU else f"{BACKENDS[device[0]]}:{device[1]}"


def describe(device: Device) -> dict[str, Any]:
    info = _native.device_describe(device)
    return {
        "device": label(device),
        **info,
        "evidence": _EVIDENCE[info["evidence"]],
        "features": info["features"].split(),
    }
