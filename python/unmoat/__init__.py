"""Fast 4-bit and sparse kernels for NumPy, PyTorch, CuPy and JAX arrays."""

from unmoat import decoder, distributed, int8, random, sparse
from unmoat._array import Array
from unmoat._blockwise import dequantize_blockwise, quantize_blockwise
from unmoat._conversions import cast, swizzle_scales, unswizzle_scales
from unmoat._experts import grouped_linear, moe, route
from unmoat._kernels import allow_8bit_activations, kernels, last_kernel
from unmoat._native import DeviceWarning, Error, UnsupportedError
from unmoat._native import version as __version__
from unmoat._operations import dequantize, linear, quantize, to_device
from unmoat._quantized import Quantized
from unmoat._statistics import corrcoef, cov

__all__ = [
    "Array",
    "DeviceWarning",
    "Error",
    "Quantized",
    "UnsupportedError",
    "__version__",
    "allow_8bit_activations",
    "cast",
    "corrcoef",
    "cov",
    "decoder",
    "dequantize",
    "dequantize_blockwise",
    "distributed",
    "grouped_linear",
    "int8",
    "kernels",
    "last_kernel",
    "linear",
    "moe",
    "quantize",
    "quantize_blockwise",
    "random",
    "route",
    "sparse",
    "swizzle_scales",
    "to_device",
    "unswizzle_scales",
]
