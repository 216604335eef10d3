"""What replaces cupyx.cusparse. CuPy looks its functions up on that module at each call."""

from collections.abc import Callable
from typing import Any

from cupyx import cusparse

from unmoat.cupy._sparse import arithmetic, bypasses, conversions, products, solves

# Each module's `__all__` has CuPy's names, of which a release may lack some.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    name: getattr(module, name)
    for module in (arithmetic, conversions, products, solves)
    for name in module.__all__
}


def replacements() -> list[tuple[Any, str, Any]]:
    """Each owner, name, and what to put there."""
    ours = {name: function for name, function in _FUNCTIONS.items() if hasattr(cusparse, name)}
    available = {*ours, "spgemm_int64"}
    theirs = cusparse.check_availability

    def check_availability(name: str) -> bool:
        if name in available and name in cusparse._available_cusparse_version:
            return True
        return bool(theirs(name))

    ours["check_availability"] = check_availability
    return [(cusparse, name, function) for name, function in ours.items()] + bypasses.replacements()
