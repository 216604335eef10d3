"""bitsandbytes' optimizers, with its arguments and state dicts, on our kernels.

The Paged names are the same classes: their state is ordinary memory on the parameter's device.
"""

from unmoat.torch.optim._manager import GlobalOptimManager
from unmoat.torch.optim._rules import LAMB, LARS, SGD, Adagrad, Adam, AdamW, AdEMAMix, Lion, RMSprop

__all__ = [
    "LAMB",
    "LARS",
    "SGD",
    "AdEMAMix",
    "AdEMAMix8bit",
    "AdEMAMix32bit",
    "Adagrad",
    "Adagrad8bit",
    "Adagrad32bit",
    "Adam",
    "Adam8bit",
    "Adam32bit",
    "AdamW",
    "AdamW8bit",
    "AdamW32bit",
    "GlobalOptimManager",
    "LAMB8bit",
    "LAMB32bit",
    "LARS8bit",
    "LARS32bit",
    "Lion",
    "Lion8bit",
    "Lion32bit",
    "PagedAdEMAMix",
    "PagedAdEMAMix8bit",
    "PagedAdEMAMix32bit",
    "PagedAdam",
    "PagedAdam8bit",
    "PagedAdam32bit",
    "PagedAdamW",
    "PagedAdamW8bit",
    "PagedAdamW32bit",
    "PagedLion",
    "PagedLion8bit",
    "PagedLion32bit",
    "RMSprop",
    "RMSprop8bit",
    "RMSprop32bit",
    "SGD8bit",
    "SGD32bit",
]


class Adam8bit(Adam):
    _bits = 8


class Adam32bit(Adam):
    _bits = 32


class AdamW8bit(AdamW):
    _bits = 8


class AdamW32bit(AdamW):
    _bits = 32


class AdEMAMix8bit(AdEMAMix):
    _bits = 8


class AdEMAMix32bit(AdEMAMix):
    _bits = 32


class Lion8bit(Lion):
    _bits = 8


class Lion32bit(Lion):
    _bits = 32


class SGD8bit(SGD):
    _bits = 8


class SGD32bit(SGD):
    _bits = 32


class RMSprop8bit(RMSprop):
    _bits = 8


class RMSprop32bit(RMSprop):
    _bits = 32


class Adagrad8bit(Adagrad):
    _bits = 8


class Adagrad32bit(Adagrad):
    _bits = 32


class LAMB8bit(LAMB):
    _bits = 8


class LAMB32bit(LAMB):
    _bits = 32


class LARS8bit(LARS):
    _bits = 8


class LARS32bit(LARS):
    _bits = 32


PagedAdam = Adam
PagedAdam8bit = Adam8bit
PagedAdam32bit = Adam32bit
PagedAdamW = AdamW
PagedAdamW8bit = AdamW8bit
PagedAdamW32bit = AdamW32bit
PagedAdEMAMix = AdEMAMix
PagedAdEMAMix8bit = AdEMAMix8bit
PagedAdEMAMix32bit = AdEMAMix32bit
PagedLion = Lion
PagedLion8bit = Lion8bit
PagedLion32bit = Lion32bit
