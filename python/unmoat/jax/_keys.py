"""A key and a position, as the tensors and settings of a generator."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from unmoat._distributions import ALGORITHMS, CONVENTIONS, KEY_WORDS, unsigned
from unmoat._formats import check_choice
from unmoat.jax._calls import array
from unmoat.random import Generator

_OF_IMPLEMENTATION = {"philox4x32": "4x32", "philox2x32": "2x32"}


def generator_of(
    key: Any, position: Any = 0, convention: str | None = None, algorithm: str | None = None
) -> tuple[list[Any], list[int]]:
    """With no key, a generator that is not used."""
    if key is None:
        return [None, None], [0] * 7
    words, own = _words_of(key)
    convention = convention or ("jax" if own else "default")
    check_choice("convention", convention, CONVENTIONS)
    # A seed's key, and the counter, are as outside JAX.
    plain = Generator(key if words is None else 0, convention, algorithm=algorithm or own)
    count = KEY_WORDS[plain._algorithm]
    if words is None:
        words = jnp.asarray(
            np.array([plain._key >> 32 * i & 2**32 - 1 for i in range(count)], np.uint32)
        )
    if words.shape != (count,) or words.dtype != np.uint32:
        raise ValueError(
            f"the key is {words.dtype} {list(words.shape)}; Philox {plain._algorithm} takes one "
            f"key, of {count} uint32"
        )
    fixed, traced = _split_position(position)
    codes = ALGORITHMS[plain._algorithm], CONVENTIONS[convention]
    return [words, traced], [*codes, fixed, plain._counter, 0, 0, 0]


def _words_of(key: Any) -> tuple[Any, str | None]:
    """None for a seed; and the algorithm, if the key is one of JAX's Philox."""
    if isinstance(key, int | np.integer):
        return None, None
    key = array(key, "key")
    if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        return key, None
    return jax.random.key_data(key), _OF_IMPLEMENTATION.get(str(jax.random.key_impl(key)))


def _split_position(position: Any) -> tuple[int, Any]:
    if isinstance(position, int | np.integer):
        return unsigned("position", position, 63), None
    position = array(position, "position")
    if position.shape or not jnp.issubdtype(position.dtype, np.integer):
        raise TypeError(
            f"position is {position.dtype} {list(position.shape)}; it must be an integer"
        )
    high = position >> 32 if position.dtype.itemsize == 8 else jnp.zeros_like(position)
    return 0, jnp.stack([position, high]).astype(np.uint32)
