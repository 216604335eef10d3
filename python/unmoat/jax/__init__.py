"""Unmoat's operations for JAX, under jit, grad, vmap, scan and shard_map.

Importing this makes unmoat.Quantized a pytree.
"""

from unmoat._quantized import Quantized
from unmoat.jax import random
from unmoat.jax._calls import TARGETS, export_checks
from unmoat.jax._codecs import cast, dequantize, from_elements, quantize, to_elements
from unmoat.jax._experts import grouped_linear, moe, route
from unmoat.jax._linear import linear
from unmoat.jax._sparse import spmm, spmv

__all__ = [
    "TARGETS",
    "Quantized",
    "cast",
    "dequantize",
    "export_checks",
    "from_elements",
    "grouped_linear",
    "linear",
    "moe",
    "quantize",
    "random",
    "route",
    "spmm",
    "spmv",
    "to_elements",
]
