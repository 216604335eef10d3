"""cuSPARSE as a peer: the copy that PyTorch has loaded, called directly."""

import ctypes
from ctypes import byref, c_size_t
from functools import partial
from typing import Any

import torch
from torch import Tensor

from unmoat._cli.sparse.foreign import Descriptor, Library
from unmoat._cli.sparse.matrices import Matrix
from unmoat._cli.sparse.problems import (
    Add,
    Algorithms,
    Multiply,
    Product,
    Sample,
    Solve,
    Transpose,
    Trial,
)

_GEMM, _REUSE, _GEAM = "piipppppiip", "piipppip", "pii" + 2 * "ppippp" + "ppppp"
SIGNATURES = {
    "Create": "p",
    "GetProperty": "ip",
    "SetStream": "pp",
    **dict.fromkeys(("CreateMatDescr", "SpSV_createDescr", "SpGEMM_createDescr"), "p"),
    **dict.fromkeys(("CreateCsr", "CreateCsc"), "plllpppiiii"),
    "CreateCoo": "plllpppiii",
    "CreateDnVec": "plpi",
    "CreateDnMat": "plllpii",
    "CsrSetPointers": "pppp",
    "SpMatGetSize": "pppp",
    "SpMatSetAttribute": "pipl",
    **{f"SpMV{step}": "pipppppiip" for step in ("_bufferSize", "_preprocess", "")},
    **{f"SpMM{step}": _GEMM for step in ("_bufferSize", "_preprocess", "")},
    **{f"SDDMM{step}": _GEMM for step in ("_bufferSize", "_preprocess", "")},
    **dict.fromkeys(("SpSV_bufferSize", "SpSV_analysis"), "pippppiipp"),
    "SpSV_solve": "pippppiip",
    **dict.fromkeys(("SpGEMM_workEstimation", "SpGEMM_compute"), _GEMM + "pp"),
    "SpGEMM_estimateMemory": _GEMM + "fppp",
    **dict.fromkeys(("SpGEMM_copy", "SpGEMMreuse_compute"), _GEMM),
    **dict.fromkeys(("SpGEMMreuse_workEstimation", "SpGEMMreuse_copy"), _REUSE + "pp"),
    "SpGEMMreuse_nnz": _REUSE + 3 * "pp",
    **dict.fromkeys(("Scsrgeam2_bufferSizeExt", "Scsrgeam2"), _GEAM),
    "Xcsrgeam2Nnz": "pii" + 2 * "pipp" + "pppp",
    **dict.fromkeys(("Csr2cscEx2_bufferSize", "Csr2cscEx2"), "piiippppppiiiip"),
}

_DTYPES = {torch.float32: 0, torch.float64: 1}
_ONE = {torch.float32: byref(ctypes.c_float(1)), torch.float64: byref(ctypes.c_double(1))}
_ZERO = byref(ctypes.c_double(0))  # in either dtype
_F32, _ONE_F32 = _DTYPES[torch.float32], _ONE[torch.float32]
_PLAIN = _BASE_ZERO = _DEFAULT = 0
_INDEX_32I = 2
_COLUMN_ORDER, _ROW_ORDER = 1, 2
_FILL_MODE, _LOWER = 0, 0
_NUMERIC, _CSR2CSC_ALG1 = 1, 1
_NOT_SUPPORTED = 10
_CHUNK_FRACTION = 0.2

_SPMV = {"default": 0, "csr_alg1": 2, "csr_alg2": 3}
_SPMV_COO = {"default": 0, "coo_alg1": 1, "coo_alg2": 4}
_SPMM = {"default": 0, "csr_alg1": 4, "csr_alg2": 6, "csr_alg3": 12}
_SPGEMM = {"alg1": 3, "alg2": 4, "alg3": 5}


class CuSparse:
    def __init__(self, device: torch.device) -> None:
        if device.type != "cuda" or torch.version.hip:
            raise ValueError("it needs an NVIDIA GPU")
        self._open("libcusparse.so.12", device, torch.cuda.current_stream().cuda_stream)

    def _open(self, path: str, device: torch.device, stream: int) -> None:
        self._device = device
        self._call = Library(path, "cusparse", SIGNATURES)
        self._handle = self._call.create("Create", "Destroy")
        self._call("SetStream", self._handle, stream)
        parts = [ctypes.c_int() for _ in range(3)]
        for which, part in enumerate(parts):
            self._call("GetProperty", which, byref(part))
        self.version = ".".join(str(part.value) for part in parts)

    def _sparse(self, a: Matrix) -> Descriptor:
        widths = [_INDEX_32I] * (1 if a.format == "coo" else 2)
        arrays = a.size, a.size, a.entries, a.outer, a.inner, a.values
        kind = *widths, _BASE_ZERO, _DTYPES[a.values.dtype]
        return self._call.create(f"Create{a.format.title()}", "DestroySpMat", *arrays, *kind)

    def _dense(self, x: Tensor) -> Descriptor:
        if x.ndim == 1:
            return self._call.create("CreateDnVec", "DestroyDnVec", len(x), x, _DTYPES[x.dtype])
        order = _ROW_ORDER if x.is_contiguous() else _COLUMN_ORDER
        layout = *x.shape, max(x.stride()), x, _DTYPES[x.dtype], order
        return self._call.create("CreateDnMat", "DestroyDnMat", *layout)

    def _memory(self, size: c_size_t) -> Tensor:
        return torch.empty(max(size.value, 1), dtype=torch.uint8, device=self._device)

    def _buffer(self, query: str, *arguments: Any) -> Tensor:
        size = c_size_t()
        self._call(query, *arguments, byref(size))
        return self._memory(size)

    def _twice(self, name: str, *arguments: Any, buffers: int = 1) -> list[Tensor]:
        """For a step that first asks for its buffers, and then runs in them."""
        sizes = [c_size_t() for _ in range(buffers)]
        self._call(name, *arguments, *(x for size in sizes for x in (byref(size), None)))
        made = [self._memory(size) for size in sizes]
        pairs = zip(map(byref, sizes), made, strict=True)
        self._call(name, *arguments, *(x for pair in pairs for x in pair))
        return made

    def _trial(self, name: str, arguments: tuple[Any, ...], answer: Any, buffer: Tensor) -> Trial:
        def run() -> Any:
            self._call(name, *arguments)
            return answer

        return Trial(run, bytes=lambda: buffer.nbytes)

    def _preprocessed(self, name: str, answer: Tensor, *operands: Any) -> Trial:
        buffer = self._buffer(f"{name}_bufferSize", self._handle, *operands)
        arguments = self._handle, *operands, buffer
        self._call(f"{name}_preprocess", *arguments, allow=_NOT_SUPPORTED)
        return self._trial(name, arguments, answer, buffer)

    def multiply(self, problem: Multiply) -> Algorithms:
        a, x = problem.a, problem.x
        name, flags = "SpMM", [int(problem.transposed), _PLAIN]
        codes = _SPMM
        if x.ndim == 1:
            name, flags, codes = "SpMV", flags[:1], _SPMV_COO if a.format == "coo" else _SPMV

        def prepare(code: int) -> Trial:
            y = torch.zeros_like(x)
            terms = _ONE[x.dtype], self._sparse(a), self._dense(x), _ZERO, self._dense(y)
            return self._preprocessed(name, y, *flags, *terms, _DTYPES[x.dtype], code)

        return {label: partial(prepare, code) for label, code in codes.items()}

    def sample(self, problem: Sample) -> Algorithms:
        def prepare(transposed: bool) -> Trial:
            c = problem.a._replace(values=torch.zeros_like(problem.a.values))
            x, y = self._dense(problem.x), self._dense(problem.y if transposed else problem.y.T)
            terms = _ONE_F32, x, y, _ZERO, self._sparse(c), _F32, _DEFAULT
            return self._preprocessed("SDDMM", c.values, _PLAIN, int(transposed), *terms)

        return {"transposed": partial(prepare, True), "column order": partial(prepare, False)}

    def solve(self, problem: Solve) -> Algorithms:
        def prepare() -> Trial:
            a, x = self._sparse(problem.a), torch.zeros_like(problem.b)
            lower = ctypes.c_int(_LOWER)
            self._call("SpMatSetAttribute", a, _FILL_MODE, byref(lower), ctypes.sizeof(lower))
            state = self._call.create("SpSV_createDescr", "SpSV_destroyDescr")
            terms = _ONE_F32, a, self._dense(problem.b), self._dense(x)
            arguments = self._handle, _PLAIN, *terms, _F32, _DEFAULT, state
            buffer = self._buffer("SpSV_bufferSize", *arguments)
            self._call("SpSV_analysis", *arguments, buffer)
            return self._trial("SpSV_solve", arguments, x, buffer)

        return {"spsv": prepare}

    def transpose(self, problem: Transpose) -> Algorithms:
        def prepare() -> Trial:
            a = problem.a
            c = _result(a, a.entries)._replace(format="csc")
            arrays = a.values, a.outer, a.inner, c.values, c.outer, c.inner
            how = _F32, _NUMERIC, _BASE_ZERO, _CSR2CSC_ALG1
            arguments = self._handle, a.size, a.size, a.entries, *arrays, *how
            buffer = self._buffer("Csr2cscEx2_bufferSize", *arguments)
            return self._trial("Csr2cscEx2", (*arguments, buffer), c, buffer)

        return {"csr2csc": prepare}

    def add(self, problem: Add) -> Algorithms:
        def prepare() -> Trial:
            kind = self._call.create("CreateMatDescr", "DestroyMatDescr")
            both, c = (problem.a, problem.b), _result(problem.a, 0)
            head = self._handle, c.size, c.size
            terms = [x for m in both for x in (_ONE_F32, kind, m.entries, m.values, *m[2:4])]
            patterns = [x for m in both for x in (kind, m.entries, m.outer, m.inner)]
            unknown = kind, None, c.outer, None
            buffer = self._buffer("Scsrgeam2_bufferSizeExt", *head, *terms, *unknown)
            entries = ctypes.c_int()
            counting = *head, *patterns, kind, c.outer, byref(entries), buffer
            self._call("Xcsrgeam2Nnz", *counting)
            c = _result(c, entries.value)._replace(outer=c.outer)

            def run() -> Matrix:
                if not problem.planned:
                    self._call("Xcsrgeam2Nnz", *counting)
                self._call("Scsrgeam2", *head, *terms, kind, c.values, c.outer, c.inner, buffer)
                return c

            return Trial(run, bytes=lambda: buffer.nbytes)

        return {"csrgeam2": prepare}

    def product(self, problem: Product) -> Algorithms:
        if problem.planned:
            return {"reuse": partial(self._reused_product, problem.a)}
        return {name: partial(self._product, problem.a, code) for name, code in _SPGEMM.items()}

    def _begin_product(self, a: Matrix, c: Matrix) -> tuple[Descriptor, ...]:
        unknown = c._replace(inner=c.inner.new_empty(0), values=c.values.new_empty(0))
        state = self._call.create("SpGEMM_createDescr", "SpGEMM_destroyDescr")
        return self._sparse(a), self._sparse(a), self._sparse(unknown), state

    def _point_at_result(self, out: Descriptor, c: Matrix) -> Matrix:
        """`c`, made anew if it is not of the size that `out` has learnt."""
        *_, entries = sizes = [ctypes.c_int64() for _ in range(3)]
        self._call("SpMatGetSize", out, *map(byref, sizes))
        if c.entries != entries.value:
            c = _result(c, entries.value)._replace(outer=c.outer)
        self._call("CsrSetPointers", out, c.outer, c.inner, c.values)
        return c

    def _product(self, a: Matrix, code: int) -> Trial:
        """Its descriptor serves once, so the estimates are made again before each run."""
        c, size = _result(a, 0), c_size_t()
        arguments: list[Any] = []
        buffers: list[Tensor] = []

        def estimate() -> None:
            buffers.clear()
            left, right, out, state = self._begin_product(a, c)
            terms = _ONE_F32, left, right, _ZERO, out
            arguments[:] = out, self._handle, _PLAIN, _PLAIN, *terms, _F32, code, state
            buffers.extend(self._twice("SpGEMM_workEstimation", *arguments[1:]))
            size.value = 0
            if code == _SPGEMM["alg1"]:
                self._call("SpGEMM_compute", *arguments[1:], byref(size), None)
            else:
                scratch = c_size_t()
                asking = *arguments[1:], _CHUNK_FRACTION, byref(scratch)
                self._call("SpGEMM_estimateMemory", *asking, None, None)
                self._call("SpGEMM_estimateMemory", *asking, self._memory(scratch), byref(size))
            buffers.append(self._memory(size))

        def run() -> Matrix:
            nonlocal c
            out, *shared = arguments
            self._call("SpGEMM_compute", *shared, byref(size), buffers[-1])
            c = self._point_at_result(out, c)
            self._call("SpGEMM_copy", *shared)
            return c

        return Trial(run, estimate, lambda: sum(buffer.nbytes for buffer in buffers))

    def _reused_product(self, a: Matrix) -> Trial:
        c = _result(a, 0)
        left, right, out, state = self._begin_product(a, c)
        head = self._handle, _PLAIN, _PLAIN
        patterns = *head, left, right, out, _DEFAULT, state
        buffers = self._twice("SpGEMMreuse_workEstimation", *patterns)
        buffers += self._twice("SpGEMMreuse_nnz", *patterns, buffers=3)
        c = self._point_at_result(out, c)
        buffers += self._twice("SpGEMMreuse_copy", *patterns)
        del buffers[:3]  # only the analysis needs these
        arguments = *head, _ONE_F32, left, right, _ZERO, out, _F32, _DEFAULT, state
        trial = self._trial("SpGEMMreuse_compute", arguments, c, buffers[0])
        return trial._replace(bytes=lambda: sum(buffer.nbytes for buffer in buffers))


def _result(a: Matrix, entries: int) -> Matrix:
    arrays = torch.zeros_like(a.outer), a.inner.new_zeros(entries), a.values.new_zeros(entries)
    return Matrix("csr", a.size, *arrays)
