"""The matrices that `unmoat bench sparse` times, made by PyTorch on the device."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

_HALF_BAND = 15
_MEAN_ROW = 16


class Matrix(NamedTuple):
    """Square, with 32-bit indices. The arrays are those of um_sparse."""

    format: str
    size: int
    outer: Tensor
    inner: Tensor
    values: Tensor

    @property
    def entries(self) -> int:
        return len(self.values)

    @property
    def nbytes(self) -> int:
        return self.outer.nbytes + self.inner.nbytes + self.values.nbytes

    def coordinates(self) -> tuple[Tensor, Tensor]:
        if self.format == "coo":
            return self.outer, self.inner
        lines = torch.repeat_interleave(self.outer.diff(), output_size=self.entries)
        return (lines, self.inner) if self.format == "csr" else (self.inner, lines)

    def transposed(self) -> "Matrix":
        """A view."""
        if self.format == "coo":
            return self._replace(outer=self.inner, inner=self.outer)
        return self._replace(format="csc" if self.format == "csr" else "csr")

    def to(self, format: str) -> "Matrix":
        rows, columns = self.coordinates()
        if format == "coo":
            return Matrix(format, self.size, rows, columns, self.values)
        lines, inner = (rows, columns) if format == "csr" else (columns, rows)
        lines, order = lines.sort(stable=True)
        outer = _pointers(lines, self.size)
        return Matrix(format, self.size, outer, inner[order], self.values[order])


def noise(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape).uniform_(-1, 1)


def _pointers(lines: Tensor, size: int) -> Tensor:
    every = torch.arange(size + 1, dtype=lines.dtype, device=lines.device)
    return torch.searchsorted(lines, every, out_int32=True)


def _csr(size: int, rows: Tensor, columns: Tensor) -> Matrix:
    if len(rows) >= 2**31:
        raise ValueError(f"{len(rows)} entries do not fit 32-bit indices")
    values = torch.empty(len(rows), device=rows.device).uniform_(-1, 1)
    return Matrix("csr", size, _pointers(rows, size), columns.int(), values)


def _diagonals(size: int, offsets: list[int], device: torch.device) -> tuple[Tensor, Tensor]:
    rows = torch.arange(size, dtype=torch.int32, device=device)[:, None]
    columns = rows + torch.tensor(offsets, dtype=torch.int32, device=device)
    inside = (columns >= 0) & (columns < size)
    return rows.expand_as(columns)[inside], columns[inside]


def _stencil(entries: int, device: torch.device) -> Matrix:
    """Five points on a square grid."""
    side = max(math.isqrt(entries // 5), 2)
    rows, columns = _diagonals(side * side, [-side, -1, 0, 1, side], device)
    near = (rows % side - columns % side).abs() <= 1  # not round the grid's edge
    return _csr(side * side, rows[near], columns[near])


def _banded(entries: int, device: torch.device) -> Matrix:
    offsets = list(range(-_HALF_BAND, _HALF_BAND + 1))
    size = max(entries // len(offsets), 1)
    return _csr(size, *_diagonals(size, offsets, device))


def _scattered(entries: int, device: torch.device, skew: int) -> Matrix:
    """The i-th longest row or column has a length in proportion to i ** (1 / skew - 1)."""
    size = max(entries // _MEAN_ROW, 1)

    def draw() -> Tensor:
        ranks = torch.rand(entries, dtype=torch.float64, device=device).pow_(skew).mul_(size)
        return torch.randperm(size, device=device)[ranks.long().clamp_(max=size - 1)]

    places = torch.unique(draw().mul_(size).add_(draw()))
    return _csr(size, places // size, places % size)


KINDS: dict[str, Callable[[int, torch.device], Matrix]] = {
    "stencil": _stencil,
    "banded": _banded,
    "uniform": lambda entries, device: _scattered(entries, device, 1),
    "power-law": lambda entries, device: _scattered(entries, device, 3),
}


def lower_triangle(a: Matrix) -> Matrix:
    """Of a's structure, with a diagonal that outweighs its row, so that a solve stays finite."""
    rows, columns = a.coordinates()
    below = columns < rows
    diagonal = torch.arange(a.size, dtype=torch.int32, device=rows.device)
    rows, order = torch.cat([rows[below], diagonal]).sort(stable=True)
    lower = _csr(a.size, rows, torch.cat([columns[below], diagonal])[order])
    lower.values[lower.outer[1:].long() - 1] = lower.outer.diff().float()
    return lower
