"""A small program for each XLA target. Run this file to store those that are not stored yet."""

from pathlib import Path

import jax
import numpy as np
from jax.experimental.sparse import BCOO, BCSR

import unmoat as um
import unmoat.jax as uj
from jax_support import normal

FOLDER = Path(__file__).parents[1] / "fixtures" / "exports"


def gradient(function, *operands):
    return jax.grad(lambda given: (function(*given) ** 2).sum())(operands)


def programs():
    """By target: a function, and its arguments."""
    w, x, bias = normal(0, 8, 64), normal(1, 3, 64), normal(2, 8)
    q, logits, ids = um.quantize(w, nested=True), normal(3, 3, 4), np.array([[0, 1]] * 3, "i4")
    layer = (
        um.quantize(normal(4, 2, 64, 64) / 8, "mxfp4"),
        um.quantize(normal(5, 2, 64, 32), "mxfp4"),
    )
    mixed, biases = (x, ids, normal(6, 3, 2), *layer), (normal(7, 2, 64), normal(8, 2, 64))
    csr, coo = (kind.fromdense(np.where(w > 1, w, 0)) for kind in (BCSR, BCOO))
    key = np.array([1, 2], "u4")

    def encode(w, key):
        stochastic = uj.quantize(w, "nvfp4", tensor_scale=0.5, rounding="stochastic", seed=key)
        return uj.quantize(w, nested=True), stochastic

    def draw(key):
        return (
            uj.random.uniform(key, 9, minval=-2, maxval=3, position=key[0]),
            uj.random.randint(key, 9, -5, 70, position=3, algorithm="2x64"),
            uj.random.bernoulli(key, 0.4, 9, convention="jax"),
            uj.random.normal(key, 9),
        )

    def by_rows(data, indices, pointers, x):
        return uj.spmm(BCSR((data, indices, pointers), shape=w.shape), x)

    def by_entries(data, indices, x):
        return gradient(lambda data: uj.spmv(BCOO((data, indices), shape=w.shape), x), data)

    return {
        "unmoat_quantize_v1": (encode, (w, key)),
        "unmoat_dequantize_v1": (uj.dequantize, (q,)),
        "unmoat_cast_v1": (lambda w: uj.cast(uj.cast(w, "float4_e2m1fn"), "float32"), (w,)),
        "unmoat_linear_v1": (uj.linear, (x, q, bias)),
        "unmoat_linear_backward_v1": (lambda x, q: gradient(lambda x: uj.linear(x, q), x), (x, q)),
        "unmoat_route_v1": (lambda logits: uj.route(logits, 2), (logits,)),
        "unmoat_route_backward_v1": (lambda z: gradient(lambda z: uj.route(z, 2)[1], z), (logits,)),
        "unmoat_grouped_linear_v1": (uj.grouped_linear, (x, ids, layer[0], biases[0])),
        "unmoat_grouped_linear_backward_v1": (
            lambda x, *rest: gradient(lambda x: uj.grouped_linear(x, *rest), x),
            (x, ids, layer[0]),
        ),
        "unmoat_moe_v1": (lambda *given: uj.moe(*given, alpha=1.5, limit=2), (*mixed, *biases)),
        "unmoat_moe_backward_v1": (
            lambda x, ids, gammas, *rest: gradient(
                lambda x, g: uj.moe(x, ids, g, *rest), x, gammas
            ),
            mixed,
        ),
        "unmoat_sparse_multiply_v1": (by_rows, (csr.data, csr.indices, csr.indptr, x.T)),
        "unmoat_sparse_sample_v1": (by_entries, (coo.data, coo.indices, x[0])),
        "unmoat_random_v1": (draw, (key,)),
    }


def export(function, *arguments):
    options = {"platforms": ("cpu", "cuda", "rocm"), "disabled_checks": uj.export_checks()}
    return jax.export.export(jax.jit(function), **options)(*arguments)


def store(target, function, arguments):
    arrays = {"module": np.frombuffer(export(function, *arguments).serialize(), np.uint8)}
    for role, tree in (("input", arguments), ("output", jax.jit(function)(*arguments))):
        arrays |= {f"{role}{i:02}": leaf for i, leaf in enumerate(jax.tree.leaves(tree))}
    np.savez_compressed(FOLDER / target, **arrays)


if __name__ == "__main__":
    # A module would otherwise hold the paths of the files that made it.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    for target, program in programs().items():
        if not (FOLDER / f"{target}.npz").exists():
            store(target, *program)
            print("stored", target)
