"""The names of the calls and of their arguments, as the extension numbers them."""

import enum
import itertools
from typing import Any

from unmoat import _native


class Kind(enum.IntEnum):
    BROADCAST = 1
    SCATTER = 2
    GATHER = 3
    ALL_GATHER = 4
    ALL_TO_ALL = 5
    REDUCE = 6
    ALL_REDUCE = 7
    REDUCE_SCATTER = 8
    BARRIER = 9
    SEND_RECV = 10
    SEND = 11
    RECV = 12
    WAIT = 13


REDUCTIONS = {"sum": 1, "prod": 2, "max": 3, "min": 4, "avg": 5}  # um_reduction
ENGINES = [
    str(name) for name in itertools.takewhile(bool, map(_native.engine_name, itertools.count()))
]


class ArgumentError(ValueError, RuntimeError):
    """A bad argument for which CuPy raises RuntimeError."""


def reduction_of(op: Any, array: Any) -> int:
    if op not in REDUCTIONS:
        raise ArgumentError(f"op is {op!r}; it must be one of {', '.join(REDUCTIONS)}")
    if getattr(dtype := getattr(array, "dtype", None), "itemsize", 0) == 1:
        return _reduction_of_bytes(op, str(dtype).removeprefix("torch."))
    return REDUCTIONS[op]


def _reduction_of_bytes(op: str, dtype: str) -> int:
    """To the library, bool and the small floats are uint8."""
    if dtype.startswith("float") or (dtype, op) == ("bool", "avg"):
        raise TypeError(f"arrays of dtype {dtype} have no {op}")
    return REDUCTIONS["max" if (dtype, op) == ("bool", "sum") else op]


def engine_of(name: str, what: str) -> int:
    if name not in ENGINES:
        raise ValueError(f"{what} is {name!r}; it must be one of {', '.join(ENGINES)}")
    return ENGINES.index(name)
