"""The places where cupyx.scipy.sparse reaches the vendor's library past cupyx.cusparse."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from cupyx import cusparse
from cupyx.scipy.sparse import _csc, _index
from cupyx.scipy.sparse.linalg import _eigen, _iterative

from unmoat.cupy._sparse.conversions import lines_of_entries
from unmoat.cupy._sparse.operands import FORMATS, NUMBERS, is_sparse, view
from unmoat.sparse import _calls

_ROCM_5 = 5_00_00000


class _Planned:
    """A matrix and its analysis, for the length of one solver's call."""

    def __init__(self, a: Any) -> None:
        self.dtype, self._a, self._view = a.dtype, a, view(a)
        self._analysis = _calls.analyze_multiply(self._view)

    def __matmul__(self, x: Any) -> Any:
        if x.dtype != self.dtype:
            return self._a @ x
        return _calls.multiply(self._view, x, analysis=self._analysis)


def _can_plan(a: Any) -> bool:
    return is_sparse(a, *FORMATS) and a.ndim == 2 and a.dtype.char in NUMBERS


def _make_fast_matvec(a: Any) -> Callable[[Any], Any] | None:
    return _Planned(a).__matmul__ if _can_plan(a) else None


def _lanczos_fast(theirs: Callable[..., Any], a: Any, n: int, ncv: int) -> Any:
    """CuPy's own, which uses `@` on anything that is not a CSR matrix."""
    operator = _Planned(a) if _can_plan(a) else a
    iterate = theirs(operator, n, ncv)
    return lambda _, *state: iterate(operator, *state)


class _LateDescriptor(cusparse.MatDescriptor):  # type: ignore[misc]
    """Every compressed matrix has one, and only the dense solver library still needs it."""

    def __init__(self) -> None:
        pass

    @functools.cached_property
    def descriptor(self) -> Any:
        return cusparse._cusparse.createMatDescr()

    def __reduce__(self) -> tuple[Any, ...]:
        return cusparse.MatDescriptor.create, ()  # the pickle then loads without us

    def __del__(self) -> None:
        if "descriptor" in self.__dict__:
            super().__del__()


def create(cls: type) -> _LateDescriptor:
    """A pickle finds MatDescriptor.create by this function's name."""
    return _LateDescriptor()


def replacements() -> list[tuple[Any, str, Any]]:
    return [
        (cusparse.MatDescriptor, "create", classmethod(create)),
        (_iterative, "_make_fast_matvec", _make_fast_matvec),
        (_eigen, "_lanczos_fast", functools.partial(_lanczos_fast, _eigen._lanczos_fast)),
        (_index, "_csr_indptr_to_coo_rows", lines_of_entries),
        # Its one use: CSC times a vector is refused where hipSPARSE is older than this.
        (_csc, "driver", SimpleNamespace(get_build_version=lambda: _ROCM_5)),
    ]
