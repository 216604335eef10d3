"""Quantises a NumPy matrix and multiplies by it, with no other framework."""

import numpy as np

import unmoat as um

rng = np.random.default_rng(0)
weight = rng.standard_normal((512, 1024), np.float32)
x = rng.standard_normal((4, 1024), np.float32)

q = um.quantize(weight, "nf4", nested=True)
y = um.linear(x, q)

exact = x @ weight.T
print(f"{weight.nbytes} bytes became {q.nbytes}")
print(f"kernel: {um.last_kernel()}")
print(f"error from quantising: {np.linalg.norm(y - exact) / np.linalg.norm(exact):.1%}")
