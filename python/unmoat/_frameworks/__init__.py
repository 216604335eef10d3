"""Finds an array's framework, without importing one that the program has not."""

import importlib
import sys
from typing import Any

from unmoat._frameworks.base import Framework, View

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
    return _by_type.get(type(array)) or _by_type.setdefault(type(array), _find(array, name))


def optional_view(array: Any, name: str, held: list[Any]) -> View | None:
    """Valid while `held` lives, since it may be the view of a copy."""
    if array is None:
        return None
    framework = framework_of(array, name)
    held.append(framework.viewable(array))
    return framework.view(held[-1], name)


def _find(array: object, name: str) -> Framework:
    for module, kind, ours in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), kind, ())):
            found: Framework = importlib.import_module(f"{__name__}.{ours}").FRAMEWORK
            return found
    raise TypeError(
        f"{name} is a {type(array).__name__}; it must be a NumPy, PyTorch, CuPy, JAX or "
        "unmoat array"
    )
