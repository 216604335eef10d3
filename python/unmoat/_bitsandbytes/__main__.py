"""Prints, as JSON for `unmoat doctor`, what a program gets that imports bitsandbytes."""

import importlib
import json

import torch

from unmoat._bitsandbytes import devices, notice, served

bitsandbytes = importlib.import_module("bitsandbytes")
unregistered = "its entry point is not installed; install Unmoat with pip"
reason = None if served() else next(iter(notice.reasons), unregistered)
gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
report = {
    "version": bitsandbytes.__version__,
    "served": served(),
    "reason": reason,
    "devices": {str(d): devices.why_not(d) or "served" for d in (torch.device("cpu"), *gpus)},
}
print(f"\n{json.dumps(report)}")
