"""Which devices the plug-in serves. Each is opened at first use: an import touches no driver."""

import torch
from torch import Tensor

from unmoat import _native
from unmoat._bitsandbytes.notice import stand_aside
from unmoat._frameworks.torch import from_torch_device

_verdicts: dict[torch.device, bool] = {}
_reasons_given: set[str] = set()


def serves(tensor: Tensor) -> bool:
    if tensor.is_cpu:
        return True
    verdict = _verdicts.get(tensor.device) if not torch.compiler.is_compiling() else None
    return _open(tensor.device) if verdict is None else verdict


def _open(device: torch.device) -> bool:
    if device not in _verdicts:
        reason = why_not(device)
        _verdicts[device] = reason is None
        # Eight GPUs of one kind make one warning.
        if reason is not None and device.type not in (*_reasons_given, "meta"):
            _reasons_given.add(device.type)
            stand_aside(reason)
    return _verdicts[device]


# torch.compiler.assume_constant_result, which would import the whole compiler.
_open._dynamo_marked_constant = True  # type: ignore[attr-defined]


def why_not(device: torch.device) -> str | None:
    if device.type not in ("cpu", "cuda"):
        return f"the plug-in serves CPU, CUDA and ROCm tensors, not those on {device.type}"
    try:
        _native.device_describe(from_torch_device(device))
    except (_native.Error, ValueError) as error:
        return f"{device} is unavailable: {error}"
    return None
