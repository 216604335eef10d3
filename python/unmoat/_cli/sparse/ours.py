"""Our side of `unmoat bench sparse`. As with the peers, results have their arrays beforehand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from unmoat._cli.sparse.matrices import Matrix
from unmoat._cli.sparse.problems import (
    Add,
    Multiply,
    Problem,
    Product,
    Sample,
    Solve,
    Transpose,
    Trial,
)
from unmoat.sparse import _calls, _matrix
from unmoat.sparse._running import Analysis, new_pivot


def _view(a: Matrix) -> _matrix.Matrix:
    arrays = a.outer, a.inner, a.values
    return _matrix.Matrix(a.format, (a.size, a.size), *arrays, _matrix.CANONICAL)


def _answer(c: _matrix.Matrix) -> Matrix:
    return Matrix(c.format, c.shape[0], c.outer, c.inner, c.values)


def _trial(problem: Problem, run: Callable[[], Any], analysis: Analysis | None = None) -> Trial:
    """`analysis` is the one that `run` uses, or one like those it makes."""
    analysis_bytes = analysis.memory.nbytes if analysis else 0

    def extra_bytes() -> int:
        if not problem.a.values.is_cuda:
            return analysis_bytes  # the library makes the CPU's workspace itself, out of sight
        torch.cuda.reset_peak_memory_stats()
        run()
        passing = torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
        return passing + (analysis_bytes if problem.planned else 0)

    return Trial(run, bytes=extra_bytes)


def multiply(problem: Multiply) -> Trial:
    a = _view(problem.a).transposed() if problem.transposed else _view(problem.a)
    analysis = _calls.analyze_multiply(a) if problem.planned else None
    y = torch.zeros_like(problem.x)
    run = partial(_calls.multiply, a, problem.x, out=y, analysis=analysis)
    return _trial(problem, run, analysis)


def sample(problem: Sample) -> Trial:
    c, y = _view(problem.a).with_values(torch.zeros_like(problem.a.values)), problem.y.T
    return _trial(problem, lambda: _calls.sample(problem.x, y, c).values)


def _two_steps(
    problem: Problem, analyze: Callable[..., Analysis], fill: Callable[..., Any], *operands: Matrix
) -> Trial:
    views = [_view(a) for a in operands]
    analysis = analyze(*views)
    out = fill(*views, analysis=analysis)
    out.values.zero_()  # what is checked is a run like those timed
    kept = analysis if problem.planned else None
    return _trial(problem, lambda: _answer(fill(*views, analysis=kept, out=out)), analysis)


def product(problem: Product) -> Trial:
    return _two_steps(problem, _calls.analyze_product, _calls.product, problem.a, problem.a)


def add(problem: Add) -> Trial:
    return _two_steps(problem, _calls.analyze_add, _calls.add, problem.a, problem.b)


def transpose(problem: Transpose) -> Trial:
    a = _view(problem.a)
    out = _calls.convert(a, "csc")
    out.values.zero_()
    return _trial(problem, lambda: _answer(_calls.convert(a, "csc", out=out)))


def solve(problem: Solve) -> Trial:
    a, x = _view(problem.a), torch.zeros_like(problem.b)
    analysis = _calls.analyze_solve(a)
    run = partial(_calls.solve, a, problem.b, out=x, pivot=new_pivot(x), analysis=analysis)
    return _trial(problem, run, analysis)
