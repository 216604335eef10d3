"""Finds an array's framework, without importing one that the program has not."""

import importlib
import sys
from typing import Any

from unmoat._devices import Device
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


def is_torch_tensor(array: object) -> bool:
    """For code that torch.compile traces. Given sys.modules it would copy it, and fail if that set
    off an import."""
    return hasattr(array, "is_nested")


def needs_gradient(array: Any) -> bool:
    return is_torch_tensor(array) and array.requires_grad and sys.modules["torch"].is_grad_enabled()


def refuse_gradient(array: Any, name: str, refuser: str = "this") -> None:
    if needs_gradient(array):
        raise TypeError(f"{name} requires grad, and {refuser} has no gradients; detach() it")


def optional_view(array: Any, name: str, held: list[Any]) -> View | None:
    """Valid while `held` lives, since it may be the view of a copy."""
    if array is None:
        return None
    framework = framework_of(array, name)
    held.append(framework.viewable(array))
    return framework.view(held[-1], name)


def current_gpu() -> Device | None:
    """That of CuPy if it is imported, or of PyTorch if that has begun to use one."""
    devices = (_load(ours).current_device() for ours in ("cupy", "torch") if ours in sys.modules)
    return next(filter(None, devices), None)


def _load(ours: str) -> Framework:
    found: Framework = importlib.import_module(f"{__name__}.{ours}").FRAMEWORK
    return found


def _find(array: object, name: str) -> Framework:
    for module, kind, ours in _KINDS:
        if isinstance(array, getattr(sys.modules.get(module), kind, ())):
            return _load(ours)
    raise TypeError(
        f"{name} is a {type(array).__name__}; it must be a NumPy, PyTorch, CuPy, JAX or "
        "unmoat array"
    )
