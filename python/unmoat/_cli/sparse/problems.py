"""What is timed. Each problem checks an answer in f64, with PyTorch's dense operations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias

import torch
from torch import Tensor

from unmoat._cli.sparse.matrices import Matrix, noise

# Of each element's error, as a share of the sum of its terms' magnitudes.
_TOLERANCE = {torch.float32: 2e-5, torch.float64: 1e-13}
_CHECKED_SAMPLES = 1 << 16
_ROWS_AT_ONCE = 1 << 18


class Trial(NamedTuple):
    """One algorithm, ready to run on one problem."""

    run: Callable[[], Any]  # returns the answer
    before: Callable[[], object] | None = None  # what each run needs first; timed apart
    bytes: Callable[[], int | None] = lambda: None  # of analysis and workspace, once it has run


Algorithms: TypeAlias = dict[str, Callable[[], Trial]]


class Problem(Protocol):
    method: ClassVar[str]  # the name under which each contestant takes it
    a: Matrix
    planned: bool  # whether our analysis is made beforehand

    def check(self, answer: Any) -> int:
        """Returns the bytes of the operands and the answer, or raises."""


def _probe(a: Matrix, length: int | None = None) -> Tensor:
    """A random vector. Like each of the reference, it has a second column that bounds it."""
    return _with_bound(noise(a.values, length or a.size))


def _with_bound(x: Tensor) -> Tensor:
    return torch.stack([x, x.abs()], dim=-1).double()


def _times(a: Matrix, x: Tensor) -> Tensor:
    rows, columns = a.coordinates()
    sums = [
        x.new_zeros(a.size).index_add_(0, rows, part.index_select(0, columns).mul_(values))
        for part, values in zip(x.T.contiguous(), (a.values, a.values.abs()), strict=True)
    ]
    return torch.stack(sums, dim=-1)


def _dense_times(dense: Tensor, x: Tensor) -> Tensor:
    parts = (rows.double() for rows in dense.split(_ROWS_AT_ONCE))
    return torch.cat([torch.stack([p @ x[:, 0], p.abs() @ x[:, 1]], dim=-1) for p in parts])


def _compare(found: Tensor, expected: Tensor, a: Matrix) -> None:
    bound = _TOLERANCE[a.values.dtype] * expected[:, 1]
    wrong = ~((found[:, 0] - expected[:, 0]).abs() <= bound)
    if wrong.any():
        first = int(wrong.nonzero()[0])
        raise ArithmeticError(f"wrong answer in {int(wrong.sum())} places, first at {first}")


def _check_sparse(c: Matrix, x: Tensor, expected: Tensor) -> None:
    # Indexing with a broken structure would end the process's use of the GPU.
    spans = c.outer[0] == 0 and c.outer[-1] == c.entries and (c.outer.diff() >= 0).all()
    if not (spans and ((c.inner >= 0) & (c.inner < c.size)).all()):
        raise ArithmeticError("wrong answer: its structure is broken")
    _compare(_times(c, x), expected, c)


@dataclass
class Multiply:
    method: ClassVar[str] = "multiply"
    a: Matrix
    x: Tensor  # a vector, or a matrix in the order that the answer has too
    transposed: bool = False
    planned: bool = True

    def check(self, answer: Tensor) -> int:
        a = self.a.transposed() if self.transposed else self.a
        x, y = (dense.reshape(a.size, -1) for dense in (self.x, answer))
        mix = _probe(a, x.shape[1])
        _compare(_dense_times(y, mix), _times(a, _dense_times(x, mix)), a)
        return a.nbytes + x.nbytes + y.nbytes


@dataclass
class Sample:
    """x times y transposed, at a's entries. The answer is their values."""

    method: ClassVar[str] = "sample"
    a: Matrix
    x: Tensor
    y: Tensor
    planned: bool = False

    def check(self, answer: Tensor) -> int:
        a = self.a
        chosen = torch.randint(a.entries, (_CHECKED_SAMPLES,), device=answer.device)
        rows, columns = (index[chosen] for index in a.coordinates())
        terms = self.x[rows].double() * self.y[columns]
        _compare(_with_bound(answer[chosen]), _with_bound(terms).sum(1), a)
        return a.nbytes + self.x.nbytes + self.y.nbytes


@dataclass
class Product:
    """a times a."""

    method: ClassVar[str] = "product"
    a: Matrix
    planned: bool = False

    def check(self, answer: Matrix) -> int:
        x = _probe(self.a)
        _check_sparse(answer, x, _times(self.a, _times(self.a, x)))
        return self.a.nbytes + answer.nbytes


@dataclass
class Add:
    method: ClassVar[str] = "add"
    a: Matrix
    b: Matrix
    planned: bool = False

    def check(self, answer: Matrix) -> int:
        x = _probe(self.a)
        _check_sparse(answer, x, _times(self.a, x) + _times(self.b, x))
        return self.a.nbytes + self.b.nbytes + answer.nbytes


@dataclass
class Transpose:
    """The answer is a in CSC."""

    method: ClassVar[str] = "transpose"
    a: Matrix
    planned: bool = False

    def check(self, answer: Matrix) -> int:
        x = _probe(self.a)
        _check_sparse(answer, x, _times(self.a, x))
        return self.a.nbytes + answer.nbytes


@dataclass
class Solve:
    """a is lower triangular."""

    method: ClassVar[str] = "solve"
    a: Matrix
    b: Tensor
    planned: bool = True

    def check(self, answer: Tensor) -> int:
        _compare(_with_bound(self.b), _times(self.a, _with_bound(answer)), self.a)
        return self.a.nbytes + self.b.nbytes + answer.nbytes
