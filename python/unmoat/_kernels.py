"""Which kernels there are, and which one ran."""

from unmoat import _devices, _native

OPERATIONS = {
    "quantize": _native.quantize_kernel_name,
    "dequantize": _native.dequantize_kernel_name,
    "linear": _native.linear_kernel_name,
}


def kernels(operation: str, device: object = "cpu") -> list[str]:
    """The names that `kernel=` takes for "quantize", "dequantize" or "linear", best first."""
    if operation not in OPERATIONS:
        raise ValueError(f"operation {operation!r} is not one of {', '.join(OPERATIONS)}")
    parsed = _devices.parse(device)
    _native.device_describe(parsed)  # raises, with the reason, if the device is missing
    names: list[str] = []
    while name := OPERATIONS[operation](parsed, len(names)):
        names.append(name)
    return names


def last_kernel() -> str | None:
    """The kernel that this thread's latest operation ran, or None before the first."""
    return _native.last_kernel()
