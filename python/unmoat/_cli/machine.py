"""The device that a command runs on."""

import argparse

import torch

from unmoat import _devices, _native


def choose_device(arguments: argparse.Namespace) -> torch.device:
    """Applies --device and --threads."""
    if arguments.threads:
        torch.set_num_threads(arguments.threads)  # we share PyTorch's pool
    if arguments.device is not None:
        device = _devices.parse(arguments.device)
        _native.device_describe(device)  # raises, with the reason, if it is missing
    elif torch.cuda.is_available():
        device = _devices.survey()[0][:2][-1]  # the first GPU, if we can use one
    else:
        device = _devices.CPU
    chosen = torch.device(_devices.label(device))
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
