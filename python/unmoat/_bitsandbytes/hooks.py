"""The two ways into bitsandbytes: a kernel for its operator, and a wrapper for its function.

    @operator("dequantize_4bit.out")
    def dequantize_into(A, absmax, ...): ...

    @wrapper("matmul_4bit", "autograd._functions.matmul_4bit")
    def matmul_4bit(A, B, quant_state, out=None, bias=None): ...

A hook declines a call, before it writes anything, by returning NotImplemented or by raising
ValueError or TypeError, as the library's refusals do. bitsandbytes' own code then takes the call.
A hook for something that this version of bitsandbytes lacks is left out.
"""

import functools
import inspect
import pkgutil
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import torch
from torch.compiler import is_compiling

from unmoat._bitsandbytes.devices import serves

Hook: TypeAlias = Callable[..., Any]
_H = TypeVar("_H", bound=Hook)

# Calls by the hook's name. Those that a compiled graph makes without an operator are not seen.
calls: Counter[str] = Counter()
declined: Counter[str] = Counter()

_KEYS = ("CPU", "CUDA")  # ROCm's tensors are "CUDA" too

_operators: dict[str, Hook] = {}
_wrappers: dict[tuple[str, ...], Hook] = {}
_replacements: dict[str, Any] = {}

_served: list[str] = []
_undo: list[Callable[[], None]] = []


def operator(name: str) -> Callable[[_H], _H]:
    """Serves torch.ops.bitsandbytes.NAME. Trailing arguments at their defaults are not passed."""

    def declare(hook: _H) -> _H:
        _operators[name] = hook
        return hook

    return declare


def wrapper(*paths: str) -> Callable[[_H], _H]:
    """Wraps a function or method at each of its paths under `bitsandbytes.`; the first names it.

    The hook must decline tensors that `devices.serves` does not, and torch.compile traces it.
    """

    def declare(hook: _H) -> _H:
        _wrappers[paths] = hook
        return hook

    return declare


def replace(path: str, value: Any) -> None:
    """Sets an attribute under `bitsandbytes.` while the plug-in is on."""
    _replacements[path] = value


def served() -> list[str]:
    return list(_served)


def install() -> None:
    try:
        library = torch.library.Library("bitsandbytes", "IMPL")
        _undo.append(library._destroy)
        for name, hook in _operators.items():
            _install_operator(library, name, hook)
        for paths, hook in _wrappers.items():
            _install_wrapper(paths, hook)
        for path, value in _replacements.items():
            if place := _find(path):
                _set(*place, value)
    except BaseException:
        remove()
        raise


def remove() -> None:
    _served.clear()
    while _undo:
        _undo.pop()()


def _install_operator(library: torch.library.Library, name: str, hook: Hook) -> None:
    packet, _, overload = name.partition(".")
    found = getattr(getattr(torch.ops.bitsandbytes, packet, None), overload or "default", None)
    if found is None:
        return
    types = [argument.type for argument in found._schema.arguments]
    first_tensor = types.index(torch.TensorType.get())
    for key in _KEYS:
        try:
            theirs = torch.library.get_kernel(found, key)
        except RuntimeError:  # it has none for this device
            theirs = None
        kernel = _kernel(name, hook, theirs, first_tensor)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a kernel is overridden
            library.impl(name, kernel, key, with_keyset=True, allow_override=True)
    _served.append(name)


def _kernel(name: str, hook: Hook, theirs: Any, first_tensor: int) -> Hook:
    def kernel(keyset: Any, *arguments: Any) -> Any:
        try:
            result = hook(*arguments) if serves(arguments[first_tensor]) else NotImplemented
        except (TypeError, ValueError):
            if theirs is None:
                raise
            result = NotImplemented
        if result is not NotImplemented:
            calls[name] += 1
            return result
        declined[name] += 1
        if theirs is None:
            raise NotImplementedError(
                f"neither Unmoat nor bitsandbytes has a kernel for this call of {name} "
                f"on {arguments[first_tensor].device}"
            )
        return theirs.call_boxed(keyset, *arguments)

    return kernel


def _install_wrapper(paths: tuple[str, ...], hook: Hook) -> None:
    places = [place for path in paths if (place := _find(path))]
    if not places:
        return
    name = paths[0]
    theirs = getattr(*places[0])

    @functools.wraps(theirs)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        try:
            # Whoever imported this by name still holds it once the plug-in is off.
            result = hook(*arguments, **keywords) if _served else NotImplemented
        except (TypeError, ValueError):
            result = NotImplemented
        if _served and not is_compiling():
            (declined if result is NotImplemented else calls)[name] += 1
        return theirs(*arguments, **keywords) if result is NotImplemented else result

    for place in places:
        is_static = isinstance(inspect.getattr_static(*place), staticmethod)
        _set(*place, staticmethod(wrapped) if is_static else wrapped)
    _served.append(name)


def _find(path: str) -> tuple[Any, str] | None:
    parent, _, attribute = f"bitsandbytes.{path}".rpartition(".")
    try:
        owner = pkgutil.resolve_name(parent)
    except (AttributeError, ImportError):
        return None
    return (owner, attribute) if hasattr(owner, attribute) else None


def _set(owner: Any, attribute: str, value: Any) -> None:
    _undo.append(
        functools.partial(setattr, owner, attribute, inspect.getattr_static(owner, attribute))
    )
    setattr(owner, attribute, value)
