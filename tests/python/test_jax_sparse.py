"""SpMV and SpMM in unmoat.jax."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse
from jax.experimental.sparse import BCOO, BCSR

import unmoat as um
import unmoat.jax as uj
from jax_support import assert_close, normal, platform, with_gradients  # noqa: F401

DENSE = np.where(normal(0, 30, 20) > 0.8, normal(1, 30, 20), 0)
ENTRIES = np.count_nonzero(DENSE)


@pytest.mark.parametrize("kind", [BCSR, BCOO])
@pytest.mark.parametrize(
    ("shape", "factor"), [((20,), 1), ((20, 3), 1 + 2j)], ids=["spmv", "complex spmm"]
)
def test_padded_products_and_their_gradients_match_the_dense_ones(kind, shape, factor):
    a, x = kind.fromdense(DENSE * factor, nse=ENTRIES + 9), normal(2, *shape) * factor
    leaves, structure = jax.tree.flatten(a)
    product = uj.spmv if len(shape) == 1 else uj.spmm

    def ours(values, x):
        return product(jax.tree.unflatten(structure, [values, *leaves[1:]]), x)

    def dense(values, x):
        return jnp.zeros(DENSE.shape, values.dtype).at[DENSE.nonzero()].set(values[:ENTRIES]) @ x

    poisoned = a.data.at[ENTRIES:].set(np.nan)
    assert_close(with_gradients(ours, poisoned, x), with_gradients(dense, poisoned, x))


@pytest.mark.parametrize("pointers", [[0, 1, 2], [0, 1, 4]], ids=["past the rows", "within a row"])
def test_padding_is_never_read_through(pointers):
    """jax#14536."""
    data, indices = jnp.array([5, 7, np.nan, np.nan]), jnp.array([0, 2, 77, 77])
    csr = BCSR((data, indices, jnp.array(pointers)), shape=(2, 3))
    coo = BCOO((data, jnp.stack([jnp.array([0, 1, 1, 2]), indices], 1)), shape=(2, 3))
    for a in (csr, coo):
        assert jax.jit(uj.spmv)(a, jnp.ones(3)).tolist() == [5, 7]
        assert jax.jit(uj.spmv)(a, jnp.array([np.inf, np.nan, 1])).tolist() == [np.inf, 7]


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_matrices_of_scipy_and_of_unmoat(format):
    theirs, x = scipy.sparse.coo_array(DENSE).asformat(format), normal(2, 20, 4)
    expected = with_gradients(lambda x: DENSE @ x, x)
    for a in (theirs, getattr(um.sparse, f"{format}_array")(theirs)):
        assert_close(with_gradients(lambda x, a=a: uj.spmm(a, x), x), expected)


def test_vmap_and_scan():
    batch, xs = np.stack([DENSE, -DENSE[::-1]]), normal(3, 2, 20)
    expected = np.einsum("bij,bj->bi", batch, xs)
    for kind in (BCSR, BCOO):
        assert_close(jax.vmap(uj.spmv)(kind.fromdense(batch, n_batch=1), xs), expected)
    a = BCSR.fromdense(DENSE)
    each = jax.lax.scan(lambda _, x: (None, uj.spmv(a, x, padded=False)), None, xs)[1]
    assert_close(each, xs @ DENSE.T)


@pytest.mark.parametrize(
    ("a", "x", "error", "cause"),
    [
        (lambda: BCSR.fromdense(DENSE), np.ones(21, "f4"), ValueError, r"must be \[20\]"),
        (lambda: BCOO.fromdense(DENSE.astype("f2")), np.ones(20, "f2"), TypeError, "is float16"),
        (lambda: BCOO.fromdense(DENSE, n_batch=1), np.ones(20, "f4"), ValueError, "1 batch"),
        (lambda: DENSE, np.ones(20, "f4"), TypeError, "a is a ndarray"),
    ],
)
def test_refusals(a, x, error, cause):
    with pytest.raises(error, match=cause):
        uj.spmv(a(), x)
