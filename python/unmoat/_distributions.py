"""Checked distributions and Philox's variants, for unmoat.random and unmoat.jax.random."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from unmoat import _dtypes
from unmoat._formats import Shape, sizes

ALGORITHMS = {"4x32": 0, "2x32": 1, "4x64": 2, "2x64": 3}  # um_random_algorithm
KEY_WORDS = {"4x32": 2, "2x32": 1, "4x64": 4, "2x64": 2}  # of 32 bits; a counter has twice as many
CONVENTIONS = {"default": 0, "numpy": 0, "jax": 1}  # um_random_convention

_BITS, _UNIFORM, _NORMAL, _INTEGERS, _BERNOULLI = range(1, 6)  # um_random_kind
_SCALED = 1
_FLOATS = (*_dtypes.FLOATS, "float64")
_INTEGER_DTYPES = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))


class Distribution(NamedTuple):
    """um_distribution's fields."""

    kind: int
    flags: int = 0
    offset: float = 0.0
    scale: float = 1.0
    probability: float = 0.0
    lowest: int = 0
    highest: int = 0


class Draw(NamedTuple):
    distribution: Distribution
    dtype: str

    @property
    def is_wide(self) -> bool:
        """Whether each element takes 64 bits."""
        return self.distribution.kind == _INTEGERS or self.dtype.endswith("64")


def integer(name: str, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is a {type(value).__name__}; it must be an integer")
    return operator.index(value)


def unsigned(name: str, value: Any, bits: int) -> int:
    number = integer(name, value)
    if not 0 <= number < 2**bits:
        raise ValueError(f"{name}={number} must be at least 0 and below 2^{bits}")
    return number


def shape_of(size: Any) -> Shape:
    shape = sizes((size,) if np.ndim(size) == 0 else size)
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {list(shape)} has a negative size")
    return shape


def _dtype(dtype: Any, allowed: tuple[str, ...]) -> str:
    name = _dtypes.name_of(dtype)
    if name not in allowed:
        raise TypeError(f"dtype is {name}; it must be one of {', '.join(allowed)}")
    return name


def _number(name: str, value: Any) -> float:
    if np.ndim(value) or not hasattr(value, "__float__"):
        raise TypeError(f"{name} is a {type(value).__name__}; it must be one number")
    if not math.isfinite(value):
        raise ValueError(f"{name}={value} is not finite")
    return float(value)


def bits(dtype: Any) -> Draw:
    return Draw(Distribution(_BITS), _dtype(dtype, _INTEGER_DTYPES))


def uniform(low: Any, high: Any, dtype: Any) -> Draw:
    low, high = _number("low", low), _number("high", high)
    if high < low:
        raise ValueError(f"high={high} is below low={low}")
    return Draw(Distribution(_UNIFORM, _SCALED, low, high - low), _dtype(dtype, _FLOATS))


def normal(loc: Any, scale: Any, dtype: Any) -> Draw:
    loc, scale = _number("loc", loc), _number("scale", scale)
    if scale < 0:
        raise ValueError(f"scale={scale} is negative")
    return Draw(Distribution(_NORMAL, _SCALED, loc, scale), _dtype(dtype, _FLOATS))


def integers(low: Any, high: Any, dtype: Any, endpoint: bool) -> Draw:
    name = _dtype(dtype, _INTEGER_DTYPES)
    low, high = (0, low) if high is None else (low, high)
    lowest, highest = integer("low", low), integer("high", high) - (not endpoint)
    if highest < lowest:
        raise ValueError(f"there is no integer from low={low} to high={high}")
    if lowest < np.iinfo(name).min or highest > np.iinfo(name).max:
        raise ValueError(f"integers from {lowest} to {highest} do not fit {name}")
    return Draw(Distribution(_INTEGERS, lowest=lowest, highest=highest), name)


def bernoulli(p: Any) -> Draw:
    p = _number("p", p)
    if not 0 <= p <= 1:
        raise ValueError(f"p={p} is not from 0 to 1")
    return Draw(Distribution(_BERNOULLI, probability=p), "bool")
