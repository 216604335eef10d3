"""The rows of `unmoat bench sparse`, for each operation and kind of matrix."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import torch

from unmoat._cli.sparse.matrices import KINDS, Matrix, lower_triangle, noise
from unmoat._cli.sparse.problems import Add, Multiply, Problem, Product, Sample, Solve, Transpose

_SPMM_COLUMNS = (16, 64, 128)
_SDDMM_DEPTH = 64
# A band's solve is one chain, which a GPU takes microseconds a row over.
_CHAIN_SHRINK = 32


class Case(NamedTuple):
    group: str  # of the geometric mean that it counts in
    name: str
    problem: Problem


Make: TypeAlias = Callable[[], Matrix]


def _spmv(make: Make) -> Iterator[Case]:
    a = make()
    for name, dtype in (("f32", torch.float32), ("f64", torch.float64)):
        typed = a._replace(values=a.values.to(dtype))
        yield Case("SpMV", f"SpMV {name}", Multiply(typed, noise(typed.values, a.size)))


def _layouts(make: Make) -> Iterator[Case]:
    a = make()
    x = noise(a.values, a.size)
    for name, format in (("transposed", "csr"), ("CSC", "csc"), ("COO", "coo")):
        stored = a if format == "csr" else a.to(format)
        for plan in ("planned", "unplanned"):
            problem = Multiply(stored, x, format == "csr", plan == "planned")
            yield Case(f"SpMV, other layouts, {plan}", f"SpMV {name}, {plan}", problem)


def _spmm(make: Make) -> Iterator[Case]:
    a = make()
    for n in _SPMM_COLUMNS:
        yield Case("SpMM", f"SpMM {n}", Multiply(a, noise(a.values, a.size, n)))
    n = _SPMM_COLUMNS[1]
    yield Case("SpMM", f"SpMM {n}, column order", Multiply(a, noise(a.values, n, a.size).T))


def _sddmm(make: Make) -> Iterator[Case]:
    a = make()
    x, y = (noise(a.values, a.size, _SDDMM_DEPTH) for _ in range(2))
    yield Case("SDDMM", f"SDDMM {_SDDMM_DEPTH}", Sample(a, x, y))


def _spgemm(make: Make) -> Iterator[Case]:
    a = make()
    yield Case("SpGEMM", "SpGEMM", Product(a))
    yield Case("SpGEMM, planned", "SpGEMM, planned", Product(a, planned=True))


def _add(make: Make) -> Iterator[Case]:
    a, b = make(), make()
    yield Case("addition", "addition", Add(a, b))
    yield Case("addition, planned", "addition, planned", Add(a, b, planned=True))


def _transpose(make: Make) -> Iterator[Case]:
    yield Case("transposition", "transposition", Transpose(make()))


def _solve(make: Make) -> Iterator[Case]:
    a = lower_triangle(make())
    yield Case("solve", "solve", Solve(a, noise(a.values, a.size)))


# Each with how many times fewer entries its matrices have than SpMV's.
_OPERATIONS = {
    "spmv": (_spmv, 1),
    "layouts": (_layouts, 1),
    "spmm": (_spmm, 4),
    "sddmm": (_sddmm, 4),
    "spgemm": (_spgemm, 8),
    "add": (_add, 2),
    "transpose": (_transpose, 2),
    "solve": (_solve, 2),
}


def cases(operation: str, kind: str, entries: int, device: torch.device) -> Iterator[Case]:
    build, shrink = _OPERATIONS[operation]
    if (operation, kind, device.type) == ("solve", "banded", "cuda"):
        shrink *= _CHAIN_SHRINK
    torch.manual_seed(0)  # the same matrices, whichever rows ran before
    return build(lambda: KINDS[kind](max(entries // shrink, 1), device))
