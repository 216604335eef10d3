"""Which kernels there are, which may be chosen, and which one ran."""

import contextlib
from collections.abc import Callable
from functools import partial

from unmoat import _devices, _native
from unmoat._formats import check_choice

# The functions of unmoat.sparse, and their um_sparse_operation.
_SPARSE = {
    "spmv": 2,
    "spmm": 2,
    "sddmm": 3,
    "add": 4,
    "spgemm": 5,
    "spsolve_triangular": 6,
    "ilu0": 7,
    "ic0": 7,
}

OPERATIONS: dict[str, Callable[[_devices.Device, int], str | None]] = {
    "quantize": _native.quantize_kernel_name,
    "dequantize": _native.dequantize_kernel_name,
    "quantize_blockwise": _native.blockwise_kernel_name,
    "dequantize_blockwise": _native.blockwise_kernel_name,
    "linear": _native.linear_kernel_name,
    "int8.quantize": _native.int8_codec_kernel_name,
    "int8.dequantize": _native.int8_codec_kernel_name,
    "int8.matmul": _native.int8_linear_kernel_name,
    "int8.linear": _native.int8_linear_kernel_name,
    "route": _native.route_kernel_name,
    "grouped_linear": _native.grouped_linear_kernel_name,
    "moe": _native.moe_kernel_name,
    "decoder.rms_norm": _native.decoder_kernel_name,
    "decoder.gated_silu": _native.decoder_kernel_name,
    "decoder.rotate_heads": _native.decoder_kernel_name,
    "random": _native.random_kernel_name,
    "cov": _native.covariance_kernel_name,
    "corrcoef": _native.covariance_kernel_name,
    **{
        f"sparse.{name}": partial(_native.sparse_kernel_name, code)
        for name, code in _SPARSE.items()
    },
}


def kernels(operation: str, device: object = "cpu") -> list[str]:
    """The names that `kernel=` takes in the function named `operation`, best first."""
    check_choice("operation", operation, OPERATIONS)
    parsed = _devices.parse(device)
    _native.device_describe(parsed)  # raises, with the reason, if the device is missing
    names: list[str] = []
    while name := OPERATIONS[operation](parsed, len(names)):
        names.append(name)
    return names


def allow_8bit_activations(allowed: bool = True) -> contextlib.AbstractContextManager[object]:
    """Lets the CPU's forward products round activations to 8 bits, for an error of about 1%.

    It holds for all threads from now on, or as a context manager until the block ends.
    """
    if not isinstance(allowed, bool):
        raise TypeError(f"allowed is a {type(allowed).__name__}; it must be True or False")
    undo = contextlib.ExitStack()
    undo.callback(_native.allow_8bit_activations, _native.allow_8bit_activations(allowed))
    return undo


def last_kernel() -> str | None:
    """The kernel that this thread's latest operation ran, or None before the first."""
    return _native.last_kernel()
