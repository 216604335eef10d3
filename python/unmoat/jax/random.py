"""Random numbers under jit, with jax.random's arguments and unmoat.random's streams.

`key` is a JAX key, its uint32 words, or an integer seed. Every function also takes:

- `position`, an integer that may be traced: where in the stream to start.
- `convention` and `algorithm`, as unmoat.random.Generator does. A key of JAX's Philox has the "jax"
  convention unless told, and so gives the bits and the uniforms in [0, 1) that jax.random does.

Bounds and probabilities are plain numbers.
"""

from typing import Any

import jax

from unmoat import _distributions, _dtypes
from unmoat._distributions import Draw
from unmoat.jax._calls import Result, call
from unmoat.jax._keys import generator_of

__all__ = ["bernoulli", "bits", "normal", "randint", "uniform"]

_STREAM_KEYWORDS = ("position", "convention", "algorithm")


def bits(key: Any, shape: Any = (), dtype: Any = "uint32", **stream: Any) -> Any:
    return _draw(key, shape, _distributions.bits(dtype), stream)


def uniform(
    key: Any,
    shape: Any = (),
    dtype: Any = "float32",
    minval: float = 0.0,
    maxval: float = 1.0,
    **stream: Any,
) -> Any:
    return _draw(key, shape, _distributions.uniform(minval, maxval, _held(dtype)), stream)


def normal(key: Any, shape: Any = (), dtype: Any = "float32", **stream: Any) -> Any:
    return _draw(key, shape, _distributions.normal(0, 1, _held(dtype)), stream)


def randint(
    key: Any, shape: Any, minval: int, maxval: int, dtype: Any = "int32", **stream: Any
) -> Any:
    return _draw(key, shape, _distributions.integers(minval, maxval, _held(dtype), False), stream)


def bernoulli(key: Any, p: float = 0.5, shape: Any = (), **stream: Any) -> Any:
    return _draw(key, shape, _distributions.bernoulli(p), stream)


def _held(dtype: Any) -> Any:
    """Python's float and int stand for JAX's widest."""
    return jax.dtypes.canonicalize_dtype(dtype) if dtype is float or dtype is int else dtype


def _draw(key: Any, shape: Any, draw: Draw, stream: dict[str, Any]) -> Any:
    if key is None:
        raise TypeError("key is None; it must be a JAX key or an integer seed")
    if _dtypes.name_of(jax.dtypes.canonicalize_dtype(draw.dtype)) != draw.dtype:
        raise TypeError(f"dtype is {draw.dtype}, which needs jax_enable_x64")
    for keyword in stream:
        if keyword not in _STREAM_KEYWORDS:
            raise TypeError(
                f"unknown keyword {keyword!r}; a stream takes {', '.join(_STREAM_KEYWORDS)}"
            )
    state, settings = generator_of(key, **stream)
    out = Result(_distributions.shape_of(() if shape is None else shape), draw.dtype)
    return call("random_v1", [*state, out], [*settings, *draw.distribution])[0]
