"""The device that a command runs on."""

import argparse
import sys

import torch

from unmoat import _devices, _native
from unmoat._cli import one_line
from unmoat._frameworks.torch import from_torch_device, to_torch_device


def _default_device() -> _devices.Device:
    """PyTorch's first GPU, if we can use it."""
    if not torch.cuda.is_available():
        return _devices.CPU
    device = from_torch_device("cuda")
    try:
        _native.device_describe(device)
    except (_native.Error, _native.UnsupportedError) as error:
        print(f"unmoat: using the CPU: {one_line(error)}", file=sys.stderr)
        return _devices.CPU
    return device


def choose_device(arguments: argparse.Namespace) -> torch.device:
    """Applies --device and --threads."""
    if arguments.threads:
        torch.set_num_threads(arguments.threads)  # we share PyTorch's pool
    if arguments.device is not None:
        device = from_torch_device(arguments.device)
        _native.device_describe(device)  # raises, with the reason, if it is missing
    else:
        device = _default_device()
    chosen = to_torch_device(device)
    if chosen.type == "cuda":
        if not torch.cuda.is_available():
            raise ValueError(f"PyTorch {torch.__version__} cannot use {chosen}; try --device cpu")
        torch.cuda.set_device(chosen)
        # cuDNN plans attention anew for each length, and the first model timed would pay for it.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return chosen


def wait(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
