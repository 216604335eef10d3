"""Calls into a peer's C library, which returns 0 for success and hands out descriptors."""

import ctypes
from collections.abc import Callable
from typing import Any

from torch import Tensor

_TYPES = {
    "p": ctypes.c_void_p,
    "i": ctypes.c_int,
    "l": ctypes.c_int64,
    "f": ctypes.c_float,
    "d": ctypes.c_double,
}


class Descriptor:
    """It keeps alive what it points to."""

    def __init__(self, address: ctypes.c_void_p, destroy: Callable[..., None], held: Any) -> None:
        self._as_parameter_, self._destroy, self._held = address, destroy, held

    def __del__(self) -> None:
        self._destroy(self._as_parameter_)


class Library:
    """`signatures` has a letter for each argument, from `_TYPES` or `structs`."""

    def __init__(
        self, path: str, prefix: str, signatures: dict[str, str], **structs: type[ctypes.Structure]
    ) -> None:
        self.loaded = ctypes.CDLL(path)
        self._prefix, self._signatures, self._types = prefix, signatures, _TYPES | structs

    def __call__(self, name: str, *arguments: Any, allow: int = 0) -> None:
        """A tensor stands for its address. `allow` is a status that is no failure."""
        letters = self._signatures[name]
        if len(letters) != len(arguments):
            raise TypeError(f"{name} takes {len(letters)} arguments, not {len(arguments)}")
        function = getattr(self.loaded, self._prefix + name)
        if function.argtypes is None:
            function.argtypes = [self._types[letter] for letter in letters]
        status = function(*(a.data_ptr() if isinstance(a, Tensor) else a for a in arguments))
        if status not in (0, allow):
            raise RuntimeError(f"{self._prefix}{name} returned status {status}")

    def create(self, name: str, destroy: str, *arguments: Any) -> Descriptor:
        """The new descriptor is the function's first argument."""
        address = ctypes.c_void_p()
        self(name, ctypes.byref(address), *arguments)
        function = getattr(self.loaded, self._prefix + destroy)
        return Descriptor(address, function, arguments)
