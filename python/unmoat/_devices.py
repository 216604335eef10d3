"""Devices, by label ("cpu", "cuda:0") and as the library names them."""

import itertools
import re
from typing import Any, TypeAlias

from unmoat import _native

Device: TypeAlias = tuple[int, int]  # back end, index

CPU: Device = (0, 0)
CUDA = 1

BACKENDS = [
    str(name) for name in itertools.takewhile(bool, map(_native.backend_name, itertools.count()))
]

_EVIDENCE = ("only compiled", "run in the simulator", "run on hardware")


def parse(device: object) -> Device:
    match = re.fullmatch(r"([a-z]+)(?::([0-9]+))?", str(device))
    if not match or match[1] not in BACKENDS:
        raise ValueError(
            f"device {device!r} is unknown; it must be {' or '.join(BACKENDS)}, "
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


def survey() -> tuple[list[Device], dict[str, str]]:
    """The devices present, and for each back end that has none the reason. Opens the drivers."""
    present: list[Device] = []
    missing = {}
    for backend, name in enumerate(BACKENDS):
        try:
            present += [(backend, index) for index in range(_native.device_count(backend))]
        except _native.Error as error:
            missing[name] = str(error)
    return present, missing
