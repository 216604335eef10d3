"""What the iterative solvers of SciPy and CuPy ask of a matrix or a preconditioner."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from unmoat import _devices
from unmoat.sparse._matrix import Matrix
from unmoat.sparse._operands import moved, on_host


class Operator(ABC):
    """SciPy's vectors are NumPy's, so these methods alone carry them to a GPU and back."""

    @abstractmethod
    def _apply(self, x: Any, adjoint: bool) -> Any: ...

    @abstractmethod
    def _resident(self) -> Matrix:
        """Any matrix on the operator's device."""

    def _apply_anywhere(self, x: Any, adjoint: bool) -> Any:
        if isinstance(x, np.ndarray) and (a := self._resident()).device != _devices.CPU:
            return on_host(self._apply(moved(x, a.values), adjoint))
        return self._apply(x, adjoint)

    def matvec(self, x: Any) -> Any:
        return self._apply_anywhere(x, adjoint=False)

    def rmatvec(self, x: Any) -> Any:
        """With the conjugate transpose."""
        return self._apply_anywhere(x, adjoint=True)

    matmat, rmatmat = matvec, rmatvec
