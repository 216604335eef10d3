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
_OF_THE_OTHER = {
    "cpu_engine": ("channels", "nccl", "staged"),
    "device_engine": ("shared_memory", "mpi"),
}


class ArgumentError(ValueError, RuntimeError):
    """A bad argument for which CuPy raises RuntimeError."""


def reduction_of(op: Any, array: Any) -> int:
    if op not in REDUCTIONS:
        raise ArgumentError(f"op is {op!r}; it must be one of {', '.join(REDUCTIONS)}")
    dtype = _byte_dtype(array)
    return _reduction_of_bytes(op, dtype) if dtype else REDUCTIONS[op]


def check_byte_dtypes(source: Any, target: Any) -> None:
    """The library tells all other dtypes apart."""
    first, second = _byte_dtype(source), _byte_dtype(target)
    if first and second and first != second:
        raise ValueError(f"in_array has dtype {first}, but out_array has {second}")


def _byte_dtype(array: Any) -> str | None:
    dtype = getattr(array, "dtype", None)
    return str(dtype).removeprefix("torch.") if getattr(dtype, "itemsize", 0) == 1 else None


def _reduction_of_bytes(op: str, dtype: str) -> int:
    """To the library, bool and the small floats are uint8."""
    if dtype.startswith("float") or (dtype, op) == ("bool", "avg"):
        raise TypeError(f"arrays of dtype {dtype} have no {op}")
    return REDUCTIONS["max" if (dtype, op) == ("bool", "sum") else op]


def engine_of(name: str, what: str) -> int:
    choices = [engine for engine in ENGINES if engine not in _OF_THE_OTHER[what]]
    if name not in choices:
        raise ValueError(f"{what} is {name!r}; it must be one of {', '.join(choices)}")
    return ENGINES.index(name)
