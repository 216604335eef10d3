"""What the tests of unmoat.jax share."""

import jax
import numpy as np
import pytest

import unmoat as um


@pytest.fixture(autouse=True)
def platform(device):
    """Makes the device JAX's default, with exact dense products."""
    try:
        target = jax.devices(device)[0]
    except RuntimeError as error:
        pytest.skip(f"JAX has no {device}: {error}")
    with jax.default_device(target), jax.default_matmul_precision("highest"):
        yield device


def normal(seed, *shape, dtype="float32"):
    return um.random.Generator(seed).normal(size=shape, dtype=dtype)


def assert_close(found, expected, tolerance=1e-5):
    """For each leaf, in norm."""
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        a, b = np.asarray(a).astype(complex), np.asarray(b).astype(complex)
        assert a.shape == b.shape
        assert np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b)


def assert_same(found, expected):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert np.asarray(a).tobytes() == np.asarray(b).tobytes()


def with_gradients(function, *arguments):
    """The result, and the gradients of a fixed mixture of it, under jit."""

    def both(*arguments):
        y, pull_back = jax.vjp(function, *arguments)
        return y, pull_back(jax.numpy.asarray(normal(99, *y.shape)).astype(y.dtype))

    return jax.jit(both)(*arguments)
