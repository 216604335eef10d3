"""Finds an array's framework, without importing one that the program has not."""

import importlib
import sys

from unmoat._frameworks.base import Framework

# The module and class of each kind of array, and our module for it.
_KINDS = (
    ("numpy", "ndarray", "numpy"),
    ("torch", "Tensor", "torch"),
    ("cupy", "ndarray", "cupy"),
    ("jax", "Array", "jax"),
    ("unmoat", "Array", "own"),
)

_by_type: dict[type, Framework] = {}


def framework_of(array: object, name: str) -> Framework:
    if type(array) not in _by_type:
        _by_type[type(array)] = _find(array, name)
    return _by_type[type(array)]


def _find(array: object, name: str) -> Framework:
    for module, kind, ours in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), kind, ())):
            found: Framework = importlib.import_module(f"{__name__}.{ours}").FRAMEWORK
            return found
    raise TypeError(
        f"{name} is a {type(array).__name__}; it must be a NumPy, PyTorch, CuPy, JAX or "
        "unmoat array"
    )
