"""The peers on the CPU: MKL's inspector-executor (`pip install mkl`), and SciPy."""

import ctypes
import importlib.metadata
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from unmoat._cli.sparse.foreign import Descriptor, Library
from unmoat._cli.sparse.matrices import Matrix
from unmoat._cli.sparse.problems import Add, Algorithms, Multiply, Product, Solve, Transpose, Trial

SIGNATURES = {
    "set_mv_hint": "pimi",
    "set_mm_hint": "pimiii",
    "set_sv_hint": "pimi",
    "optimize": "p",
    **{f"{t}_create_{format}": "piiipppp" for t in "sd" for format in ("csr", "csc")},
    **{f"{t}_create_coo": "piiiippp" for t in "sd"},
    "s_mv": "ifpmpfp",
    "d_mv": "idpmpdp",
    "s_mm": "ifpmipiifpi",
    "s_trsv": "ifpmpp",
}


class _Kind(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("mode", ctypes.c_int), ("diag", ctypes.c_int))


_GENERAL, _LOWER = _Kind(20, 42, 50), _Kind(23, 40, 50)
_PLAIN, _TRANSPOSED = 10, 11
_ROW_MAJOR, _COLUMN_MAJOR = 101, 102
_BASE_ZERO = _LP64 = 0
_GNU_THREADS = 3
_NOT_SUPPORTED = 6
_EXPECTED_CALLS = 100_000
_LETTERS = {torch.float32: "s", torch.float64: "d"}


def _need_cpu(device: torch.device) -> None:
    if device.type != "cpu":
        raise ValueError("it runs on the CPU")


class Mkl:
    def __init__(self, device: torch.device) -> None:
        _need_cpu(device)
        try:
            package = importlib.metadata.distribution("mkl")
        except ImportError:
            raise ImportError("it is not installed; run: pip install mkl") from None
        self.version = package.version
        path = next(f for f in package.files or () if f.name.startswith("libmkl_rt.so"))
        self._call = Library(str(path.locate()), "mkl_sparse_", SIGNATURES, m=_Kind)
        # It then shares PyTorch's threads, as we do; a second pool would spin on their cores.
        self._call.loaded.MKL_Set_Threading_Layer(_GNU_THREADS)
        self._call.loaded.MKL_Set_Interface_Layer(_LP64)
        self._call.loaded.MKL_Set_Num_Threads(torch.get_num_threads())

    def _sparse(self, a: Matrix) -> Descriptor:
        name = f"{_LETTERS[a.values.dtype]}_create_{a.format}"
        lines = (a.entries, a.outer) if a.format == "coo" else (a.outer, a.outer[1:])
        arguments = _BASE_ZERO, a.size, a.size, *lines, a.inner, a.values
        return self._call.create(name, "destroy", *arguments)

    def _both_ways(
        self, a: Matrix, like: Tensor, hint: tuple[Any, ...], call: Callable[..., None]
    ) -> Algorithms:
        def prepare(optimized: bool) -> Trial:
            matrix, y = self._sparse(a), torch.zeros_like(like)
            if optimized:
                self._call(hint[0], matrix, *hint[1:], _EXPECTED_CALLS, allow=_NOT_SUPPORTED)
                self._call("optimize", matrix, allow=_NOT_SUPPORTED)

            def run() -> Tensor:
                call(matrix, y)
                return y

            return Trial(run)

        return {"optimized": partial(prepare, True), "plain": partial(prepare, False)}

    def multiply(self, problem: Multiply) -> Algorithms:
        x, how = problem.x, _TRANSPOSED if problem.transposed else _PLAIN
        layout, stride = _ROW_MAJOR if x.is_contiguous() else _COLUMN_MAJOR, max(x.stride())

        def call(a: Descriptor, y: Tensor) -> None:
            if x.ndim == 1:
                self._call(f"{_LETTERS[x.dtype]}_mv", how, 1, a, _GENERAL, x, 0, y)
            else:
                self._call("s_mm", how, 1, a, _GENERAL, layout, x, x.shape[1], stride, 0, y, stride)

        hint: tuple[Any, ...] = "set_mv_hint", how, _GENERAL
        if x.ndim == 2:
            hint = "set_mm_hint", how, _GENERAL, layout, x.shape[1]
        return self._both_ways(problem.a, x, hint, call)

    def solve(self, problem: Solve) -> Algorithms:
        def call(a: Descriptor, x: Tensor) -> None:
            self._call("s_trsv", _PLAIN, 1, a, _LOWER, problem.b, x)

        return self._both_ways(problem.a, problem.b, ("set_sv_hint", _PLAIN, _LOWER), call)


class SciPy:
    """It has one thread and no plans, and leaves the rows of a product unsorted."""

    def __init__(self, device: torch.device) -> None:
        _need_cpu(device)
        self.version = importlib.import_module("scipy").__version__
        self._csr = importlib.import_module("scipy.sparse").csr_array

    def _algorithm(self, operation: Callable[..., Any], *operands: Matrix) -> Algorithms:
        arrays = [
            self._csr((a.values.numpy(), a.inner.numpy(), a.outer.numpy()), (a.size, a.size))
            for a in operands
        ]

        def run() -> Matrix:
            c = operation(*arrays)
            return Matrix(
                c.format, c.shape[0], *map(torch.from_numpy, (c.indptr, c.indices, c.data))
            )

        return {"default": lambda: Trial(run)}

    def product(self, problem: Product) -> Algorithms:
        return {} if problem.planned else self._algorithm(lambda a: a @ a, problem.a)

    def add(self, problem: Add) -> Algorithms:
        return {} if problem.planned else self._algorithm(lambda a, b: a + b, problem.a, problem.b)

    def transpose(self, problem: Transpose) -> Algorithms:
        return self._algorithm(lambda a: a.tocsc(), problem.a)
